// Runs PTX thread by thread. It shares no code with the simulator, which runs the programs that PTX
// is made from, and so it tests the translation.
#pragma once

#include <functional>
#include <span>

#include "backend/cuda/tests/ptx_arithmetic.h"

namespace graphwright::ptx {

// Whether a kernel may touch these bytes. Device addresses are the host's.
using IsAllocated = std::function<bool(uint64_t address, int64_t size)>;

class Machine {
 public:
  // Fails over an instruction that it does not know.
  static absl::StatusOr<Machine> Load(std::string text);

  const Kernel& kernel() const { return kernel_; }
  absl::Status Run(int blocks, int threads, std::span<const uint64_t> parameters,
                   const IsAllocated& is_allocated) const;

 private:
  class Block;
  enum class Kind { kArithmetic, kLoad, kStore, kBranch, kReturn, kBarrier, kShuffle, kMultiply };
  struct Step {
    Kind kind;
    Operation operation;
    bool is_shared = false;
  };

  Kernel kernel_;
  std::vector<Step> steps_;  // By instruction.
};

}  // namespace graphwright::ptx
