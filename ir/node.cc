#include "ir/node.h"

#include "absl/strings/str_cat.h"
#include "ir/op_registry.h"

namespace graphwright {

const Tensor* Value::constant() const {
  return node->Is(kConstOp) && node->is_understood() ? &node->attr("value").AsTensor() : nullptr;
}

std::string Value::name() const {
  return port == 0 ? node->name() : absl::StrCat(node->name(), ":", port);
}

std::string Node::Label() const { return absl::StrCat("node '", name_, "' (", op_->name, ")"); }

}  // namespace graphwright
