#pragma once

#include <map>
#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "backend/jit/kernels/layout.h"
#include "backend/runtime/pages.h"
#include "ir/tensor.h"

namespace graphwright::jit {

// Constants in the form that kernels read, shared between plans for as long as one holds them.
// They lie on huge pages in the order of their first use, which is the order that a run reads them.
class WeightCache {
 public:
  explicit WeightCache(VectorUnit unit) : unit_(unit) {}

  // The same elements, dense.
  absl::StatusOr<Tensor> Plain(const Tensor& source);

  // The matrices of `source`, packed one after the other. The last two axes of `matrices` are terms
  // and columns, and the others count the matrices.
  absl::StatusOr<Tensor> Packed(const Tensor& source, const Layout& matrices, int panel_width);
  // The width at which they are packed already, if any.
  std::optional<int> PanelWidth(const Tensor& source, const Layout& matrices) const;

  // Lets go of the sources of what no plan holds.
  void Trim();

 private:
  struct Key {
    Tensor source;
    Layout matrices;
    int panel_width = 0;

    bool operator==(const Key&) const = default;
  };
  using Writer = absl::FunctionRef<void(const float* source, float* copy)>;

  absl::StatusOr<Tensor> FindOrMake(const Key& key, int64_t floats, Writer write);
  absl::StatusOr<std::shared_ptr<float>> Allocate(int64_t floats);

  VectorUnit unit_;
  std::multimap<size_t, std::pair<Key, std::weak_ptr<float>>> by_source_hash_;
  Pages slab_;
  int64_t slab_used_ = 0;
};

}  // namespace graphwright::jit
