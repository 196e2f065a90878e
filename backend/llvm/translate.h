#pragma once

#include "backend/kernel/program.h"
#include "backend/llvm/object_generator.h"
#include "backend/llvm/processor.h"

namespace llvm {
class Module;
}  // namespace llvm

namespace graphwright::jit {

// Adds the program to `module` under the name kKernelSymbol, as a KernelFunction or as a GPU's
// kernel. It needs no further passes.
void Translate(const Program& program, const Processor& processor, llvm::Module& module);

}  // namespace graphwright::jit
