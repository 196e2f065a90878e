#include "backend/cuda/binding.h"

#include <algorithm>

#include "backend/kernel/layout.h"
#include "support/status.h"

namespace graphwright::jit::cuda {
namespace {

using enum Buffer::Kind;

// Lanes compute their offsets in 32 bits, and need room for those that lie in the padding.
constexpr int64_t kMostElements = int64_t{1} << 30;

int64_t Aligned(int64_t bytes) { return CeilDiv(bytes, kDeviceAlignment) * kDeviceAlignment; }

// The bytes of each buffer that a kernel touches.
absl::StatusOr<std::vector<int64_t>> BytesOfBuffers(const Schedule& schedule, SymbolSizes sizes) {
  std::vector<Extent> elements;
  for (const Buffer& buffer : schedule.buffers) {
    elements.push_back(buffer.kind == kConstant ? Extent(buffer.constant.num_elements())
                                                : buffer.elements);
  }
  const auto note_given = [&](std::span<const TensorRef> tensors) {
    for (const auto& [buffer, shape] : tensors) {
      const Dim count = Resolved(shape, sizes).num_elements();
      if (count.is_number()) elements[buffer] = count.number();
    }
  };
  note_given(schedule.inputs);
  std::vector<int64_t> bytes(elements.size());
  for (const Step& step : schedule.steps) {
    if (step.host_call) note_given(step.host_call->results);
    for (const Launch& launch : step.launches) {
      for (const auto& [buffer, offset] : launch.arguments) {
        RETURN_IF_ERROR(elements[buffer].CheckAt(sizes));
        const int64_t count = elements[buffer].At(sizes);
        if (count > kMostElements) {
          return absl::ResourceExhaustedError(
              absl::StrCat("node '", step.description.node, "' has a tensor of ", count,
                           " elements, and the GPU's kernels take at most ", kMostElements));
        }
        bytes[buffer] = count * ByteWidth(schedule.buffers[buffer].dtype);
      }
    }
  }
  return bytes;
}

// Feeds and results lie in the arena too, since a graph's addresses are fixed.
MemoryPlan PlanArena(const Schedule& schedule, std::vector<int64_t> bytes) {
  std::vector<Lifetime> lifetimes = schedule.lifetimes;
  for (const auto& [first, end] : StretchesOf(schedule)) {
    for (int step = first; step < end; ++step) {
      for (int buffer : schedule.steps[step].acquire) {
        // It is uploaded before the stretch begins.
        if (schedule.buffers[buffer].kind == kGiven) lifetimes[buffer].first_step = first;
      }
    }
  }
  for (size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = schedule.buffers[i].kind == kConstant ? 0 : Aligned(bytes[i]);
  }
  return PlanMemory(lifetimes, bytes);
}

void AddCalls(const Schedule& schedule,
              std::span<const std::shared_ptr<const LoadedKernel>> kernels, Binding& binding) {
  std::vector<bool> is_touched(schedule.buffers.size());
  const auto bounds_of = [&](int buffer) {
    const auto is_replaced = [&](int other) {
      return binding.buffers[other].address == binding.buffers[buffer].address;
    };
    const Buffer::Kind kind = schedule.buffers[buffer].kind;
    const bool is_new = !is_touched[buffer] && (kind == kArena || kind == kResult) &&
                        std::ranges::none_of(schedule.lifetimes[buffer].may_replace, is_replaced);
    is_touched[buffer] = true;
    return KernelCall::Bounds{binding.buffers[buffer], is_new};
  };
  DeviceAddress report = binding.reports.address;
  for (const Step& step : schedule.steps) {
    binding.first_calls.push_back(static_cast<int>(binding.calls.size()));
    for (const Launch& launch : step.launches) {
      KernelCall& call =
          binding.calls.emplace_back(KernelCall{.kernel = kernels[launch.kernel].get(),
                                                .tasks = launch.tasks.At(binding.sizes),
                                                .node = step.description.node});
      for (const auto& [buffer, offset] : launch.arguments) {
        const int64_t bytes = offset.At(binding.sizes) * ByteWidth(schedule.buffers[buffer].dtype);
        call.arguments.push_back(binding.buffers[buffer].address + bytes);
        call.bounds.push_back(bounds_of(buffer));
      }
      call.arguments.push_back(step.index_check ? report : 0);
      for (const Extent& size : launch.sizes) call.arguments.push_back(size.At(binding.sizes));
    }
    if (step.index_check) report += sizeof(int64_t);
  }
  binding.first_calls.push_back(static_cast<int>(binding.calls.size()));
}

}  // namespace

std::vector<Stretch> StretchesOf(const Schedule& schedule) {
  std::vector<Stretch> stretches;
  for (int step = 0; step < std::ssize(schedule.steps); ++step) {
    if (step == 0 || schedule.steps[step].host_call || schedule.steps[step - 1].host_call) {
      stretches.push_back({.first = step});
    }
    stretches.back().end = step + 1;
  }
  return stretches;
}

absl::StatusOr<std::unique_ptr<Binding>> Binding::Create(
    const Schedule& schedule, std::span<const std::shared_ptr<const LoadedKernel>> kernels,
    SymbolSizes sizes, Workspaces& workspaces, Workspace& workspace) {
  auto binding = std::make_unique<Binding>(Binding{.sizes = {sizes.begin(), sizes.end()}});
  for (int step = 0; step < std::ssize(schedule.steps); ++step) {
    if (schedule.steps[step].index_check) binding->checked_steps.push_back(step);
  }
  ASSIGN_OR_RETURN(const std::vector<int64_t> bytes, BytesOfBuffers(schedule, sizes));
  const MemoryPlan memory = PlanArena(schedule, bytes);
  const int64_t report_bytes = std::ssize(binding->checked_steps) * int64_t{sizeof(int64_t)};
  RETURN_IF_ERROR(workspaces.EnsureArena(workspace, memory.bytes + report_bytes));
  binding->arena = workspace.arena;
  binding->reports = {workspace.arena->address + memory.bytes, report_bytes};
  for (size_t i = 0; i < bytes.size(); ++i) {
    const Buffer& buffer = schedule.buffers[i];
    binding->buffers.push_back({buffer.kind == kConstant
                                    ? BytesOnDevice(buffer.constant).address
                                    : workspace.arena->address + memory.offsets[i],
                                bytes[i]});
  }
  AddCalls(schedule, kernels, *binding);
  binding->graphs.resize(schedule.steps.size());
  return binding;
}

}  // namespace graphwright::jit::cuda
