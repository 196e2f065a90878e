#include "backend/plan/attention_form.h"

#include <algorithm>
#include <map>

#include "backend/kernel/emitters.h"
#include "backend/plan/open_sizes.h"

namespace graphwright::jit {
namespace {

using Terms = std::span<const Vec>;
using Function = Vec (*)(Vec, Terms);

constexpr int kFirstTerm = 3;

Mask IsFalse(Vec condition) { return IntVec::FromBits(condition) == IntVec(0); }

// One of the op's steps, with its terms and the shape of the scores that they broadcast to.
struct ScoreStep {
  Function apply;
  Values terms;
  Dims scores;
  bool follows_softmax;
};

// The scores after a Reshape that keeps each matrix whole, and so changes nothing but how later
// terms broadcast.
std::optional<Dims> Reshaped(const Dims& scores, Value sizes) {
  const Dim count = Shape(scores).num_elements();
  const Shape shape = ReshapedOpenSizes(count, sizes);
  const Dims& dims = shape.dims();
  const bool keeps_matrices =
      shape.rank() >= 2 && std::equal(dims.end() - 2, dims.end(), scores.end() - 2);
  return keeps_matrices && shape.num_elements().SameAs(count) ? std::optional(dims) : std::nullopt;
}

// Nothing if the kernel cannot take the node.
std::optional<std::vector<ScoreStep>> StepsOf(const Node& node) {
  static const auto* const functions = new std::map<std::string, std::pair<Function, int>>{
      {"Mul", {[](Vec x, Terms t) { return x * t[0]; }, 1}},
      {"RealDiv", {[](Vec x, Terms t) { return x / t[0]; }, 1}},
      {"AddV2", {[](Vec x, Terms t) { return x + t[0]; }, 1}},
      {"Sub", {[](Vec x, Terms t) { return x - t[0]; }, 1}},
      {"Keep", {[](Vec x, Terms t) { return Select(IsFalse(t[0]), t[1], x); }, 2}},
      {"Drop", {[](Vec x, Terms t) { return Select(IsFalse(t[0]), x, t[1]); }, 2}}};
  Dims first = node.type().shape.dims();
  first.back() = node.input(1).shape().dim(-2);
  std::optional<Dims> scores = first;
  std::vector<ScoreStep> steps;
  int softmaxes = 0;
  auto term = node.inputs().begin() + kFirstTerm;
  for (const std::string& name : node.attr("steps").AsStrings()) {
    const auto found = functions->find(name);
    if (name == "Softmax") {
      ++softmaxes;
    } else if (name == "Reshape") {
      scores = Reshaped(*scores, *term++);
      if (!scores) return std::nullopt;
    } else if (found == functions->end() || (softmaxes > 0 && name != "Mul")) {
      return std::nullopt;
    } else {
      const auto [function, count] = found->second;
      steps.push_back({function, {term, term + count}, *scores, softmaxes > 0});
      term += count;
    }
  }
  const auto terms_fit = [](const ScoreStep& step) {
    return std::ranges::all_of(
        step.terms, [&](Value t) { return BroadcastsTo(t.shape().dims(), step.scores); });
  };
  if (softmaxes != 1 || *scores != first || !std::ranges::all_of(steps, terms_fit))
    return std::nullopt;
  return steps;
}

// The view with the batch axes of the result.
Layout PerHead(const Layout& matrices, const Layout& result) {
  Layout wanted = result;
  std::copy(matrices.axes.end() - 2, matrices.axes.end(), wanted.axes.end() - 2);
  return matrices.BroadcastTo(wanted);
}

}  // namespace

bool HasAttentionForm(const Node& node) {
  const Shape &query = node.input(0).shape(), &key = node.input(1).shape(),
              &value = node.input(2).shape(), &result = node.type().shape;
  const auto batch = [](const Shape& shape) {
    return std::span(shape.dims()).first(shape.rank() - 2);
  };
  const auto broadcasts = [&](const Shape& shape) {
    return BroadcastsTo(batch(shape), batch(result));
  };
  return node.type().dtype == DType::kF32 && query.dim(-1).is_number() &&
         value.dim(-1).is_number() && key.dim(-1) == query.dim(-1) &&
         value.dim(-2) == key.dim(-2) && result.dim(-2) == query.dim(-2) && broadcasts(query) &&
         broadcasts(key) && broadcasts(value) && StepsOf(node).has_value();
}

AttentionForm::AttentionForm(const Node& node, ScheduleBuilder& builder, const Layout& result,
                             const Arrange& arrange) {
  for (Layout* matrices : {&attention.query, &attention.key, &attention.value}) {
    const BufferView view = builder.ViewOf(node.input(static_cast<int>(inputs.size())));
    *matrices = PerHead(view.layout, result);
    inputs.push_back(view.address);
  }
  const std::vector<ScoreStep> steps = *StepsOf(node);
  for (const ScoreStep& step : steps) {
    Attention::Step& emitted =
        (step.follows_softmax ? attention.after_softmax : attention.before_softmax)
            .emplace_back(step.apply);
    const Layout scores = Layout::Dense(Shape(step.scores));
    for (Value term : step.terms) {
      if (term.constant() && term.constant()->num_stored() == 1) {
        emitted.terms.push_back({.number = LaneOf(*term.constant()), .layout = scores});
        continue;
      }
      BufferView view = builder.ViewOf(term);
      if (arrange) view = arrange(attention, view);
      emitted.terms.push_back(
          {.input = static_cast<int>(inputs.size()), .layout = view.layout.BroadcastTo(scores)});
      inputs.push_back(view.address);
    }
  }
  flops = 2 * result.rows().size() * RowsOf(attention.key).size *
          (attention.query.columns().size + result.columns().size);
}

}  // namespace graphwright::jit
