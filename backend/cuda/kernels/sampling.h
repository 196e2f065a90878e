// Kernels that read their input where a table says.
#pragma once

#include "backend/cuda/kernels/kernel.h"
#include "backend/kernel/problems.h"

namespace graphwright::jit::cuda {

// `offsets` and `fractions` are those of ResizeTables (plan/forms.h).
Kernel GenerateResize(const Array& images, const Array& offsets, const Array& fractions,
                      bool blends, const Epilogue& epilogue);

// Copies a slice of the table for each index, and reports an index that the table lacks.
Kernel GenerateGather(const Array& table, const GatherTable& axes, const Array& indices,
                      const Epilogue& epilogue);

}  // namespace graphwright::jit::cuda
