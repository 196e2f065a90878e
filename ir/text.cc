#include "ir/text.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace graphwright {
namespace {

std::string OperandText(Value value) {
  return value.constant() ? value.constant()->ToString() : value.name();
}

std::string OperandsText(const Node& node) {
  std::vector<std::string> operands;
  for (Value input : node.inputs()) operands.push_back(OperandText(input));
  for (const Node* source : node.control_inputs()) operands.push_back("^" + source->name());
  return absl::StrJoin(operands, ", ");
}

std::string AttrsText(const Node& node) {
  std::vector<std::string> attrs;
  for (const AttrMap::Entry& entry : node.attrs()) {
    const AttrSpec* spec =
        node.op().signature ? node.op().signature->FindAttr(entry.name) : nullptr;
    if (spec != nullptr && (spec->is_derived || spec->default_value == entry.value)) continue;
    attrs.push_back(absl::StrCat(entry.name, "=", entry.value));
  }
  return attrs.empty() ? "" : absl::StrCat("{", absl::StrJoin(attrs, ", "), "}");
}

void AppendRegion(const Graph& graph, const Region& region, const std::string& indent,
                  std::string& text) {
  for (const Node* node : graph.TopologicalOrder(region)) {
    if (node->Is(kConstOp)) continue;
    if (node->Is(kPlaceholderOp) || node->Is(kArgumentOp)) {
      absl::StrAppend(&text, indent, "input ", node->name(), ": ", node->type(), "\n");
      continue;
    }
    absl::StrAppend(&text, indent, node->name(), " = ", node->op().name, "(", OperandsText(*node),
                    ")", AttrsText(*node));
    for (int port = 0; port < node->num_outputs(); ++port) {
      absl::StrAppend(&text, port == 0 ? "  # " : ", ", node->type(port));
    }
    text += "\n";
    for (const Region* inner : node->regions()) {
      AppendRegion(graph, *inner, indent + "  ", text);
      absl::StrAppend(&text, indent, "  yield ", OperandsText(*inner->yield), "\n");
    }
  }
}

}  // namespace

std::string ToText(const Graph& graph) {
  std::string text;
  AppendRegion(graph, graph.body(), "", text);
  for (const Graph::Terminal& output : graph.outputs()) {
    absl::StrAppend(&text, "output ", output.name, " = ", OperandText(output.value), "\n");
  }
  for (const Node* effect : graph.body().yield->control_inputs()) {
    absl::StrAppend(&text, "output ^", effect->name(), "\n");
  }
  return text;
}

}  // namespace graphwright
