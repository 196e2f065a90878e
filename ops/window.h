// The geometry that convolutions and pools share.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/node.h"

namespace graphwright {

// How a kernel slides along one spatial axis.
struct WindowAxis {
  Dim input;
  Dim output;
  Dim kernel;
  int64_t stride = 1;
  int64_t dilation = 1;
  // SAME padding is resolved: unknown only if it depends on an unknown size.
  Dim pad_before;
  Dim pad_after;
};

struct Window {
  bool channels_first = false;
  std::vector<WindowAxis> axes;  // The spatial axes, outermost first.
};

// The window of a 2-D or 3-D convolution, depthwise convolution or pool, fused or not. Of a
// transposed convolution, that of the convolution that it transposes.
absl::StatusOr<Window> WindowOf(const Node& node);

}  // namespace graphwright
