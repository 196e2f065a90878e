#include "backend/plan/specialize.h"

#include <algorithm>
#include <optional>

#include "backend/plan/lowering.h"
#include "backend/plan/open_sizes.h"
#include "backend/plan/open_windows.h"
#include "ir/builder.h"
#include "ir/copier.h"
#include "ir/regions.h"
#include "ops/fold.h"
#include "support/deadline.h"
#include "support/status.h"

namespace graphwright::jit {
namespace {

// Beyond these limits, a loop is run iteration by iteration instead of being unrolled.
constexpr int kMostUnrolledNodes = 60'000;
constexpr int64_t kMostFoldedBytes = 128 << 20;
// Each step of a loop whose tensors grow would need kernels of its own.
constexpr int kMostChangesOfShape = 2;

bool HasKnownShape(Value value) { return FollowsFromInputs(value.shape()); }

bool IsOpen(const Type& type) {
  return std::ranges::any_of(type.shape.dims(), &Dim::is_symbolic) ||
         (type.contents && std::ranges::any_of(*type.contents, &Dim::is_symbolic));
}

class Specializer {
 public:
  explicit Specializer(const Specialization& request)
      : request_(request), route_(request.route), segment_{Graph(route_.graph.ops())} {
    while (graph().num_symbols() < kMostSymbols) graph().NewSymbol();
  }

  // Sizes of the sample that turned out to be needed as numbers. If there are any, the segment is
  // void.
  const std::set<int64_t>& sizes_to_fix() const { return sizes_to_fix_; }

  absl::StatusOr<Segment> Run() {
    const Node& yield = *route_.tasks.back().node;
    size_t& end = segment_.end = request_.start;
    for (bool goes_on = true; goes_on && route_.tasks[end].node != &yield;) {
      const Node& node = *route_.tasks[end].node;
      ASSIGN_OR_RETURN(const bool is_copied, CopyOrInline(node));
      if (is_copied) ++end;
      segment_.ends_at_control_flow = !is_copied;
      goes_on = is_copied && sizes_to_fix_.empty() && ReadersKnowShapes(node, &yield);
    }
    RETURN_IF_ERROR(Deadline::Check());  // A fold that ran out of time was only skipped.
    if (route_.tasks[end].node == &yield) {
      for (Value value : yield.inputs()) graph().AddOutput(value.name(), CopyOf(value));
    } else {
      HandOver();
    }
    segment_.nodes = LiveNodes();
    return std::move(segment_);
  }

 private:
  Graph& graph() { return segment_.graph; }

  // A value that no node of this segment has made is a constant, or else becomes an input.
  Value CopyOf(Value value) {
    if (const auto found = copies_.find(value); found != copies_.end()) return found->second;
    if (value.constant())
      return copies_[value] = graph().AddConstant(value.name(), *value.constant());
    const SizeClass::Input& input =
        segment_.size_class.Add(value, request_.sample.at(value), request_.fixed);
    const Value fed = graph().AddInput(value.name(), input.type);
    if (input.constant) return copies_[value] = graph().AddConstant(value.name(), input.constant);
    // A variable's handle does not tell its shape, but the session's graph may.
    const std::shared_ptr<const Type>& declared = value.type().element;
    const bool is_declared = declared && declared->shape.is_static();
    graph()
        .RefineType(fed, {.contents = input.type.contents,
                          .element = is_declared ? declared : input.type.element})
        .IgnoreError();
    return copies_[value] = input.type.contents ? KnownValue(value.name(), fed).value_or(fed) : fed;
  }

  Values CopiesOf(const Values& values) {
    Values copies;
    for (Value value : values) copies.push_back(CopyOf(value));
    return copies;
  }

  bool ReadersKnowShapes(const Node& node, const Node* exempt = nullptr) {
    return node.output().constant() || std::ranges::all_of(node.uses(), [&](Use use) {
             return use.user == exempt || HasKnownShape(copies_.at(use.value()));
           });
  }

  // False for a branch or a loop that depends on the data.
  absl::StatusOr<bool> CopyOrInline(const Node& node) {
    if (node.output().constant()) return true;
    if (node.regions().empty()) {
      ASSIGN_OR_RETURN(const Values results, Copy(node, CopiesOf(node.inputs())));
      copies_.MapResults(node, results);
      return true;
    }
    const int first_id = graph().id_limit();
    if (const std::optional<Values> results = IsLoop(node) ? Unroll(node) : InlineBranch(node)) {
      copies_.MapResults(node, *results);
      return true;
    }
    std::erase_if(segment_.state_owners,
                  [&](const auto& entry) { return entry.first->id() >= first_id; });
    return false;
  }

  static const Tensor* ChoiceOf(Value selector) {
    const Tensor* tensor = selector.constant();
    return tensor && tensor->num_elements() == 1 ? tensor : nullptr;
  }

