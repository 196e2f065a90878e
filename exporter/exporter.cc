#include "exporter/exporter.h"

#include "exporter/interface.h"
#include "exporter/node_names.h"
#include "formats/attr_codec.h"
#include "formats/graph_def.h"
#include "formats/library.h"
#include "support/status.h"

namespace graphwright {
namespace {

absl::Status WriteAttrs(const Node& node, int producer, wire::Node& out) {
  for (const AttrMap::Entry& entry : node.attrs()) {
    if (entry.is_default) continue;
    wire::NamedAttr& attr = *out.add_attr();
    attr.set_key(entry.name);
    const bool reads_as_unknown = producer <= kLastProducerWithoutScalarPlaceholders &&
                                  node.Is(kPlaceholderOp) && entry.name == "shape" &&
                                  entry.value == Attr(Shape::Scalar());
    RETURN_IF_ERROR(EncodeAttr(reads_as_unknown ? Shape() : entry.value, *attr.mutable_value()));
  }
  return absl::OkStatus();
}

absl::Status WriteNode(const Node& node, const NodeNames& names, int producer, wire::Node& out) {
  if (node.op().is_composite()) return Internal("a composite op was not expanded for export");
  if (!node.regions().empty()) return Unimplemented("regions cannot be exported");
  out.set_name(names.Of(&node));
  out.set_op(node.op().name);
  for (Value input : node.inputs()) {
    out.add_input(TensorName{names.Of(input.node), input.port}.ToString());
  }
  for (const Node* source : node.control_inputs()) {
    out.add_input(TensorName{names.Of(source), TensorName::kControlPort}.ToString());
  }
  out.set_device(node.device());
  return WriteAttrs(node, producer, out);
}

absl::Status WriteMetadata(const GraphMetadata& metadata, wire::GraphDef& out) {
  if (metadata.producer_version != 0 || metadata.min_consumer_version != 0) {
    out.mutable_versions()->set_producer(metadata.producer_version);
    out.mutable_versions()->set_min_consumer(metadata.min_consumer_version);
  }
  wire::Library library;
  if (!library.ParseFromString(metadata.function_library)) return Internal("a damaged library");
  // A rewrite may have removed a function's last caller.
  library = ReachableFunctions(library, {out.node().pointer_begin(), out.node().pointer_end()});
  if (!library.function().empty()) *out.mutable_library() = std::move(library);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ExportedGraph> ExportGraphDef(Graph graph, Encoding encoding) {
  const std::vector<Graph::Terminal> inputs = graph.inputs();
  NodeNames names;
  ASSIGN_OR_RETURN(const Values feeds, NameInterface(graph, names));
  const std::vector<Node*> nodes = graph.TopologicalOrder();
  names.AssignRest(nodes);

  ExportedGraph exported;
  const auto tensor = [&](Value value) {
    return absl::StrCat(names.Of(value.node), ":", value.port);
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    exported.inputs.emplace_back(inputs[i].name, tensor(feeds[i]));
  }
  for (const Graph::Terminal& output : graph.outputs()) {
    exported.outputs.emplace_back(output.name, tensor(output.value));
  }

  google::protobuf::Arena arena;
  wire::GraphDef& graph_def = *google::protobuf::Arena::Create<wire::GraphDef>(&arena);
  for (const Node* node : nodes) {
    const absl::Status status =
        WriteNode(*node, names, graph.metadata().producer_version, *graph_def.add_node());
    if (!status.ok()) return InContext(status, node->Label());
    ++exported.op_counts[std::string(node->op().name)];
  }
  RETURN_IF_ERROR(WriteMetadata(graph.metadata(), graph_def));
  ASSIGN_OR_RETURN(exported.bytes, encoding == Encoding::kText ? SerializeText(graph_def)
                                                               : SerializeBinary(graph_def));
  return exported;
}

}  // namespace graphwright
