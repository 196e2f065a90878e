#pragma once

#include <string>

#include "backend/jit/codegen/program.h"

namespace llvm {
class Module;
}

namespace graphwright::jit {

// Adds `program` to `module` as a KernelFunction, ready for code generation without IR passes.
void Translate(const Program& program, VectorUnit unit, const std::string& name,
               llvm::Module& module);

}  // namespace graphwright::jit
