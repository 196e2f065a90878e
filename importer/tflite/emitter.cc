#include "importer/tflite/emitter.h"

#include "ops/evaluate.h"
#include "support/status.h"

namespace graphwright::tflite {

void Place::Finish() const {
  if (last_effect != nullptr) graph.AddControlInput(region->yield, last_effect);
}

// The converter joins the names of all that it fused with semicolons.
Emitter::Emitter(Place& place, std::string_view name)
    : place_(place), name_(name.substr(0, name.find(';', 1))), first_id_(place.graph.id_limit()) {}

Value Emitter::Fail(const absl::Status& status) {
  status_.Update(status);
  return graph().AddConstant(name_, Tensor::Scalar(DType::kF32, 0), place_.region);
}

Values Emitter::Results(int64_t count, NodeSpec spec) {
  if (!status_.ok()) return Values(count, Fail(status_));
  if (spec.name.empty()) spec.name = absl::StrCat(name_, "/new/", spec.op->name);
  spec.region = place_.region;
  const absl::StatusOr<Node*> added = graph().AddNode(std::move(spec));
  if (!added.ok()) return Values(count, Fail(added.status()));
  Node* node = *added;
  if (node->num_outputs() < count) {
    return Values(count, Fail(Invalid("it has ", node->num_outputs(), " results, not ", count)));
  }
  if (node->has_effects()) {
    if (place_.last_effect != nullptr) graph().AddControlInput(node, place_.last_effect);
    place_.last_effect = node;
  }
  Values results;
  for (int port = 0; port < count; ++port) results.push_back(node->output(port));
  return results;
}

Values Emitter::Results(int64_t count, std::string_view op, Values inputs, AttrMap attrs) {
  return Results(count, {.op = &graph().ops().FindOrOpaque(op),
                         .inputs = std::move(inputs),
                         .attrs = std::move(attrs)});
}

Value Emitter::Op(std::string_view op, Values inputs, AttrMap attrs) {
  return Results(1, op, std::move(inputs), std::move(attrs)).front();
}

Value Emitter::Constant(const absl::StatusOr<Tensor>& tensor) {
  if (!tensor.ok()) return Fail(tensor.status());
  return graph().AddConstant(absl::StrCat(name_, "/new/", kConstOp), *tensor, place_.region);
}

Value Emitter::Scalar(double value, DType dtype) {
  if (!IsReal(dtype)) return Fail(Unimplemented("operands of type ", dtype));
  if (!CanHold(dtype, value)) return Fail(Invalid(value, " does not fit in ", dtype));
  return Constant(Tensor::Scalar(dtype, value));
}

Value Emitter::Int(int64_t value) {
  return Constant(Tensor::FromInts(DType::kI32, {}, {&value, 1}));
}

Value Emitter::IntVector(const Ints& values) {
  return Constant(Tensor::Vector(DType::kI32, values));
}

Value Emitter::With(std::string_view op, Value x, double constant) {
  return Op(op, {x, Scalar(constant, x.dtype())});
}

Value Emitter::Cast(Value x, DType dtype) {
  return x.dtype() == dtype ? x : Op("Cast", {x}, {{"DstT", dtype}});
}

Value Emitter::Clamp(Value x, double low, double high) {
  const bool is_relu = low == 0 && IsFloat(x.dtype());
  return With("Minimum", is_relu ? Op("Relu", {x}) : With("Maximum", x, low), high);
}

Value Emitter::Concat(Values parts, int64_t axis) {
  if (parts.size() == 1) return parts.front();
  parts.push_back(Int(axis));
  return Op("ConcatV2", std::move(parts));
}

Value Emitter::Reshape(Value x, const Ints& sizes) {
  if (x.shape().is_static() && x.shape().sizes() == sizes) return x;
  return Folded(Op("Reshape", {x, IntVector(sizes)}));
}

Value Emitter::Slice(Value x, const Ints& begin, const Ints& sizes) {
  return Op("Slice", {x, IntVector(begin), IntVector(sizes)});
}

Value Emitter::Transpose(Value x, const Ints& permutation) {
  return Folded(Op("Transpose", {x, IntVector(permutation)}));
}

Tensor Emitter::Evaluate(Value value) {
  if (value.constant()) return *value.constant();
  if (!IsOwn(value) || !value.node->is_pure()) return {};
  Tensors inputs;
  for (Value input : value.node->inputs()) {
    if (!inputs.emplace_back(Evaluate(input))) return {};
  }
  KernelState state;
  const absl::StatusOr<Tensors> results = EvaluateNode(*value.node, inputs, state);
  status_.Update(results.status());
  return results.ok() ? (*results)[value.port] : Tensor();
}

Value Emitter::Folded(Value value) {
  if (value.constant()) return value;
  const Tensor tensor = Evaluate(value);
  return tensor ? Constant(tensor) : value;
}

Value Emitter::Annotate(Value value, Quantization quantization) {
  if (!IsOwn(value)) return value;
  const Type type{.quantization = std::make_shared<Quantization>(std::move(quantization))};
  status_.Update(graph().RefineType(value, type));
  return value;
}

void Emitter::Name(Value value) const {
  if (IsOwn(value)) graph().SetName(value.node, name_);
}

}  // namespace graphwright::tflite
