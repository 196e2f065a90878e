#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <new>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "backend/kernel/program.h"
#include "support/deadline.h"
#include "support/status.h"

namespace graphwright::jit {

// Calls `job` for each index below `count`, perhaps on several threads.
using ParallelFor = absl::FunctionRef<void(int64_t count, absl::FunctionRef<void(int64_t)> job)>;

inline absl::Status OutOfMemoryForCompiling() {
  return absl::ResourceExhaustedError("out of memory for compiling");
}

// Lets equal programs share what a device makes of them, for as long as someone holds it. One
// thread may use it at a time.
template <typename Compiled>
class SharedCode {
 public:
  using Handle = std::shared_ptr<const Compiled>;

  // The code of each program. Those that have none yet are compiled in parallel.
  absl::StatusOr<std::vector<Handle>> For(
      std::span<const Program> programs, ParallelFor parallel_for,
      absl::FunctionRef<absl::StatusOr<Handle>(const Program&)> compile) {
    // Another thread may drop a plan at any time, so the code in use is held from here on.
    std::map<Program, absl::StatusOr<Handle>> distinct;
    std::vector<typename decltype(distinct)::iterator> missing;
    for (const Program& program : programs) {
      const auto [entry, is_new] = distinct.try_emplace(program, compiled_[program].lock());
      if (is_new && *entry->second == nullptr) missing.push_back(entry);
    }
    const Deadline* const deadline = Deadline::OfThisThread();
    parallel_for(std::ssize(missing), [&](int64_t i) {
      try {
        if (Deadline::Check(deadline).ok()) missing[i]->second = compile(missing[i]->first);
      } catch (const std::bad_alloc&) {  // No exception may leave a worker thread.
        missing[i]->second = OutOfMemoryForCompiling();
      }
    });
    RETURN_IF_ERROR(Deadline::Check());

    std::vector<Handle> code;
    for (const Program& program : programs) {
      ASSIGN_OR_RETURN(code.emplace_back(), distinct.at(program));
      compiled_[program] = code.back();
    }
    if (compiled_.size() >= size_for_sweeping_) {
      std::erase_if(compiled_, [](const auto& entry) { return entry.second.expired(); });
      size_for_sweeping_ = 2 * compiled_.size();
    }
    return code;
  }

 private:
  std::map<Program, std::weak_ptr<const Compiled>> compiled_;
  size_t size_for_sweeping_ = 0;  // Doubling it keeps the sweeps of `compiled_` linear in all.
};

}  // namespace graphwright::jit
