#pragma once

#include <map>
#include <optional>

#include "backend/cuda/workspace.h"
#include "backend/kernel/layout.h"

namespace graphwright::jit::cuda {

// Constants on the device, in the form that kernels read. Each goes there once, and stays for as
// long as a schedule holds it.
class DeviceWeights {
 public:
  explicit DeviceWeights(Workspaces& workspaces) : workspaces_(workspaces) {}

  absl::StatusOr<Tensor> Plain(const Tensor& source);
  // The matrices of `source` as a GEMM reads them, one after the other, in float32 or float16. The
  // last two axes of `matrices` are terms and columns, and the others count the matrices.
  absl::StatusOr<Tensor> Packed(const Tensor& source, const Layout& matrices, DType dtype);

  // Frees what no schedule holds.
  void Trim();

 private:
  struct Form {
    Tensor source;
    std::optional<Layout> matrices;
    DType dtype;

    bool operator==(const Form&) const = default;
  };

  absl::StatusOr<Tensor> FindOrUpload(const Form& form);

  Workspaces& workspaces_;
  std::multimap<size_t, std::pair<Form, Tensor>> by_source_hash_;
};

}  // namespace graphwright::jit::cuda
