#pragma once

#include <memory>
#include <vector>

#include "backend/cuda/workspace.h"
#include "backend/plan/device.h"

namespace graphwright::jit::cuda {

// `kernels` are the schedule's, loaded.
std::unique_ptr<Executor> NewCudaExecutor(Schedule schedule,
                                          std::vector<std::shared_ptr<const LoadedKernel>> kernels,
                                          Workspaces& workspaces);

}  // namespace graphwright::jit::cuda
