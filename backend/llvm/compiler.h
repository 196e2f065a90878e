#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/kernel/shared_code.h"
#include "backend/llvm/processor.h"

namespace graphwright::jit {

// Runs the tasks [first, end) of a kernel. Different tasks may run at the same time.
// An argument is an address or an integer.
using KernelFunction = void (*)(intptr_t* arguments, int64_t first, int64_t end, void* scratch);
// A generated function, which stays loaded for as long as it is held.
using MachineCode = std::shared_ptr<const KernelFunction>;

// Turns programs into machine code with LLVM's ORC. One thread may use it at a time.
class Compiler {
 public:
  // Keeps object files in `cache_folder`, unless that is empty. Fails if the system denies
  // executable memory.
  static absl::StatusOr<Compiler> Create(Processor processor, std::string cache_folder);

  // The code of each program. Equal programs share code for as long as someone holds it; the
  // others are compiled in parallel.
  absl::StatusOr<std::vector<MachineCode>> Compile(std::span<const Program> programs,
                                                   ParallelFor parallel_for);

 private:
  class Engine;

  explicit Compiler(std::shared_ptr<Engine> engine) : engine_(std::move(engine)) {}

  std::shared_ptr<Engine> engine_;
  SharedCode<KernelFunction> code_;
};

}  // namespace graphwright::jit
