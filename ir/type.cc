#include "ir/type.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace graphwright {

Type Type::Of(const Tensor& tensor) {
  Type type{.dtype = tensor.dtype(), .shape = tensor.shape()};
  if ((type.dtype == DType::kI32 || type.dtype == DType::kI64) &&
      tensor.num_elements() <= kMaxContents) {
    const Ints ints = tensor.ToInts();
    type.contents.emplace(ints.begin(), ints.end());
  }
  return type;
}

bool Type::SameQuantization(const Type& other) const {
  return quantization && other.quantization ? *quantization == *other.quantization
                                            : quantization == other.quantization;
}

bool Type::MayEqual(const Type& other) const {
  const bool dtype_fits =
      dtype == other.dtype || dtype == DType::kUnknown || other.dtype == DType::kUnknown;
  return dtype_fits && shape.MayEqual(other.shape);
}

bool Type::operator==(const Type& other) const {
  return dtype == other.dtype && shape == other.shape && contents == other.contents &&
         SameQuantization(other);
}

std::string Type::ToString() const {
  std::string text = absl::StrCat(dtype, shape);
  if (quantization) {
    absl::StrAppend(&text, "<scale ", absl::StrJoin(quantization->scales, ","), " zero ",
                    absl::StrJoin(quantization->zero_points, ","), ">");
  }
  return text;
}

Type Refine(const Type& a, const Type& b) {
  Type type{.dtype = a.dtype == DType::kUnknown ? b.dtype : a.dtype,
            .shape = Refine(a.shape, b.shape),
            .contents = a.contents ? a.contents : b.contents,
            .quantization = a.quantization ? a.quantization : b.quantization};
  if (a.contents && b.contents && a.contents->size() == b.contents->size()) {
    for (size_t i = 0; i < a.contents->size(); ++i) {
      (*type.contents)[i] = Refine((*a.contents)[i], (*b.contents)[i]);
    }
  }
  return type;
}

}  // namespace graphwright
