// The parts that BuiltinOps() is made of.
#pragma once

#include <span>
#include <string_view>

#include "ir/op_registry.h"

namespace graphwright {

struct Family {
  std::string_view file;  // Within ops/.
  void (*define)(OpRegistry&);
};

std::span<const Family> Families();

// The text of signatures.txt.
std::string_view TensorFlowSignatures();

// Whether `op` is one that we define and TensorFlow lacks.
bool IsOwnOp(const OpDef& op);

}  // namespace graphwright
