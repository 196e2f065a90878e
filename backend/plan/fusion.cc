#include "backend/plan/fusion.h"

#include <algorithm>
#include <optional>
#include <ranges>

#include "backend/kernel/emitters.h"

namespace graphwright::jit {
namespace {

// Bounds the time to compile a kernel.
constexpr size_t kMostNodes = 48;
// Each input may be an argument of the kernel, and a GPU's kernel takes only some hundreds.
constexpr int kMostInputs = 256;

using GroupIndices = absl::flat_hash_map<const Node*, size_t>;

// The one group that holds all readers of the node, if they are all in `elementwise`.
std::optional<size_t> GroupOfReaders(const Node& node, const Readers& readers,
                                     const GroupIndices& elementwise) {
  if (!readers.contains(node.output())) return std::nullopt;
  std::optional<size_t> index;
  for (const Node* reader : readers.at(node.output())) {
    const auto found = elementwise.find(reader);
    if (found == elementwise.end() || (index && *index != found->second)) return std::nullopt;
    index = found->second;
  }
  return index;
}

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

std::vector<Group> Fuse(const Segment& segment, const Readers& readers, const Device& device) {
  std::vector<Group> groups;  // Until the end, both levels are in reverse order.
  std::vector<bool> has_kernel;
  std::vector<int> num_inputs;
  GroupIndices elementwise;
  for (const Node* node : std::views::reverse(segment.nodes)) {
    if (node->Is(kConstOp) && node->is_understood()) continue;
    const bool is_kernel = device.HasKernel(*node);
    const bool is_elementwise = ElementwiseTable().Find(*node) != nullptr;
    std::optional<size_t> index;
    // An int64 reaches its readers through memory, since no lane holds it.
    if ((is_kernel || is_elementwise) && node->type().dtype != DType::kI64)
      index = GroupOfReaders(*node, readers, elementwise);
    // A value that the group broadcasts stays out, or it would be computed again for each element.
    if (!index || (is_kernel && has_kernel[*index]) || groups[*index].size() >= kMostNodes ||
        num_inputs[*index] >= kMostInputs ||
        groups[*index].front()->type().shape != node->type().shape) {
      index = groups.size();
      groups.emplace_back();
      has_kernel.push_back(false);
      num_inputs.push_back(0);
    }
    num_inputs[*index] += node->num_inputs();
    groups[*index].push_back(node);
    if (is_kernel) has_kernel[*index] = true;
    if (is_elementwise) elementwise[node] = *index;
  }
  std::ranges::reverse(groups);
  for (Group& group : groups) std::ranges::reverse(group);
  return groups;
}

}  // namespace graphwright::jit
