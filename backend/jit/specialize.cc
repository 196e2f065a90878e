#include "backend/jit/specialize.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "backend/jit/lowering.h"
#include "ir/builder.h"
#include "ops/evaluate.h"
#include "support/status.h"

namespace graphwright::jit {
namespace {

using Nodes = std::vector<const Node*>;
using ValueMap = absl::flat_hash_map<Value, Value>;

bool IsStatic(Value value) { return value.shape().is_static(); }

Values ResultsOf(const Node& node) {
  Values results;
  for (int port = 0; port < node.num_outputs(); ++port) results.push_back(node.output(port));
  return results;
}

// Values that are not in `map` stay.
Values Mapped(Values values, const ValueMap& map) {
  for (Value& value : values) {
    if (const auto found = map.find(value); found != map.end()) value = found->second;
  }
  return values;
}

void MapResults(const Node& node, const Values& results, ValueMap& map) {
  for (int port = 0; port < std::ssize(results); ++port) map[node.output(port)] = results[port];
}

// The nodes of `order` that `roots` depend on, roots included, short of the given values.
Nodes Needed(const Nodes& order, absl::flat_hash_set<const Node*> roots, const Values& given) {
  for (const Node* node : std::views::reverse(order)) {
    if (std::ranges::count(given, node, &Value::node) > 0) roots.erase(node);
    if (!roots.contains(node)) continue;
    for (Value input : node->inputs()) roots.insert(input.node);
    roots.insert(node->control_inputs().begin(), node->control_inputs().end());
  }
  Nodes needed = order;
  std::erase_if(needed, [&](const Node* node) { return !roots.contains(node); });
  return needed;
}

// Ends with the yield.
Nodes Schedule(const Graph& graph, const Values& fed) {
  const std::vector<Node*> body = graph.TopologicalOrder(graph.body());
  Nodes order(body.begin(), body.end());
  order.push_back(graph.body().yield);
  return Needed(order, {graph.body().yield}, fed);
}

class Specializer {
 public:
  explicit Specializer(const OpRegistry& ops) : segment_{Graph(ops)} {}

  absl::StatusOr<Segment> Run(const Graph& source, const Frontier& frontier,
                              std::span<const Type> types) && {
    Values inputs;
    for (size_t i = 0; i < frontier.live.size(); ++i) {
      const Value value = frontier.live[i];
      inputs.push_back(graph().AddInput(value.name(), types[i]));
      const Tensor& known = frontier.known[i];
      copies_[value] = known ? graph().AddConstant(value.name(), known) : inputs.back();
    }

    const Nodes schedule = Schedule(source, frontier.fed);
    const size_t yield_position = schedule.size() - 1;
    size_t position = frontier.position;
    for (bool all_static = true; all_static && position < yield_position; ++position) {
      const Node& node = *schedule[position];
      ASSIGN_OR_RETURN(const Values results, Copy(node, Mapped(node.inputs(), copies_)));
      MapResults(node, results, copies_);
      all_static = std::ranges::all_of(node.uses(), [&](Use use) {
        return use.user == source.body().yield || IsStatic(copies_.at(use.value()));
      });
    }

    if (position < yield_position) segment_.next = FrontierAt(position, schedule, frontier.fed);
    for (Value value : segment_.next ? segment_.next->live : source.body().yield->inputs()) {
      graph().AddOutput(value.name(), copies_.at(value));
    }
    segment_.nodes = LiveNodes(inputs);
    return std::move(segment_);
  }

 private:
  Graph& graph() { return segment_.graph; }

  // The order of the copies keeps the order of effects, so they need no control edges.
  absl::StatusOr<Values> Copy(const Node& node, Values inputs) {
    if (!node.has_effects() && (node.op().Has(kForwards) || node.op().Has(kFeedable))) {
      if (node.num_outputs() == std::ssize(inputs)) return inputs;
    }
    ASSIGN_OR_RETURN(const Node* copy, graph().AddNode({.op = &node.op(),
                                                        .name = node.name(),
                                                        .inputs = std::move(inputs),
                                                        .attrs = node.attrs()}));
    if (node.has_effects()) {
      segment_.state_owners[copy] = &node;
    } else if (!copy->Is(kConstOp)) {
      if (std::optional<Values> constants = Fold(*copy)) return *constants;
      if (std::optional<Values> lowered = Lower(*copy)) return *lowered;
    }
    return ResultsOf(*copy);
  }

