#include "backend/plan/open_sizes.h"

#include <algorithm>

#include "support/status.h"

namespace graphwright::jit {
namespace {

absl::Status InferFromAttrs(Inference& in) {
  in.set_shape(in.attrs()["shape"].AsShape());
  if (const Attr* contents = in.attrs().Find("contents"))
    in.set_contents(contents->AsShape().dims());
  return absl::OkStatus();
}

const OpRegistry& OwnOps() {
  static const OpRegistry* const registry = [] {
    auto* ops = new OpRegistry();
    ops->Define(
        {.name = "Sizes",
         .declaration = "Sizes() -> (y: dtype) {dtype: type, shape: shape, contents: shape}",
         .infer = InferFromAttrs});
    ops->Define({.name = "View",
                 .declaration = "View(x: T) -> (y: T) {T: type, shape: shape}",
                 .traits = kReshapes,
                 .infer = InferFromAttrs});
    return ops;
  }();
  return *registry;
}

const OpDef* SizesOp() {
  static const OpDef* const op = OwnOps().Find("Sizes");
  return op;
}

const OpDef* ViewOp() {
  static const OpDef* const op = OwnOps().Find("View");
  return op;
}

}  // namespace

Shape ReshapedOpenSizes(Dim count, Value sizes) {
  if (!sizes.type().contents) return Shape();
  Dims dims = *sizes.type().contents;
  if (const auto missing = std::ranges::find(dims, Dim(-1)); missing != dims.end()) {
    *missing = 1;
    *missing = ExactQuotient(count, Shape(dims).num_elements());
  }
  const auto is_size = [](Dim dim) { return dim.number() > 0; };
  return std::ranges::all_of(dims, is_size) ? Shape(std::move(dims)) : Shape();
}

absl::StatusOr<Value> AddSizes(Graph& graph, const std::string& name, const Type& type) {
  const AttrMap attrs = {
      {"dtype", type.dtype}, {"shape", type.shape}, {"contents", Shape(*type.contents)}};
  ASSIGN_OR_RETURN(const Node* node,
                   graph.AddNode({.op = SizesOp(), .name = name, .attrs = attrs}));
  return node->output();
}

bool IsSizes(const Node& node) { return &node.op() == SizesOp(); }

Tensor EvaluateSizes(const Node& node, SymbolSizes sizes) {
  Ints numbers;
  for (Dim dim : *node.type().contents) numbers.push_back(Resolved(dim, sizes).number());
  return Tensor::FromInts(node.type().dtype, node.type().shape.sizes(), numbers);
}

absl::StatusOr<Value> AddViewFor(Graph& graph, const Node& reshape) {
  const Value operand = reshape.input(0);
  const Dim count = operand.shape().num_elements();
  const bool has_sizes = reshape.Is("Reshape") && reshape.input(1).type().contents;
  const Shape shape = has_sizes ? ReshapedOpenSizes(count, reshape.input(1)) : reshape.type().shape;
  if (!shape.num_elements().SameAs(count) || count == 0 || operand.constant()) return Value();
  ASSIGN_OR_RETURN(const Node* view,
                   graph.AddNode({ViewOp(), reshape.name(), {operand}, {{"shape", shape}}}));
  return view->output();
}

bool IsView(const Node& node) { return &node.op() == ViewOp(); }

}  // namespace graphwright::jit
