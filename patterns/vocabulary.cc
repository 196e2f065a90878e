#include "patterns/vocabulary.h"

#include "absl/strings/str_cat.h"

namespace graphwright {

const Tensor& Arguments::tensor(int index) const {
  return std::holds_alternative<Value>(data_[index]) ? *value(index).constant()
                                                     : attr(index).AsTensor();
}

std::string Arguments::Quoted(int index) const {
  if (!std::holds_alternative<Value>(data_[index])) return "the constant";
  return absl::StrCat("'", value(index).name(), "'");
}

}  // namespace graphwright
