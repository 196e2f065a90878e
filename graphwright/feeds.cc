#include "graphwright/feeds.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "optimizer/verify/comparison.h"
#include "optimizer/verify/seeded_strings.h"
#include "support/option_names.h"
#include "support/status.h"
#include "support/suggest.h"

namespace graphwright {
namespace {

absl::StatusOr<Tensor> MakeUp(const Graph& graph, Value input, uint64_t seed) {
  const Type& type = input.type();
  if (!type.shape.has_rank()) {
    return Invalid("its rank is unknown; give it one with ", Option("shapes"), ", or feed it");
  }
  return MakeUpFeed(graph, input, type.shape.sizes(), seed);
}

// The elements of an array on a GPU cannot be compared here, so it must be the very same one.
bool AreAlike(const Tensor& a, const Tensor& b) {
  if (!a.is_on_device() && !b.is_on_device()) return a == b;
  return a.data() == b.data() && a.dtype() == b.dtype() && a.sizes() == b.sizes();
}

}  // namespace

absl::StatusOr<Tensor> MakeUpFeed(const Graph& graph, Value input, Ints sizes, uint64_t seed) {
  std::ranges::replace(sizes, -1, 1);
  if (input.dtype() == DType::kString) return SeededStrings(graph, input, nullptr, sizes, seed);
  return SeededTensor(input.dtype(), std::move(sizes), {0, 1}, seed);
}

std::map<std::string, Type> TypesOf(const NamedTensors& feeds) {
  std::map<std::string, Type> types;
  for (const auto& [name, tensor] : feeds) {
    types[name] = {.dtype = tensor.dtype(), .shape = tensor.shape()};
  }
  return types;
}

const Entry::Terminal* FindInput(const Entry& entry, std::string_view name) {
  auto found = std::ranges::find_if(entry.inputs, [&](const Entry::Terminal& input) {
    return absl::StripSuffix(input.name, ":0") == absl::StripSuffix(name, ":0");
  });
  if (found == entry.inputs.end() && !name.empty()) {
    found = std::ranges::find(entry.inputs, name, &Entry::Terminal::key);
  }
  return found == entry.inputs.end() ? nullptr : &*found;
}

absl::StatusOr<Tensors> ArrangeFeeds(const Graph& graph, const NamedTensors& feeds) {
  return ArrangeFeeds(graph, Entry::Of(graph), feeds);
}

absl::StatusOr<Tensors> ArrangeFeeds(const Graph& graph, const Entry& entry,
                                     const NamedTensors& feeds) {
  Tensors arranged(graph.inputs().size());
  std::vector<const Entry::Terminal*> fed_as(arranged.size());
  for (const auto& [name, tensor] : feeds) {
    const Entry::Terminal* input = FindInput(entry, name);
    if (input == nullptr) {
      std::vector<std::string> names;
      for (const Entry::Terminal& some : entry.inputs)
        names.emplace_back(absl::StripSuffix(some.name, ":0"));
      return Invalid("the model has no input '", name, "'", DidYouMean(name, names));
    }
    const Entry::Terminal* earlier = std::exchange(fed_as[input->index], input);
    if (earlier == input) return Invalid("input '", name, "' is fed twice");
    if (earlier != nullptr && !AreAlike(arranged[input->index], tensor)) {
      return Invalid("the inputs '", earlier->name, "' and '", name,
                     "' are one tensor, but their feeds differ");
    }
    arranged[input->index] = tensor;
  }
  return arranged;
}

absl::StatusOr<NamedTensors> CompleteFeeds(const Graph& graph, NamedTensors feeds, uint64_t seed) {
  ASSIGN_OR_RETURN(const Tensors given, ArrangeFeeds(graph, feeds));
  for (size_t i = 0; i < given.size(); ++i) {
    const auto& [name, value] = graph.inputs()[i];
    if (given[i] || !value.node->Is(kPlaceholderOp)) continue;
    ASSIGN_OR_RETURN(Tensor tensor, InContext(MakeUp(graph, value, seed * given.size() + i),
                                              "input '", name, "'"));
    feeds.push_back({name, std::move(tensor)});
  }
  return feeds;
}

}  // namespace graphwright
