#include "backend/cuda/simulator/memory.h"

#include <algorithm>
#include <cstring>

#include "support/status.h"

namespace graphwright::jit::cuda {
namespace {

constexpr int kWordBytes = 4;

// Two threads race if they touch one word with no barrier between, and one of them writes. That is
// so in whichever order they run, and also within a warp.
bool Races(Region::Visitors& visitors, Accessor accessor, bool writes) {
  if (visitors.epoch != accessor.epoch) visitors = {accessor.epoch};
  const auto is_another = [&](int thread) {
    return thread != Region::kNobody && thread != accessor.thread;
  };
  if (is_another(visitors.writer) || (writes && is_another(visitors.reader))) return true;
  if (writes) {
    visitors.writer = accessor.thread;
  } else {
    visitors.reader = is_another(visitors.reader) ? Region::kSeveral : accessor.thread;
  }
  return false;
}

// What is wrong with an access, or null.
const char* FaultOf(const Region& region, int64_t first, int size, Accessor accessor, bool writes) {
  if (first < 0 || first + size > region.size) return "out of bounds";
  if ((first & (size - 1)) != 0) return "misaligned";
  for (int i = 0; region.visitors && i < size; i += kWordBytes) {
    if (Races(region.visitors[(first + i) / kWordBytes], accessor, writes)) return "in a race";
  }
  const bool is_defined = writes || std::memchr(region.is_written + first, 0, size) == nullptr;
  return is_defined ? nullptr : "of unwritten memory";
}

absl::Status Describe(const Region& region, const char* access, const char* fault, int64_t first,
                      int size) {
  return Internal("a ", access, " is ", fault, ": ", size, " bytes at ", first, " of ", region.size,
                  region.visitors ? " in shared memory" : "");
}

}  // namespace

absl::Status Region::Read(int64_t offset, int count, Accessor accessor, void* to) const {
  const int64_t first = pointer + offset;
  if (const char* fault = FaultOf(*this, first, count, accessor, /*writes=*/false)) {
    return Describe(*this, "load", fault, first, count);
  }
  std::memcpy(to, bytes + first, count);
  return absl::OkStatus();
}

absl::Status Region::Write(int64_t offset, int count, Accessor accessor, const void* from) const {
  const int64_t first = pointer + offset;
  if (const char* fault = FaultOf(*this, first, count, accessor, /*writes=*/true)) {
    return Describe(*this, "store", fault, first, count);
  }
  std::memcpy(bytes + first, from, count);
  std::memset(is_written + first, 1, count);
  return absl::OkStatus();
}

}  // namespace graphwright::jit::cuda
