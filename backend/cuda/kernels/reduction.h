// Kernels that combine whole axes. A team of lanes, within a warp or across a block, works on each
// result or row.
#pragma once

#include "backend/cuda/kernels/kernel.h"
#include "backend/kernel/problems.h"

namespace graphwright::jit::cuda {

// Few results of many elements each would leave most of the GPU idle. This tells into how many
// parts a first kernel should then cut each of them, or 1.
int64_t PartsOf(int multiprocessors, const Reduction& reduction);

// The result has all totals of the first part, then those of the second, and so on. For a mean,
// each is divided by the number of elements in all parts.
Kernel GenerateReduction(const Reduction& reduction, int64_t parts, const Array& input,
                         const Epilogue& epilogue);

// The first column of each row's largest or smallest number, as an integer; 0 if it has none that
// is finite.
Kernel GenerateArgExtremum(const Array& input, bool largest, const Epilogue& epilogue);

// These normalize each row. `scale` and `offset` have an element per column.
Kernel GenerateSoftmax(const Array& input, const Epilogue& epilogue);
Kernel GenerateLayerNorm(const Array& input, const Array& scale, const Array& offset, float epsilon,
                         const Epilogue& epilogue);
Kernel GenerateRmsNorm(const Array& input, const Array& scale, float epsilon,
                       const Epilogue& epilogue);

}  // namespace graphwright::jit::cuda