  std::optional<Values> InlineBranch(const Node& node) {
    const Tensor* selector = ChoiceOf(CopyOf(node.input(0)));
    return selector ? Inline(ChosenBranch(node, *selector), {}) : std::nullopt;
  }

  // Unrolling resolves a recurrent layer's lists, which can be worth a plan for one length.
  std::optional<Values> Unroll(const Node& loop) {
    std::optional<Values> values = CopiesOf(loop.inputs());
    const auto is_list = [](Value value) { return value.dtype() == DType::kVariant; };
    const bool has_lists = std::ranges::any_of(*values, is_list);
    for (int steps = 0, changes = 0; values && steps < kMostUnrolledNodes; ++steps) {
      const std::optional<Values> condition = Inline(ConditionOf(loop), *values);
      if (!condition) break;
      if (has_lists && segment_.size_class.is_open() && IsFreeOfData(condition->front())) {
        if (request_.fixes_sizes_to_unroll || condition->front().constant()) {
          FixAllSizes();
        } else {
          segment_.could_unroll = true;
        }
      }
      const Tensor* holds = ChoiceOf(condition->front());
      if (holds == nullptr || holds->dtype() != DType::kBool || !sizes_to_fix_.empty()) break;
      if (holds->IntAt(0) == 0) return values;
      const Values before = *values;
      values = Inline(BodyOf(loop), before);
      changes += values && !std::ranges::equal(before, *values, {}, &Value::shape, &Value::shape);
      if (changes > kMostChangesOfShape) break;
    }
    return std::nullopt;
  }

  // Also gives up on an error, which the region then reports if a run reaches it.
  std::optional<Values> Inline(const Region& region, const Values& arguments) {
    const auto [entry, is_new] = orders_.try_emplace(&region);
    if (is_new) entry->second = ExecutionOrder(route_.graph, region, ArgumentsOf(region));
    for (size_t i = 0; i < arguments.size(); ++i) {
      copies_[region.arguments[i]->output()] = arguments[i];
    }
    for (const Task& task : entry->second) {
      if (task.node == region.yield) break;
      if (graph().id_limit() > kMostUnrolledNodes || folded_bytes_ > kMostFoldedBytes ||
          !CopyOrInline(*task.node).value_or(false) || !sizes_to_fix_.empty() ||
          !ReadersKnowShapes(*task.node)) {
        return std::nullopt;
      }
    }
    return CopiesOf(region.yield->inputs());
  }

  // The order of the copies keeps the order of effects, so they need no control edges.
  absl::StatusOr<Values> Copy(const Node& node, Values inputs) {
    RETURN_IF_ERROR(Deadline::Check());
    if (!node.has_effects() && (node.op().Has(kForwards) || node.op().Has(kFeedable))) {
      if (node.num_outputs() == std::ssize(inputs)) return inputs;
    }
    ASSIGN_OR_RETURN(const Node* copy, graph().AddNode(SpecLike(node, std::move(inputs))));
    if (node.has_effects()) segment_.state_owners[copy] = &node;
    if (node.has_effects() || copy->Is(kConstOp)) return ResultsOf(*copy);
    if (std::optional<Values> known = Folded(*copy)) return *known;
    if (SlidesAlongSequence(*copy) && HasKnownShape(copy->input(0))) {
      ASSIGN_OR_RETURN(copy,
                       WithDerivedLength(graph(), *copy, segment_.size_class, request_.fixed));
    }
    if (std::optional<Values> lowered = Lower(*copy)) return *lowered;
    const auto is_open = [](Value value) { return IsOpen(value.type()); };
    if (std::ranges::none_of(copy->inputs(), is_open)) return ResultsOf(*copy);

    if (copy->op().Has(kReshapes) && copy->is_understood()) {
      ASSIGN_OR_RETURN(const Value view, AddViewFor(graph(), *copy));
      if (view && HasKnownShape(view)) return Values{view};
    } else if (WantsFixedSizes(*copy, segment_.size_class.sample(), request_.device)) {
      for (Value input : copy->inputs()) FixSizesOf(input.type());
    }
    return ResultsOf(*copy);
  }

  // A constant or a Sizes node, if inference knows each element of `value`.
  std::optional<Value> KnownValue(const std::string& name, Value value) {
    if (const Tensor known = InferredTensor(value)) return graph().AddConstant(name, known);
    const std::optional<Dims>& contents = value.type().contents;
    if (!contents || !FollowsFromInputs(*contents)) return std::nullopt;
    const absl::StatusOr<Value> sizes = AddSizes(graph(), name, value.type());
    return sizes.ok() ? std::optional(*sizes) : std::nullopt;
  }

  // A node that cannot be evaluated stays, and reports its error when its turn comes.
  std::optional<Values> Folded(const Node& node) {
    Values known;
    for (Value result : ResultsOf(node)) {
      if (const std::optional<Value> value = KnownValue(node.name(), result))
        known.push_back(*value);
    }
    if (!known.empty() && std::ssize(known) == node.num_outputs()) return known;
    const absl::StatusOr<Tensors> tensors = request_.weights.Fold(node);
    if (!tensors.ok() || tensors->empty()) return std::nullopt;
    Values constants;
    for (const Tensor& tensor : *tensors) {
      constants.push_back(graph().AddConstant(node.name(), tensor));
      if (!node.op().Has(kReshapes)) folded_bytes_ += std::ssize(tensor.bytes());
    }
    return constants;
  }

