#include "backend/jit/fusion.h"

#include <algorithm>
#include <ranges>

#include "backend/jit/emitters.h"

namespace graphwright::jit {
namespace {

// Bounds the time to compile a kernel.
constexpr size_t kMostNodes = 48;

// Grows groups from their last node up.
class Fuser {
 public:
  explicit Fuser(const Readers& readers) : readers_(readers) {}

  void Add(const Node& node) {
    const bool is_kernel = EmitterOf<KernelEmitter>(node) != nullptr;
    const bool is_elementwise = EmitterOf<ElementwiseEmitter>(node) != nullptr;
    std::optional<size_t> index = is_kernel || is_elementwise ? GroupOfReaders(node) : std::nullopt;
    if (!index || (is_kernel && has_kernel_[*index])) {
      index = groups_.size();
      groups_.emplace_back();
      has_kernel_.push_back(false);
    }
    groups_[*index].push_back(&node);
    if (is_kernel) has_kernel_[*index] = true;
    if (is_elementwise) formula_of_[&node] = *index;
  }

  std::vector<Group> Finish() && {
    std::ranges::reverse(groups_);
    for (Group& group : groups_) std::ranges::reverse(group);
    return std::move(groups_);
  }

 private:
  // The one formula that all readers are in. A smaller value stays out of it, as it would be
  // computed again for each element that it is broadcast to.
  std::optional<size_t> GroupOfReaders(const Node& node) const {
    if (!readers_.contains(node.output())) return std::nullopt;
    std::optional<size_t> index;
    for (const Node* reader : readers_.at(node.output())) {
      const auto found = formula_of_.find(reader);
      if (found == formula_of_.end() || found->second != index.value_or(found->second)) {
        return std::nullopt;
      }
      index = found->second;
    }
    const Group& group = groups_[*index];
    if (group.size() >= kMostNodes || group.front()->type().shape != node.type().shape) {
      return std::nullopt;
    }
    return index;
  }

  const Readers& readers_;
  std::vector<Group> groups_;
  std::vector<bool> has_kernel_;
  absl::flat_hash_map<const Node*, size_t> formula_of_;  // The group of each elementwise node.
};

}  // namespace

Readers FindReaders(const Segment& segment) {
  Readers readers;
  const auto add_reader = [&](const Node* node) {
    for (Value input : node->inputs()) readers[input].push_back(node);
  };
  std::ranges::for_each(segment.nodes, add_reader);
  add_reader(segment.graph.body().yield);
  return readers;
}

std::vector<Group> Fuse(const Segment& segment, const Readers& readers) {
  Fuser fuser(readers);
  for (const Node* node : std::views::reverse(segment.nodes)) {
    if (!node->Is(kConstOp) || !node->is_understood()) fuser.Add(*node);
  }
  return std::move(fuser).Finish();
}

}  // namespace graphwright::jit
