#include "exporter/node_names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace graphwright {
namespace {

bool CanBegin(char c) { return absl::ascii_isalnum(c) || c == '.'; }
bool CanContinue(char c) { return CanBegin(c) || c == '_' || c == '-' || c == '/' || c == '>'; }

std::string Legalize(std::string_view wish) {
  std::string name(wish);
  std::ranges::replace_if(name, std::not_fn(CanContinue), '_');
  return !name.empty() && CanBegin(name[0]) ? name : "node" + name;
}

}  // namespace

bool NodeNames::Has(const Node* node) const {
  return node->id() < std::ssize(by_id_) && !by_id_[node->id()].empty();
}

bool NodeNames::IsAvailable(std::string_view name) const {
  return !name.empty() && CanBegin(name[0]) && std::ranges::all_of(name, CanContinue) &&
         !last_suffix_.contains(name);
}

void NodeNames::Assign(const Node* node, std::string_view wish) {
  const std::string stem = Legalize(wish);
  std::string name = stem;
  while (last_suffix_.contains(name)) name = absl::StrCat(stem, "_", ++last_suffix_[stem]);
  last_suffix_[name] = 0;
  if (node->id() >= std::ssize(by_id_)) by_id_.resize(node->id() + 1);
  by_id_[node->id()] = std::move(name);
}

void NodeNames::AssignRest(const std::vector<Node*>& nodes) {
  for (const Node* node : nodes) {
    if (!Has(node) && IsAvailable(node->name())) Assign(node, node->name());
  }
  for (const Node* node : nodes) {
    if (!Has(node)) Assign(node, node->name());
  }
}

}  // namespace graphwright
