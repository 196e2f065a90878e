#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "backend/kernel/program.h"
#include "backend/llvm/processor.h"

namespace graphwright::jit {

inline constexpr char kKernelSymbol[] = "kernel";

// Registers the targets of the host and of NVIDIA's GPUs, once.
void SetUpLlvm();

// Turns programs into object files, or for a GPU into PTX, for any target that LLVM has been set up
// for. Thread-safe.
class ObjectGenerator {
 public:
  // Keeps them in `cache_folder`, unless that is empty.
  ObjectGenerator(Processor processor, std::string cache_folder);
  ~ObjectGenerator();

  absl::StatusOr<std::string> Generate(const Program& program);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace graphwright::jit
