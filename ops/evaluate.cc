#include "ops/evaluate.h"

#include <pmmintrin.h>

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "ir/builder.h"
#include "ir/regions.h"
#include "ops/execution_order.h"
#include "ops/fold.h"
#include "ops/ops.h"
#include "support/deadline.h"
#include "support/status.h"

namespace graphwright {
namespace {

constexpr uint32_t kFlushingMode = _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON;

bool Flushes(uint32_t mode) { return (mode & kFlushingMode) == kFlushingMode; }

// FNV-1a. absl::Hash changes from process to process.
uint64_t MixName(uint64_t seed, std::string_view name) {
  for (unsigned char c : name) seed = (seed ^ c) * 0x100000001b3;
  return seed;
}

absl::StatusOr<Tensors> EvaluateExpansion(const OpDef& op, const AttrMap& attrs,
                                          std::span<const Tensor> inputs) {
  Graph graph(BuiltinOps());
  NodeSpec spec{.op = &op, .name = std::string(op.name), .attrs = attrs};
  for (const Tensor& input : inputs) spec.inputs.push_back(graph.AddConstant("input", input));
  ASSIGN_OR_RETURN(const Node* node, graph.AddNode(std::move(spec)));
  Builder builder(graph, *node);
  absl::StatusOr<Values> results = op.expand(builder, *node);
  RETURN_IF_ERROR(builder.status());
  RETURN_IF_ERROR(results.status());
  for (Value result : *results) graph.AddOutput("result", result);
  GraphState state;
  return Evaluate(graph, {}, state);
}

absl::StatusOr<Tensors> Apply(const OpDef& op, const AttrMap& attrs, std::span<const Tensor> inputs,
                              KernelState& state) {
  if (!op.is_runnable()) return Unimplemented("the op is not supported");
  RETURN_IF_ERROR(Deadline::Check());
  std::vector<Type> types;
  for (const Tensor& input : inputs) types.push_back(Type::Of(input));
  std::vector<Inference::Operand> operands;
  for (size_t i = 0; i < inputs.size(); ++i) operands.push_back({&types[i], &inputs[i]});
  ASSIGN_OR_RETURN(const std::vector<Type> results, InferTypes(op, attrs, operands));
  for (const Type& result : results) {
    if (result.dtype == DType::kUnknown) return Invalid("a result has no dtype");
    if (result.shape.is_static()) RETURN_IF_ERROR(CountElements(result.shape.sizes()).status());
  }
  if (op.Has(kElementwise) && std::ranges::any_of(inputs, &Tensor::is_splat) &&
      std::ranges::all_of(inputs, [](const Tensor& input) { return input.num_stored() == 1; })) {
    Tensors scalars;
    for (const Tensor& input : inputs) scalars.push_back(input.Splat({}));
    ASSIGN_OR_RETURN(const Tensors scalar_results, Apply(op, attrs, scalars, state));
    return Tensors{scalar_results[0].Splat(results[0].shape.sizes())};
  }
  if (op.kernel == nullptr) return EvaluateExpansion(op, attrs, inputs);

  Tensors dense(inputs.begin(), inputs.end());
  // These two kinds never look at the elements, so a splat stays a splat.
  if (!op.Has(kForwards) && !op.Has(kReshapes)) {
    for (Tensor& input : dense) {
      ASSIGN_OR_RETURN(input, input.Dense());
    }
  }
  const FlushSubnormals flush;
  return op.kernel({op, attrs, dense, results, state});
}

// A streaming model makes many such calls in each step. Inference would take most of their time,
// and can tell nothing from a handle that it did not know of the node.
bool OnlyPassesValues(const Node& node, std::span<const Tensor> inputs) {
  return node.has_effects() && node.is_understood() &&
         node.IsOneOf({"StoredVariable", "ReadVariableOp", "AssignVariableOp"}) &&
         std::ranges::none_of(inputs, &Tensor::is_splat);
}

// Checks a feed's sizes, and that a symbol has one value across all feeds.
absl::Status CheckFeed(const Graph::Terminal& input, const Tensor& feed,
                       absl::flat_hash_map<int32_t, Dim>& symbol_values) {
  const Type& type = input.value.type();
  bool fits = type.MayEqual({.dtype = feed.dtype(), .shape = feed.shape()});
  for (int axis = 0; fits && axis < type.shape.rank(); ++axis) {
    const Dim dim = type.shape.dim(axis);
    if (!dim.is_multiple_of_symbol()) continue;
    const Dim value = ExactQuotient(feed.size(axis), dim.number());
    fits = value.SameAs(symbol_values.try_emplace(dim.symbol(), value).first->second);
  }
  if (fits) return absl::OkStatus();
  return Invalid("input '", input.name, "' needs ", type.dtype,
                 type.shape.has_rank() ? Shape::FromSizes(type.shape.sizes()) : Shape(),
                 ", but the feed is ", feed.dtype(), feed.shape());
}

// Walks regions. Frees each value after its last reader.
class Evaluator {
 public:
  Evaluator(const Graph& graph, GraphState& state)
      : graph_(graph), state_(state), results_(graph.id_limit()) {}

