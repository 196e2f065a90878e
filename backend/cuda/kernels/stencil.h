// Kernels that slide a window over each channel alone. A lane has up to four channels of one pixel.
#pragma once

#include "backend/cuda/kernels/kernel.h"
#include "backend/kernel/reducer.h"

namespace graphwright::jit::cuda {

// `weights` are [taps, channels of the result]. Those may be a multiple of the images'.
Kernel GenerateDepthwise(const ImageWindow& window, const Array& images, const Array& weights,
                         const Epilogue& epilogue);

// Taps in the padding are left out.
Kernel GeneratePool(const ImageWindow& window, const Reducer& reducer, const Array& images,
                    const Epilogue& epilogue);

}  // namespace graphwright::jit::cuda
