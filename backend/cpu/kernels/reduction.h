// Kernels that combine whole axes.
#pragma once

#include "backend/cpu/kernels/kernel.h"
#include "backend/kernel/problems.h"

namespace graphwright::jit {

// Input: the array to reduce.
Kernel GenerateReduction(VectorUnit unit, const Reduction& reduction, const Output& output);

// The first column of each row's largest or smallest number, as an integer; 0 if it has none that
// is finite. Input: the array.
Kernel GenerateArgExtremum(VectorUnit unit, const Layout& input, bool largest,
                           const Output& output);

// These normalize each row. Input: the array.
Kernel GenerateSoftmax(VectorUnit unit, const Layout& input, const Output& output);
// Inputs: the array, and a scale and an offset per column.
Kernel GenerateLayerNorm(VectorUnit unit, const Layout& input, float epsilon, const Output& output);
// Inputs: the array, and a scale per column.
Kernel GenerateRmsNorm(VectorUnit unit, const Layout& input, float epsilon, const Output& output);

}  // namespace graphwright::jit
