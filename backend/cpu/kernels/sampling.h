// Kernels that read their input where a table says.
#pragma once

#include "backend/cpu/kernels/kernel.h"
#include "backend/kernel/problems.h"

namespace graphwright::jit {

// Inputs: the images, and the offsets and fractions of ResizeTables (plan/forms.h).
Kernel GenerateResize(VectorUnit unit, Axis batch, bool blends, const Output& output);

// Inputs: the indices, which must be within the table, and the table.
Kernel GenerateLookUp(VectorUnit unit, const Layout& indices, const Output& output);

// Copies a slice of the table for each index, and reports an index that the table lacks. Inputs:
// the table and the indices.
Kernel GenerateGather(VectorUnit unit, const GatherTable& table, const Layout& indices,
                      const Output& output);

}  // namespace graphwright::jit