  // Builds the lowered nodes and then copies them, so that they are folded and lowered in turn.
  std::optional<Values> Lower(const Node& node) {
    const ExpandFn lower = LoweringOf(node, request_.device);
    if (lower == nullptr) return std::nullopt;
    const int draft_begin = graph().id_limit();
    Builder builder(graph(), node);
    const absl::StatusOr<Values> results = lower(builder, node);
    if (!results.ok() || !builder.status().ok()) return std::nullopt;

    ValueMap copies;
    for (int id = draft_begin, draft_end = graph().id_limit(); id < draft_end; ++id) {
      const Node& draft = *graph().node(id);
      const Values inputs = copies.Mapped(draft.inputs());
      if (draft.has_effects() || !std::ranges::all_of(inputs, HasKnownShape)) return std::nullopt;
      const absl::StatusOr<Values> copy = Copy(draft, inputs);
      if (!copy.ok()) return std::nullopt;
      copies.MapResults(draft, *copy);
    }
    return copies.Mapped(*results);
  }

  // Whether a few nodes compute the value from constants and sizes alone.
  static bool IsFreeOfData(Value value, int depth = 4) {
    if (value.constant() || IsSizes(*value.node)) return true;
    const auto holds = [&](Value input) { return IsFreeOfData(input, depth - 1); };
    return depth > 0 && value.node->is_pure() && std::ranges::all_of(value.node->inputs(), holds);
  }

  void FixSizesOf(const Type& type) {
    const SizeClass::Sizes& sample = segment_.size_class.sample();
    for (const Dims& dims : {type.shape.dims(), type.contents.value_or(Dims())}) {
      for (Dim dim : dims) {
        for (const Dim::Term& term : dim.terms()) {
          for (int32_t symbol : term.symbols) {
            if (symbol <= kMostSymbols) sizes_to_fix_.insert(sample[symbol]);
          }
        }
      }
    }
  }

  void FixAllSizes() {
    for (const SizeClass::Input& input : segment_.size_class.inputs()) FixSizesOf(input.type);
  }

  // Makes outputs of what later segments need, and lists what they do not.
  void HandOver() {
    const auto is_read_later = [&](Value value) {
      const auto reader = route_.last_readers.find(value);
      return reader != route_.last_readers.end() && reader->second >= segment_.end;
    };
    for (size_t position = request_.start; position < segment_.end; ++position) {
      const Node& node = *route_.tasks[position].node;
      for (Value result : node.output().constant() ? Values() : ResultsOf(node)) {
        if (!is_read_later(result)) continue;
        graph().AddOutput(result.name(), copies_.at(segment_.results.emplace_back(result)));
      }
      for (Value operand : route_.tasks[position].operands) {
        const bool is_own = operand.node->region() == &route_.region;
        if (is_own && !is_read_later(operand) && request_.sample.contains(operand)) {
          segment_.finished.push_back(operand);
        }
      }
    }
  }

  // Nothing was edited, so the order of creation is topological.
  std::vector<const Node*> LiveNodes() {
    std::vector<bool> needed(graph().id_limit());
    for (Value output : graph().body().yield->inputs()) needed[output.node->id()] = true;
    for (const auto& [node, owner] : segment_.state_owners) needed[node->id()] = true;
    std::vector<const Node*> nodes;
    for (int id = graph().id_limit() - 1; id >= 0; --id) {
      const Node* node = graph().node(id);
      if (!needed[id] || node->Is(kPlaceholderOp)) continue;
      nodes.push_back(node);
      for (Value input : node->inputs()) needed[input.node->id()] = true;
    }
    std::ranges::reverse(nodes);
    // These host calls need no device, and at the front they interrupt none of its work.
    std::ranges::stable_partition(nodes, [](const Node* node) { return IsSizes(*node); });
    return nodes;
  }

  const Specialization& request_;
  const Route& route_;
  Segment segment_;
  ValueMap copies_;  // By the session's value. Within a loop, the copy of the latest iteration.
  std::map<const Region*, std::vector<Task>> orders_;
  std::set<int64_t> sizes_to_fix_;
  int64_t folded_bytes_ = 0;
};

}  // namespace

absl::StatusOr<Segment> Specialize(Specialization request) {
  while (true) {
    Specializer specializer(request);
    absl::StatusOr<Segment> segment = specializer.Run();
    if (specializer.sizes_to_fix().empty()) return segment;
    request.fixed.insert(specializer.sizes_to_fix().begin(), specializer.sizes_to_fix().end());
  }
}

}  // namespace graphwright::jit
