#pragma once

#include "ir/op_def.h"

namespace graphwright {

// For any forward convolution of the first input with the second, fused ones included.
absl::Status InferConvolution(Inference& in);

}  // namespace graphwright
