#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace graphwright::jit {

// A buffer that is in use from one step to another, both included.
struct Lifetime {
  int64_t floats = 0;
  int first_step = 0;
  int last_step = 0;
  // Buffers of the same size that the first step can write over, if it is their last.
  std::vector<int> may_replace;
};

struct MemoryPlan {
  std::vector<int64_t> offsets;  // One per buffer, in floats, aligned.
  int64_t floats = 0;
};

// Gives each buffer the lowest free place, which is the likeliest to be in the cache.
MemoryPlan PlanMemory(std::span<const Lifetime> buffers);

}  // namespace graphwright::jit
