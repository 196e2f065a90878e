// Elementwise kernels and copies.
#pragma once

#include "backend/cuda/kernels/kernel.h"

namespace graphwright::jit::cuda {

Kernel GenerateMap(const Epilogue& epilogue);

// The integers start, start + step, ...
Kernel GenerateRange(Extent start, Extent step, const Epilogue& epilogue);

// The layouts have equal sizes.
Kernel GenerateCopy(Array to, Array from);

}  // namespace graphwright::jit::cuda