  void Bind(Value value, Tensor tensor) {
    Tensors& results = results_[value.node->id()];
    results.resize(value.node->num_outputs());
    results[value.port] = std::move(tensor);
  }

  // `given` are the region's values that have been bound.
  absl::StatusOr<Tensors> Run(const Region& region, const Values& given) {
    const auto [entry, is_new] = schedules_.try_emplace(&region);
    if (is_new) entry->second = ExecutionOrder(graph_, region, given);
    const std::vector<Task>& schedule = entry->second;
    for (const Task& task : std::span(schedule).first(schedule.size() - 1)) {
      ASSIGN_OR_RETURN(results_[task.node->id()], Run(*task.node));
      for (const Node* finished : task.finished) results_[finished->id()].clear();
    }
    return InputsOf(*region.yield);
  }

  absl::StatusOr<Tensors> Run(const Node& node) {
    if (node.regions().empty()) {
      KernelState no_state;
      return EvaluateNode(node, InputsOf(node), node.has_effects() ? state_.Of(node) : no_state);
    }
    return RunControlFlow(node, InputsOf(node), [&](const Region& region, const Tensors& values) {
      const Values arguments = ArgumentsOf(region);
      for (size_t i = 0; i < values.size(); ++i) Bind(arguments[i], values[i]);
      return Run(region, arguments);
    });
  }

 private:
  Tensors InputsOf(const Node& node) const {
    Tensors inputs;
    for (Value input : node.inputs()) inputs.push_back(results_[input.node->id()][input.port]);
    return inputs;
  }

