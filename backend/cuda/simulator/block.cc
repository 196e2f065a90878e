#include "backend/cuda/simulator/block.h"

#include <algorithm>

#include "backend/cuda/simulator/simulated_warp.h"
#include "ops/evaluate.h"
#include "support/status.h"

namespace graphwright::jit::cuda {
namespace {

class SharedArray {
 public:
  explicit SharedArray(int64_t floats)
      : bytes_(floats * sizeof(float)), is_written_(bytes_.size()), visitors_(floats) {}

  // Shared memory holds nothing when a block begins.
  Region Cleared() {
    std::ranges::fill(is_written_, 0);
    std::ranges::fill(visitors_, Region::Visitors());
    return {bytes_.data(), is_written_.data(), std::ssize(bytes_), 0, visitors_.data()};
  }

 private:
  std::vector<char> bytes_;
  std::vector<char> is_written_;
  std::vector<Region::Visitors> visitors_;
};

absl::Status RunToEnd(std::span<SimulatedWarp> warps, BlockContext& block) {
  for (block.epoch = 0; !warps[0].has_ended(); ++block.epoch) {
    for (SimulatedWarp& warp : warps) {
      RETURN_IF_ERROR(warp.Advance());
      if (warp.position() != warps[0].position()) {
        return Internal("the warps of a block do not wait at the same barrier");
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunBlocks(const KernelCall& call, std::span<const Region> arguments, int64_t first,
                       int64_t end) {
  const FlushSubnormals flush;
  const auto& kernel = static_cast<const DecodedKernel&>(*call.kernel);
  BlockContext block{kernel, call, arguments};
  std::vector<SharedArray> shared(kernel.shared_floats.begin(), kernel.shared_floats.end());
  std::vector<SimulatedWarp> warps(kernel.warps_per_block, SimulatedWarp(block));
  for (int64_t number = first; number < end; ++number) {
    block.shared.clear();
    for (SharedArray& array : shared) block.shared.push_back(array.Cleared());
    for (int64_t task = number * kernel.warps_per_block; SimulatedWarp& warp : warps) {
      warp.Start(task++);
    }
    RETURN_IF_ERROR(RunToEnd(warps, block));
  }
  return absl::OkStatus();
}

}  // namespace graphwright::jit::cuda
