// A Flex op holds a TensorFlow node.
#include "formats/attr_codec.h"
#include "importer/tflite/lowering.h"
#include "ops/catalog.h"
#include "support/status.h"

namespace graphwright::tflite {

Lowered LowerFlex(Operator& op) {
  graphwright::wire::Node node;
  if (!node.ParseFromString(op.info().flex_node)) return op.Fail(Invalid("its node is damaged"));
  NodeSpec spec{.op = op.graph().ops().Find(node.op())};
  if (spec.op == nullptr || spec.op->Has(kFeedable) || IsOwnOp(*spec.op)) {
    return op.Fail(Unimplemented("an op that TensorFlow lacks"));
  }
  for (const graphwright::wire::NamedAttr& attr : node.attr()) {
    // The converter changes dtypes without telling the node, so those come from the operands.
    const AttrSpec* declared = spec.op->signature->FindAttr(attr.key());
    if (declared == nullptr || declared->is_derived) continue;
    absl::StatusOr<Attr> value = DecodeAttr(attr.value());
    if (!value.ok()) return op.Fail(InContext(value.status(), "attribute '", attr.key(), "'"));
    if (value->kind() == Attr::Kind::kOpaque) {
      return op.Fail(Unimplemented("attribute '", attr.key(), "'"));
    }
    spec.attrs.Set(attr.key(), *std::move(value));
  }
  for (int input = 0; input < op.num_inputs(); ++input) spec.inputs.push_back(op.stored_in(input));
  return op.Results(op.num_outputs(), std::move(spec));
}

}  // namespace graphwright::tflite
