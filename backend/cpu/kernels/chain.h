// Fuses a convolution with the stencil that alone reads it, by overlapped tiling: both run on one
// band of image lines at a time, so that the image between them never leaves the core's cache.
// A map and the matrix product or 1x1 convolution that reads it are fused in the same way.
#pragma once

#include <optional>

#include "backend/cpu/kernels/kernel.h"

namespace graphwright::jit {

struct Link {
  int producer_arguments;  // The number of arguments. The first is the image.
  int consumer_arguments;
  int image_argument;  // Among the consumer's.
};

// Returns nothing if the two do not fit together, or would not gain. The arguments are the
// consumer's and then the producer's, both without the image.
std::optional<Kernel> Chain(VectorUnit unit, const Kernel& producer, const Kernel& consumer,
                            Link link);

}  // namespace graphwright::jit