  const Graph& graph_;
  GraphState& state_;
  std::vector<Tensors> results_;
  std::map<const Region*, std::vector<Task>> schedules_;
};

absl::Status CheckSelector(const Node& node, const Tensor& selector) {
  const DType dtype = node.Is(kCaseOp) ? DType::kI32 : DType::kBool;
  if (selector.dtype() == dtype && selector.num_elements() == 1) return absl::OkStatus();
  return Invalid(node.Label(), ": the condition is ", selector.dtype(), selector.shape(),
                 ", not one ", dtype);
}

}  // namespace

// Changing the mode stalls the CPU, so a nested scope leaves it alone.
FlushSubnormals::FlushSubnormals() : callers_mode_(_mm_getcsr()) {
  if (!Flushes(callers_mode_)) _mm_setcsr(callers_mode_ | kFlushingMode);
}

FlushSubnormals::~FlushSubnormals() {
  if (!Flushes(callers_mode_)) _mm_setcsr(callers_mode_);
}

std::optional<std::string> ResourceName(const Node& node) {
  if (!node.has_effects()) return std::nullopt;
  const auto text_of = [&](std::string_view name) {
    const Attr* attr = node.attrs().Find(name);
    return attr && attr->kind() == Attr::Kind::kString ? attr->AsString() : "";
  };
  if (node.attrs().Find(kResourceNameAttr)) return "/" + text_of(kResourceNameAttr);
  const Signature* signature = node.op().signature;
  if (signature == nullptr || node.num_outputs() != 1 || !signature->FindAttr("shared_name") ||
      !(node.type().dtype == DType::kResource || signature->outputs[0].is_ref)) {
    return std::nullopt;
  }
  const std::string shared_name = text_of("shared_name");
  return absl::StrCat(text_of("container"), "/", shared_name.empty() ? node.name() : shared_name);
}

absl::Status GraphState::Initialize() {
  if (surroundings_.initializer == nullptr) return absl::OkStatus();
  const Graph& initializer = *std::exchange(surroundings_.initializer, nullptr);
  return InContext(Evaluate(initializer, {}, *this).status(), "the model's initializer");
}

KernelState& GraphState::Of(const Node& node) {
  const std::lock_guard lock(mutex_);
  KernelState*& state = by_node_[&node];
  if (state != nullptr) return *state;
  if (const std::optional<std::string> name = ResourceName(node)) {
    state = &by_resource_name_[*name];
  } else {
    state = &of_single_nodes_.emplace_back(KernelState{.read_file = surroundings_.read_file});
    if (seed_) state->fixed_seed = MixName(*seed_, node.name());
  }
  return *state;
}

absl::StatusOr<Tensors> EvaluateOp(const OpDef& op, AttrMap attrs, std::span<const Tensor> inputs) {
  if (op.signature == nullptr) return Unimplemented("there is no op ", op.name);
  std::vector<DType> dtypes;
  for (const Tensor& input : inputs) dtypes.push_back(input.dtype());
  RETURN_IF_ERROR(InContext(op.signature->Complete(dtypes, attrs), op.name));
  KernelState state;
  return FoldCache::Recall(op, attrs, inputs,
                           [&] { return InContext(Apply(op, attrs, inputs, state), op.name); });
}

absl::StatusOr<Tensors> EvaluateNode(const Node& node, std::span<const Tensor> inputs,
                                     KernelState& state) {
  absl::StatusOr<Tensors> results =
      OnlyPassesValues(node, inputs)
          ? node.op().kernel({node.op(),
                              node.attrs(),
                              inputs,
                              {node.num_outputs() > 0 ? &node.type() : nullptr,
                               static_cast<size_t>(node.num_outputs())},
                              state})
          : Apply(node.op(), node.attrs(), inputs, state);
  return results.ok() ? std::move(results) : InContext(results.status(), node.Label());
}

absl::Status CheckFeeds(const Graph& graph, std::span<const Tensor> feeds) {
  if (feeds.size() != graph.inputs().size()) {
    return Invalid("the model has ", graph.inputs().size(), " inputs, not ", feeds.size());
  }
  absl::flat_hash_map<int32_t, Dim> symbol_values;
  for (size_t i = 0; i < feeds.size(); ++i) {
    const Graph::Terminal& input = graph.inputs()[i];
    if (feeds[i]) {
      RETURN_IF_ERROR(CheckFeed(input, feeds[i], symbol_values));
    } else if (input.value.node->Is(kPlaceholderOp) && !input.value.node->uses().empty()) {
      return Invalid("input '", input.name, "' is not fed");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensors> RunControlFlow(const Node& node, Tensors inputs, RegionRunner run) {
  if (!IsLoop(node)) {
    RETURN_IF_ERROR(CheckSelector(node, inputs[0]));
    return run(ChosenBranch(node, inputs[0]), {});
  }
  while (true) {
    if (absl::Status late = Deadline::Check(); !late.ok()) return InContext(late, node.Label());
    ASSIGN_OR_RETURN(const Tensors condition, run(ConditionOf(node), inputs));
    RETURN_IF_ERROR(CheckSelector(node, condition[0]));
    if (condition[0].IntAt(0) == 0) return inputs;
    ASSIGN_OR_RETURN(inputs, run(BodyOf(node), inputs));
  }
}

absl::StatusOr<Tensors> EvaluateInGraph(const Graph& graph, const Node& node,
                                        std::span<const Tensor> operands, GraphState& state) {
  RETURN_IF_ERROR(state.Initialize());
  if (node.regions().empty()) return EvaluateNode(node, operands, state.Of(node));
  Evaluator evaluator(graph, state);
  const Values values = OperandsOf(graph, node);
  for (size_t i = 0; i < values.size(); ++i) evaluator.Bind(values[i], operands[i]);
  return evaluator.Run(node);
}

absl::StatusOr<Tensors> Evaluate(const Graph& graph, std::span<const Tensor> feeds,
                                 GraphState& state) {
  RETURN_IF_ERROR(CheckFeeds(graph, feeds));
  RETURN_IF_ERROR(state.Initialize());
  Evaluator evaluator(graph, state);
  Values fed;
  for (size_t i = 0; i < feeds.size(); ++i) {
    if (feeds[i]) evaluator.Bind(fed.emplace_back(graph.inputs()[i].value), feeds[i]);
  }
  ASSIGN_OR_RETURN(Tensors outputs, evaluator.Run(graph.body(), fed));
  for (Tensor& output : outputs) {
    ASSIGN_OR_RETURN(output, output.Dense());
  }
  return outputs;
}

}  // namespace graphwright
