#pragma once

#include <memory>

#include "backend/cuda/gpu.h"

namespace graphwright::jit::cuda {

// The simulator plans as an H100 would.
inline constexpr int kSimulatedMultiprocessors = 132;

// A GPU that interprets its programs on `threads` of the CPU. A kernel fails if it makes an access
// that is out of its buffer's bounds, misaligned, of unwritten memory, or in a race in shared
// memory.
std::unique_ptr<Gpu> NewSimulatedGpu(int threads, int multiprocessors = kSimulatedMultiprocessors);

}  // namespace graphwright::jit::cuda
