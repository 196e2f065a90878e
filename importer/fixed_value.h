#pragma once

#include "absl/status/statusor.h"
#include "importer/options.h"

namespace graphwright {

// The constant that replaces a value of type `type`. One number fills a static shape, and a list
// is laid out in row-major order.
absl::StatusOr<Tensor> ResolveFixedValue(const FixedValue& value, const Type& type);

}  // namespace graphwright
