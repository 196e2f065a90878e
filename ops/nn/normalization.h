#pragma once

#include "ir/op_def.h"

namespace graphwright {

// For any op with the first five inputs, the attributes and the results of FusedBatchNorm.
absl::Status InferBatchNorm(Inference& in);

}  // namespace graphwright
