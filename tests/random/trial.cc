#include "tests/random/trial.h"

#include <ranges>

#include "support/status.h"

namespace graphwright::random {
namespace {

std::string_view PropertyOf(const absl::Status& failure) {
  return failure.message().substr(0, failure.message().find(':'));
}

size_t CountNodes(const Specimen& specimen) { return specimen.graph.TopologicalOrder().size(); }

class Shrinker {
 public:
  Shrinker(Properties& properties, absl::Cord file, absl::Status failure)
      : properties_(properties), file_(std::move(file)), failure_(std::move(failure)) {}

  // First whole steps, which is quick and keeps the control edges, and then single nodes.
  std::string Shrink(Recipe recipe) && {
    for (int i = std::ssize(recipe.steps) - 1; i >= 0; --i) {
      Recipe shorter = recipe;
      shorter.steps.erase(shorter.steps.begin() + i);
      if (Adopt(Generate(shorter))) recipe = shorter;
    }
    for (bool smaller = true; smaller;) smaller = CutSomewhere();
    return ToTextTest(file_, failure_).value_or(std::string(failure_.message()));
  }

 private:
  bool Adopt(const absl::StatusOr<absl::Cord>& file) {
    if (!file.ok()) return false;
    absl::Status status = properties_.Check(*file);
    if (PropertyOf(status) != PropertyOf(failure_)) return false;
    file_ = *file;
    failure_ = std::move(status);
    return true;
  }

  // A cut may give back as much as it takes, since an output needs a node that has its name.
  bool AdoptIfSmaller(const absl::StatusOr<absl::Cord>& file, const Specimen& current) {
    if (!file.ok()) return false;
    const absl::StatusOr<Specimen> cut = Specimen::Parse(*file);
    return cut.ok() && CountNodes(*cut) < CountNodes(current) && Adopt(file);
  }

  // Makes a node the only output, or an input.
  bool CutSomewhere() {
    const absl::StatusOr<Specimen> specimen = Specimen::Parse(file_);
    if (!specimen.ok()) return false;
    std::vector<Node*> nodes = specimen->graph.TopologicalOrder(specimen->graph.body());
    std::erase_if(nodes, [](const Node* node) {
      return node->num_inputs() == 0 || node->num_outputs() == 0;
    });
    for (const Node* node : nodes) {
      if (AdoptIfSmaller(specimen->EndingAt(*node), *specimen)) return true;
    }
    for (const Node* node : std::views::reverse(nodes)) {
      if (node->num_outputs() == 1 && AdoptIfSmaller(specimen->BeginningAt(*node), *specimen)) {
        return true;
      }
    }
    return false;
  }

  Properties& properties_;
  absl::Cord file_;
  absl::Status failure_;
};

}  // namespace

std::optional<std::string> FindFault(uint64_t seed, Properties& properties) {
  const Recipe recipe = Recipe::Of(seed);
  const absl::StatusOr<absl::Cord> file = Generate(recipe);
  if (!file.ok()) return absl::StrCat("# generating: ", file.status().message(), "\n");
  absl::Status failure = properties.Check(*file);
  if (failure.ok()) return std::nullopt;
  return Shrinker(properties, *file, std::move(failure)).Shrink(recipe);
}

}  // namespace graphwright::random
