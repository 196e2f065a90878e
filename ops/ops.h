#pragma once

#include "ir/op_registry.h"

namespace graphwright {

// The signatures of all of TensorFlow's ops, and the definitions of those that we implement.
const OpRegistry& BuiltinOps();

}  // namespace graphwright
