#include "importer/graphdef/translator.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/strip.h"
#include "importer/graphdef/node_attrs.h"
#include "support/status.h"

namespace graphwright {
namespace {

bool IsDataflowControl(std::string_view op) {
  constexpr std::string_view kOps[] = {"Switch", "_SwitchN", "Merge",         "Enter",
                                       "Exit",   "LoopCond", "NextIteration", "ControlTrigger"};
  return std::ranges::count(kOps, absl::StripPrefix(op, "Ref")) > 0;
}

}  // namespace

Translator::Translator(const NodeIndex& index, Graph& graph, bool pin_defaults)
    : index_(index),
      graph_(graph),
      pin_defaults_(pin_defaults),
      control_edges_(graph),
      translations_(index.size()),
      on_path_(index.size()) {}

void Translator::Substitute(Endpoint endpoint, Value value) {
  substitutes_[endpoint] = value;
  substitutes_[{endpoint.node, TensorName::kControlPort}] = {};
}

bool Translator::IsSubstituted(Endpoint endpoint) const { return substitutes_.contains(endpoint); }

std::span<const Endpoint> Translator::SourcesOf(int node) const {
  if (index_.IsPlaceholder(node)) return {};  // It is fed, so it waits for nothing.
  return index_.sources(node);
}

absl::StatusOr<Value> Translator::ValueOf(Endpoint endpoint) const {
  if (IsSubstituted(endpoint)) return substitutes_.at(endpoint);
  const Node& node = *translations_[endpoint.node];
  if (endpoint.port < node.num_outputs()) return node.output(endpoint.port);
  if (node.num_outputs() == 0) return Invalid(node.Label(), " has no results");
  return Invalid(node.Label(), " has no result ", endpoint.port, "; its last is ",
                 node.num_outputs() - 1);
}

absl::StatusOr<Value> Translator::Translate(Endpoint endpoint) {
  if (!IsSubstituted(endpoint) && translations_[endpoint.node] == nullptr) {
    RETURN_IF_ERROR(AddWithDependencies(endpoint.node));
  }
  return ValueOf(endpoint);
}

absl::Status Translator::AddWithDependencies(int root) {
  struct Step {
    int node;
    int position = 0;
  };
  std::vector<Step> path = {{root}};
  const absl::Cleanup leave_path = [&] {
    for (const Step& step : path) on_path_[step.node] = false;
  };
  while (!path.empty()) {
    auto& [node, position] = path.back();
    on_path_[node] = true;
    ASSIGN_OR_RETURN(const int dependency, NextDependency(node, position));
    if (dependency >= 0) {
      path.push_back({dependency});
      continue;
    }
    RETURN_IF_ERROR(Add(node));
    on_path_[node] = false;
    path.pop_back();
  }
  return absl::OkStatus();
}

absl::StatusOr<int> Translator::NextDependency(int node, int& position) const {
  if (position == 0 && IsDataflowControl(index_.node(node).op())) {
    return Unimplemented(index_.Label(node),
                         ": TensorFlow 1 control flow (Switch, Merge, Enter, Exit) is not "
                         "supported; --inputs and --outputs can cut it off");
  }
  const std::span<const Endpoint> sources = SourcesOf(node);
  for (; position < std::ssize(sources); ++position) {
    const Endpoint source = sources[position];
    if (!source.exists()) {
      return Invalid(index_.Label(node), " reads '", index_.node(node).input(position), "', but ",
                     source.node == Endpoint::kMissing ? "no node has" : "several nodes have",
                     " that name");
    }
    if (translations_[source.node] != nullptr || IsSubstituted(source)) continue;
    if (on_path_[source.node]) {
      return Invalid("the graph has a cycle: ", index_.Label(node), " depends on itself through '",
                     index_.node(source.node).name(), "'");
    }
    return source.node;
  }
  return -1;
}

absl::Status Translator::Add(int node) {
  ASSIGN_OR_RETURN(NodeSpec spec, InContext(Describe(node), index_.Label(node)));
  RETURN_IF_ERROR(LearnInputDTypes(node, spec.inputs));
  std::vector<Node*> awaited = std::exchange(spec.control_inputs, {});
  ASSIGN_OR_RETURN(translations_[node], graph_.AddNode(std::move(spec)));
  control_edges_.Add(translations_[node], std::move(awaited));
  return absl::OkStatus();
}

absl::StatusOr<NodeSpec> Translator::Describe(int node) const {
  const wire::Node& proto = index_.node(node);
  NodeSpec spec{.name = proto.name(), .device = proto.device()};
  ASSIGN_OR_RETURN(spec.attrs, DecodeAttrs(proto));
  for (const Endpoint source : SourcesOf(node)) {
    if (!source.is_control()) {
      ASSIGN_OR_RETURN(spec.inputs.emplace_back(), ValueOf(source));
    } else if (!IsSubstituted(source)) {
      spec.control_inputs.push_back(translations_[source.node]);
    }
  }

  std::string_view op = proto.op();
  if (op.empty()) return Invalid("it has no op");
  if (op == kYieldOp || op == kArgumentOp) return Invalid("the op's name is reserved");
  if (index_.IsPlaceholder(node)) {
    op = kPlaceholderOp;
    const Attr* shape = spec.attrs.Find("shape");
    if (shape && *shape == Attr(Shape::Scalar()) && proto.op() == kPlaceholderOp &&
        index_.graph_def().versions().producer() <= kLastProducerWithoutScalarPlaceholders) {
      spec.attrs.Set("shape", Shape());
    }
  } else if (index_.IsPlaceholderWithDefault(node) && pin_defaults_) {
    op = "Identity";
    const Attr* dtype = spec.attrs.Find("dtype");
    spec.attrs = dtype ? AttrMap{{"T", *dtype}} : AttrMap{};
  }
  if (redeclared_.contains(node)) spec.attrs.Set("shape", redeclared_.at(node));

  spec.op = &graph_.ops().FindOrOpaque(op);
  if (spec.op->signature == nullptr) spec.declared_types.resize(index_.num_ports_read(node));
  return spec;
}

// Only the readers of an unknown op say what it gives.
absl::Status Translator::LearnInputDTypes(int node, const Values& inputs) {
  if (std::ranges::count(inputs, DType::kUnknown, &Value::dtype) == 0) return absl::OkStatus();
  const std::vector<DType> dtypes = DeclaredInputDTypes(index_.node(node));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].dtype() != DType::kUnknown) continue;
    RETURN_IF_ERROR(graph_.RefineType(inputs[i], {.dtype = dtypes[i]}));
  }
  return absl::OkStatus();
}

}  // namespace graphwright
