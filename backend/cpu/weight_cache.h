#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/cpu/kernels/winograd.h"
#include "backend/cpu/pages.h"
#include "backend/threads/thread_pool.h"
#include "ir/tensor.h"

namespace graphwright::jit {

// Constants in the form that kernels read, shared between schedules for as long as one holds them.
// They lie on huge pages in the order of their first use, which is the order that a run reads them.
// The tensors that it returns have no contents until Fill has written them all, in parallel.
class WeightCache {
 public:
  // A constant, and how it is read: as GEMM matrices, or as a filter at these Winograd points.
  struct Form {
    Tensor source;
    Layout matrices;
    std::array<int, 2> points = {};

    bool operator==(const Form&) const = default;
  };

  WeightCache(VectorUnit unit, ThreadPool& threads) : unit_(unit), threads_(threads) {}

  // A dense copy.
  absl::StatusOr<Tensor> Plain(const Tensor& source);
  // The matrices of `source`, packed one after the other. The last two axes of `matrices` are terms
  // and columns, and the others count the matrices.
  absl::StatusOr<Tensor> Packed(const Tensor& source, const Layout& matrices, int panel_width);
  absl::StatusOr<Tensor> Transformed(const Tensor& filter, const Winograd& winograd,
                                     int panel_width);

  // The panel width at which these weights are packed already, if they are.
  std::optional<int> PanelWidth(const Form& form) const;

  void Fill();
  // Forgets the entries that no schedule holds, and with them their source tensors.
  void Trim();

 private:
  struct Entry {
    Form form;
    int panel_width = 0;
    std::weak_ptr<float> memory;
  };
  using Writer = std::function<void(const Tensor& dense_source, float* copy)>;

  absl::StatusOr<Tensor> FindOrMake(Entry wanted, DType dtype, int64_t count, Writer write);
  absl::StatusOr<std::shared_ptr<float>> Allocate(int64_t bytes);

  VectorUnit unit_;
  ThreadPool& threads_;
  std::multimap<size_t, Entry> by_source_hash_;
  std::vector<std::function<void()>> unfilled_;
  Pages slab_;
  int64_t slab_used_ = 0;
};

}  // namespace graphwright::jit
