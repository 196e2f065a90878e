// A schedule's numbers for one set of sizes and one arena: every address is known, and so its
// launches can become CUDA graphs.
#pragma once

#include <memory>
#include <vector>

#include "backend/cuda/workspace.h"
#include "backend/plan/schedule.h"

namespace graphwright::jit::cuda {

// The steps [first, end): one host call, or all the launches between two of them.
struct Stretch {
  int first = 0;
  int end = 0;
};

std::vector<Stretch> StretchesOf(const Schedule& schedule);

struct Binding {
  // Makes the workspace's arena large enough.
  static absl::StatusOr<std::unique_ptr<Binding>> Create(
      const Schedule& schedule, std::span<const std::shared_ptr<const LoadedKernel>> kernels,
      SymbolSizes sizes, Workspaces& workspaces, Workspace& workspace);

  std::span<const KernelCall> CallsOf(Stretch steps) const {
    return {calls.begin() + first_calls[steps.first], calls.begin() + first_calls[steps.end]};
  }

  std::vector<int64_t> sizes;
  std::weak_ptr<const DeviceBytes> arena;
  std::vector<DeviceBytes> buffers;  // Empty for one that no kernel touches.
  std::vector<KernelCall> calls;
  std::vector<int> first_calls;  // By step, and one more.
  // An int64 for each of `checked_steps`, which its kernel sets to an index that is out of range.
  DeviceBytes reports;
  std::vector<int> checked_steps;

  int num_runs = 0;
  std::vector<std::unique_ptr<KernelGraph>> graphs;  // By the first step of a stretch.
};

}  // namespace graphwright::jit::cuda
