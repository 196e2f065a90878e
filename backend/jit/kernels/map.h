// Kernels in which each result element stands alone.
#pragma once

#include "backend/jit/kernels/kernel.h"

namespace graphwright::jit {

// The output's formula and nothing else. No inputs.
Kernel GenerateMap(VectorUnit unit, Output output);

Kernel GenerateFill(VectorUnit unit, const Layout& to, float value);

// Input: the array to copy. The layouts have equal sizes.
Kernel GenerateCopy(VectorUnit unit, const Layout& to, const Layout& from);

}  // namespace graphwright::jit
