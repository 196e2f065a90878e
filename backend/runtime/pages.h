#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"

namespace graphwright::jit {

// Buffers begin at multiples of this many floats: a cache line, and the widest vector.
inline constexpr int64_t kAlignmentFloats = 16;

inline int64_t AlignFloats(int64_t count) {
  return (count + kAlignmentFloats - 1) / kAlignmentFloats * kAlignmentFloats;
}

// Zeroed memory straight from the system, on huge pages where it has them. Copies share it.
struct Pages {
  std::shared_ptr<float> memory;
  int64_t floats = 0;

  static absl::StatusOr<Pages> Allocate(int64_t floats);
};

// Keeps arenas between calls, so that a run touches no fresh page. Thread-safe.
class ArenaPool {
 public:
  // The memory is the caller's alone, and returns to the pool when it is dropped.
  absl::StatusOr<std::shared_ptr<float>> Borrow(int64_t floats);

 private:
  std::mutex mutex_;
  std::vector<Pages> idle_;
};

}  // namespace graphwright::jit
