// The memory of a simulated GPU, which checks every access.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"

namespace graphwright::jit::cuda {

// The thread of a block that makes an access, and how many barriers the block has passed.
struct Accessor {
  int thread = 0;
  int epoch = 0;
};

// What one pointer of a kernel may touch.
struct Region {
  static constexpr int kNobody = -1, kSeveral = -2;

  // Who has touched a word of shared memory since the last barrier.
  struct Visitors {
    int epoch = 0;
    int writer = kNobody;
    int reader = kNobody;
  };

  // An access of 1 to 16 bytes, at `offset` from the pointer.
  absl::Status Read(int64_t offset, int size, Accessor accessor, void* to) const;
  absl::Status Write(int64_t offset, int size, Accessor accessor, const void* from) const;

  char* bytes = nullptr;  // Aligned to 16.
  char* is_written = nullptr;
  int64_t size = 0;
  int64_t pointer = 0;           // Where within the bytes the kernel's pointer points.
  Visitors* visitors = nullptr;  // Only shared memory has them.
};

}  // namespace graphwright::jit::cuda
