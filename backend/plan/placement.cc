#include "backend/plan/placement.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "backend/plan/fusion.h"
#include "backend/plan/movement.h"
#include "backend/plan/open_sizes.h"
#include "ir/regions.h"

namespace graphwright::jit {
namespace {

// A reshape to constant sizes needs no code: type inference has checked all that its kernel would.
bool IsAlias(const Node& node) {
  return IsView(node) ||
         (node.op().Has(kReshapes) && node.is_pure() && node.type().shape.is_static() &&
          node.input(0).shape().is_static() &&
          std::ranges::all_of(node.inputs() | std::views::drop(1), &Value::constant));
}

class Placer {
 public:
  Placer(const Segment& segment, const Device& device, ScheduleBuilder& builder)
      : segment_(segment), readers_(FindReaders(segment)), device_(device), builder_(builder) {
    for (const Node* node : segment.nodes) {
      if (device.Generates(*node)) generated_.insert(node);
    }
  }

  void AddSteps() {
    const std::vector<Group> groups = Fuse(segment_, readers_, device_);
    for (const Group& group : std::views::reverse(groups)) Place(*group.back());
    for (size_t i = 0; i < groups.size(); ++i) {
      AddStep(groups[i]);
      if (i > 0) OfferToMerge(*groups[i - 1].back(), groups[i]);
    }
  }

 private:
  // Whether a kernel writes the node's result, and so can write it to any view.
  bool IsWritten(const Node& node) const {
    return generated_.contains(&node) && !SelectionOf(node);
  }

  void OfferToMerge(const Node& node, const Group& next) {
    // The step of a concatenation or a pad may write only a part of its result.
    if (!IsWritten(node) || AssemblyOf(node) || !readers_.contains(node.output())) return;
    const std::vector<const Node*>& readers = readers_.at(node.output());
    const Node& reader = *readers[0];
    if (readers.size() == 1 && std::ranges::count(next, &reader) && reader.input(0).node == &node) {
      builder_.MergeLastSteps(reader);
    }
  }

  // Kernels read any view with contiguous rows. The host and the caller need a whole buffer.
  bool MayBeStrided(Value value) const {
    const auto found = readers_.find(value);
    const auto is_generated = [&](const Node* reader) { return generated_.contains(reader); };
    return found == readers_.end() || std::ranges::all_of(found->second, is_generated);
  }

  BufferView NewArrayFor(Value value) {
    const bool is_private = readers_.contains(value) && MayBeStrided(value);
    return builder_.NewArray(
        is_private ? device_.StorageFor(value, readers_.at(value)) : value.dtype(),
        ExtentsOf(value.shape()));
  }

  // Binds the result, and lets the producers of a concatenation write straight into it. Called on
  // readers first, so that nested concatenations all end up in the outermost one's buffer.
  void Place(const Node& node) {
    if (!IsWritten(node)) return;
    const Value result = node.output();
    if (!builder_.IsBound(result)) builder_.Bind(result, NewArrayFor(result));
    const auto* assembly = AssemblyOf(node);
    if (assembly == nullptr) return;
    const std::vector<std::optional<BufferView>> pieces =
        assembly->pieces(node, builder_.ViewOf(result));
    for (int i = 0; i < node.num_inputs(); ++i) {
      const Value input = node.input(i);
      const bool can_move =
          IsWritten(*input.node) && !builder_.IsBound(input) && MayBeStrided(input);
      if (can_move && pieces[i] && pieces[i]->layout.has_contiguous_rows()) {
        builder_.Bind(input, *pieces[i]);
      }
    }
  }

  void AddStep(const Group& group) {
    const Node& last = *group.back();
    KernelProfile description{.node = last.name(), .generated = generated_.contains(&last)};
    for (const Node* node : group) description.ops.emplace_back(node->op().name);
    builder_.BeginStep(std::move(description));

    if (const auto* selection = SelectionOf(last)) {
      Select(last, *selection);
    } else if (const auto* assembly = AssemblyOf(last)) {
      Assemble(last, *assembly);
    } else if (generated_.contains(&last)) {
      EmitGroup(group, builder_);
    } else if (IsAlias(last)) {
      const Address address = builder_.ViewOf(last.input(0)).address;
      builder_.Bind(last.output(), {address, Layout::Dense(last.type().shape)});
    } else {
      AddHostCall(last);
    }
  }

  void Select(const Node& node, const SelectionEmitter& emitter) {
    const BufferView input = builder_.ViewOf(node.input(emitter.input));
    for (int port = 0; port < node.num_outputs(); ++port) {
      const Value result = node.output(port);
      if (!readers_.contains(result)) continue;
      const BufferView selected = emitter.select(node, port, input);
      if (selected.layout.has_contiguous_rows() && MayBeStrided(result)) {
        builder_.Bind(result, selected);
      } else {
        builder_.Bind(result, NewArrayFor(result));
        builder_.EmitCopy(builder_.ViewOf(result), selected);
      }
    }
  }

  void Assemble(const Node& node, const AssemblyEmitter& emitter) {
    const BufferView result = builder_.ViewOf(node.output());
    if (emitter.fill) emitter.fill(node, result, builder_);
    const std::vector<std::optional<BufferView>> pieces = emitter.pieces(node, result);
    for (int i = 0; i < node.num_inputs(); ++i) {
      if (!pieces[i] || pieces[i]->layout.size() == 0) continue;
      if (const BufferView input = builder_.ViewOf(node.input(i)); input != *pieces[i]) {
        builder_.EmitCopy(*pieces[i], input);
      }
    }
  }

  void AddHostCall(const Node& node) {
    HostCall& call = builder_.step().host_call.emplace(
        HostCall{.node = node.id(), .is_optional = IsSizes(node)});
    for (Value input : node.inputs()) call.inputs.push_back(builder_.TensorOf(input));
    for (Value result : ResultsOf(node)) call.results.push_back(builder_.Receive(result));
  }

  const Segment& segment_;
  const Readers readers_;
  const Device& device_;
  ScheduleBuilder& builder_;
  // Asking the device looks at all of a node's inputs, which may be very many.
  absl::flat_hash_set<const Node*> generated_;
};

}  // namespace

absl::StatusOr<Schedule> MakeSchedule(const Segment& segment, Device& device) {
  Extent::TakeMisuse();
  const std::unique_ptr<ScheduleBuilder> builder = device.NewScheduleBuilder();
  std::vector<TensorRef> inputs, outputs;
  for (const auto& input : segment.graph.inputs()) inputs.push_back(builder->Receive(input.value));
  Placer(segment, device, *builder).AddSteps();
  for (Value output : segment.graph.body().yield->inputs()) {
    outputs.push_back(builder->TensorOf(output));
  }
  absl::StatusOr<Schedule> schedule = builder->Finish(std::move(inputs), std::move(outputs));
  if (Extent::TakeMisuse()) return absl::UnimplementedError("a kernel needs a size to be fixed");
  return schedule;
}

}  // namespace graphwright::jit
