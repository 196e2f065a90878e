#pragma once

#include "ir/builder.h"

namespace graphwright {

// Brings `x` to mean 0 and variance 1 over `axes`, then scales and offsets it.
Value Normalize(Builder& b, Value x, Value axes, Value scale, Value offset, double epsilon);

}  // namespace graphwright