  // A node that cannot be evaluated stays, and reports its error when its turn comes.
  std::optional<Values> Fold(const Node& node) {
    if (node.num_outputs() == 1 && node.type().contents) {
      if (const std::optional<Ints> numbers = AsNumbers(*node.type().contents)) {
        const Tensor tensor =
            Tensor::FromInts(node.type().dtype, node.type().shape.sizes(), *numbers);
        return Values{graph().AddConstant(node.name(), tensor)};
      }
    }
    Tensors inputs;
    for (Value input : node.inputs()) {
      if (input.constant() == nullptr) return std::nullopt;
      inputs.push_back(*input.constant());
    }
    KernelState no_state;
    const absl::StatusOr<Tensors> tensors = EvaluateNode(node, inputs, no_state);
    if (!tensors.ok()) return std::nullopt;
    Values constants;
    for (const Tensor& tensor : *tensors) {
      constants.push_back(graph().AddConstant(node.name(), tensor));
    }
    return constants;
  }

  // Builds the lowered form as a draft, and copies that so that it is folded and lowered in turn.
  std::optional<Values> Lower(const Node& node) {
    const ExpandFn lower = LoweringOf(node);
    if (lower == nullptr) return std::nullopt;
    const int draft_begin = graph().id_limit();
    Builder builder(graph(), node);
    const absl::StatusOr<Values> results = lower(builder, node);
    if (!results.ok() || !builder.status().ok()) return std::nullopt;

    ValueMap copies;
    for (int id = draft_begin, draft_end = graph().id_limit(); id < draft_end; ++id) {
      const Node& draft = *graph().node(id);
      const Values inputs = Mapped(draft.inputs(), copies);
      if (draft.has_effects() || !std::ranges::all_of(inputs, IsStatic)) return std::nullopt;
      const absl::StatusOr<Values> copy = Copy(draft, inputs);
      if (!copy.ok()) return std::nullopt;
      MapResults(draft, *copy, copies);
    }
    return Mapped(*results, copies);
  }

  Frontier FrontierAt(size_t position, const Nodes& schedule, const Values& fed) const {
    Frontier frontier{.fed = fed, .position = position};
    absl::flat_hash_set<Value> seen;
    for (const Node* node : std::span(schedule).subspan(position)) {
      for (Value input : node->inputs()) {
        if (!copies_.contains(input) || !seen.insert(input).second) continue;
        const Tensor* constant = copies_.at(input).constant();
        frontier.live.push_back(input);
        frontier.known.push_back(constant ? *constant : Tensor());
      }
    }
    return frontier;
  }

  // Nothing was edited, so the order of creation is topological.
  Nodes LiveNodes(const Values& inputs) {
    Nodes order;
    for (int id = 0; id < graph().id_limit(); ++id) {
      if (graph().node(id) != graph().body().yield) order.push_back(graph().node(id));
    }
    absl::flat_hash_set<const Node*> roots;
    for (Value output : graph().body().yield->inputs()) roots.insert(output.node);
    for (const auto& [node, owner] : segment_.state_owners) roots.insert(node);
    return Needed(order, std::move(roots), inputs);
  }

  Segment segment_;
  ValueMap copies_;  // Of the session's values.
};

}  // namespace

Frontier Frontier::AtStart(const Graph& graph, std::span<const Tensor> feeds) {
  Values fed;
  for (size_t i = 0; i < feeds.size(); ++i) {
    if (feeds[i]) fed.push_back(graph.inputs()[i].value);
  }
  return {.fed = fed, .live = fed, .known = Tensors(fed.size())};
}

absl::StatusOr<Segment> Specialize(const Graph& graph, const Frontier& frontier,
                                   std::span<const Type> types) {
  return Specializer(graph.ops()).Run(graph, frontier, types);
}

}  // namespace graphwright::jit
