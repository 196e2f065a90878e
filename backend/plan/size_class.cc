#include "backend/plan/size_class.h"

#include <algorithm>

#include "ops/tensor_list.h"

namespace graphwright::jit {
namespace {

using enum LiveValue::Origin;

bool Unify(Dim dim, int64_t size, SizeClass::Sizes& sizes) {
  if (dim.is_number()) return dim.number() == size;
  int64_t& known = sizes[dim.symbol()];
  if (known < 0) known = size;
  return known == size && size >= kLeastOpenSize;
}

bool Matches(const SizeClass::Input& input, const LiveValue& live, SizeClass::Sizes& sizes) {
  const Tensor& tensor = live.tensor;
  const Type& type = input.type;
  if (input.constant) return tensor == input.constant;
  if (tensor.dtype() != type.dtype || tensor.rank() != type.shape.rank()) return false;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (!Unify(type.shape.dims()[axis], tensor.size(axis), sizes)) return false;
  }
  for (size_t i = 0; type.contents && i < type.contents->size(); ++i) {
    if (!Unify((*type.contents)[i], tensor.IntAt(static_cast<int64_t>(i)), sizes)) return false;
  }
  const TensorList* list = tensor.referent<TensorList>();
  return list ? type.element && type.element->shape == list->common_shape() : !type.element;
}

}  // namespace

Dim SizeClass::DimFor(int64_t size, const std::set<int64_t>& fixed) {
  if (size < kLeastOpenSize || fixed.contains(size)) return size;
  const auto* known = std::ranges::find(sample_, size);
  if (known != sample_.end()) return Dim::Symbol(static_cast<int32_t>(known - sample_.begin()));
  if (num_symbols_ == kMostSymbols) return size;
  sample_[++num_symbols_] = size;
  return Dim::Symbol(num_symbols_);
}

const SizeClass::Input& SizeClass::Add(Value value, const LiveValue& live,
                                       const std::set<int64_t>& fixed) {
  const Tensor& tensor = live.tensor;
  if (live.origin == kConstant) return inputs_.emplace_back(value, Type::Of(tensor), tensor);
  Dims dims;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const bool is_open = live.origin == kData && !value.shape().dim(axis).is_number();
    dims.push_back(is_open ? DimFor(tensor.size(axis), fixed) : Dim(tensor.size(axis)));
  }
  Type type{tensor.dtype(), Shape(std::move(dims))};
  if (live.origin == kSizes) {
    const std::optional<Dims>& declared = value.type().contents;
    type.contents.emplace();
    for (int64_t i = 0; i < tensor.num_elements(); ++i) {
      const bool is_open = !declared || !(*declared)[i].is_number();
      type.contents->push_back(is_open ? DimFor(tensor.IntAt(i), fixed) : Dim(tensor.IntAt(i)));
    }
  }
  if (const TensorList* list = tensor.referent<TensorList>()) {
    type.element = std::make_shared<Type>(Type{.shape = list->common_shape()});
  }
  return inputs_.emplace_back(value, std::move(type));
}

Dim SizeClass::Derive(Rule rule, const std::set<int64_t>& fixed) {
  const Dim dim = DimFor(rule(sample_), fixed);
  return derived_.emplace_back(std::move(rule), dim).second;
}

int64_t SizeClass::Pin(Rule rule) {
  const int64_t number = rule(sample_);
  derived_.emplace_back(std::move(rule), number);
  return number;
}

bool SizeClass::Admits(const LiveValues& values, Sizes& sizes) const {
  sizes.fill(-1);
  const auto matches = [&](const Input& input) {
    return Matches(input, values.at(input.value), sizes);
  };
  const auto follows = [&](const auto& entry) {
    return Unify(entry.second, entry.first(sizes), sizes);
  };
  return std::ranges::all_of(inputs_, matches) && std::ranges::all_of(derived_, follows);
}

bool FollowsFromInputs(const Dims& dims) {
  return std::ranges::all_of(
      dims, [](Dim dim) { return !dim.is_unknown() && dim.symbol() <= kMostSymbols; });
}

}  // namespace graphwright::jit
