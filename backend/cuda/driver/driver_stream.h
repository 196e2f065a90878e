// Kernels, graphs and streams as the driver has them.
#pragma once

#include "backend/cuda/driver/context.h"
#include "backend/cuda/gpu.h"

namespace graphwright::jit::cuda {

struct DriverKernel : LoadedKernel {
  Context::Owned module;
  Handle function = nullptr;
  int warps_per_block = 0;
};

absl::StatusOr<std::unique_ptr<KernelGraph>> NewDriverGraph(const Context& context,
                                                            std::span<const KernelCall> calls);

absl::StatusOr<std::unique_ptr<Stream>> NewDriverStream(std::shared_ptr<const Context> context);

}  // namespace graphwright::jit::cuda
