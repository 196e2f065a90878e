#pragma once

#include <span>

#include "backend/cuda/simulator/decoded_kernel.h"
#include "backend/cuda/simulator/memory.h"

namespace graphwright::jit::cuda {

// Runs the blocks [first, end) of a call. A block's warps take turns from barrier to barrier.
absl::Status RunBlocks(const KernelCall& call, std::span<const Region> arguments, int64_t first,
                       int64_t end);

}  // namespace graphwright::jit::cuda
