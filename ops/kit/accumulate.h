// Combining slices into a tensor, for scatters and segment reductions.
#pragma once

#include "ops/kit/compute.h"
#include "ops/kit/indices.h"

namespace graphwright {

enum class Combiner { kAdd, kSub, kMul, kMax, kMin };

// `base`, which may be a splat, with slice i of `updates` combined into it at `slices.offsets[i]`.
absl::StatusOr<Tensor> Accumulate(const Tensor& base, const Slices& slices, const Tensor& updates,
                                  Combiner combiner);

}  // namespace graphwright
