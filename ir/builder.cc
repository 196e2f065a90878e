#include "ir/builder.h"

#include <algorithm>
#include <utility>

#include "support/status.h"

namespace graphwright {
namespace {

DType IndexDType(const Ints& values) {
  const bool fit = std::ranges::all_of(values, [](int64_t v) { return std::in_range<int32_t>(v); });
  return fit ? DType::kI32 : DType::kI64;
}

}  // namespace

Value Builder::Op(std::string_view op, Values inputs, AttrMap attrs) {
  const OpDef* def = graph_.ops().Find(op);
  if (def == nullptr) status_.Update(Internal("there is no op ", op));
  if (!status_.ok()) return {};
  absl::StatusOr<Node*> node = graph_.AddNode({.op = def,
                                               .name = absl::StrCat(prefix_, op),
                                               .inputs = std::move(inputs),
                                               .attrs = std::move(attrs),
                                               .device = device_,
                                               .region = region_});
  status_ = node.status();
  return node.ok() ? (*node)->output() : Value();
}

Value Builder::Like(const Node& model, Values inputs, const AttrMap& overrides) {
  AttrMap attrs = InheritedAttrs(model, model.op());
  for (const AttrMap::Entry& entry : overrides) attrs.Set(entry.name, entry.value);
  return Op(model.op().name, std::move(inputs), std::move(attrs));
}

Value Builder::Constant(Tensor tensor) {
  if (!status_.ok()) return {};
  return graph_.AddConstant(absl::StrCat(prefix_, kConstOp), std::move(tensor), region_);
}

Value Builder::Scalar(double value, Value like) {
  if (!status_.ok()) return {};
  if (!IsReal(like.dtype())) {
    status_ = Unimplemented("cannot make a scalar of type ", like.dtype());
    return {};
  }
  if (!CanHold(like.dtype(), value)) {
    status_ = Invalid(value, " does not fit in ", like.dtype());
    return {};
  }
  return Constant(Tensor::Scalar(like.dtype(), value));
}

Value Builder::Int(int64_t value) {
  return Constant(Tensor::FromInts(IndexDType({value}), {}, {&value, 1}));
}

Value Builder::IntVector(const Ints& values) {
  return Constant(Tensor::Vector(IndexDType(values), values));
}

AttrMap InheritedAttrs(const Node& node, const OpDef& op) {
  AttrMap attrs;
  for (const AttrMap::Entry& entry : node.attrs()) {
    const AttrSpec* spec = op.signature->FindAttr(entry.name);
    if (spec == nullptr || spec->is_derived) continue;
    // Another op may have another default.
    attrs.Set(entry.name, entry.value, entry.is_default && spec->default_value == entry.value);
  }
  return attrs;
}

}  // namespace graphwright
