#include "backend/cpu/executor.h"

#include <algorithm>
#include <chrono>
#include <mutex>

#include "ops/evaluate.h"
#include "ops/kit/indices.h"
#include "support/deadline.h"
#include "support/status.h"

namespace graphwright::jit {
namespace {

using enum Buffer::Kind;

// A launch with less work than this ends before another core could join in.
constexpr int64_t kCyclesWorthSharing = 4000;

intptr_t AddressOf(const void* memory) { return reinterpret_cast<intptr_t>(memory); }

// A schedule's open sizes, worked out for one run.
struct Numbers {
  // An argument is `offset` bytes into what a run keeps as base number `base`.
  struct Argument {
    int base;
    intptr_t offset;
  };
  struct Call {
    int64_t tasks;
    bool is_shared;
    size_t end_of_arguments;
    size_t report;
  };
  // The first bases. Those of the run's tensors follow.
  enum Base { kZero, kArena, kFirstTensor };

  std::vector<int64_t> sizes;
  std::vector<Argument> arguments;  // Of all launches, in order.
  std::vector<Call> calls;
  int64_t arena_bytes = 0;
  int64_t scratch_bytes = 0;  // For each thread, after the arena.
  size_t most_arguments = 0;
};

class CpuExecutor : public Executor {
 public:
  CpuExecutor(Schedule schedule, std::vector<MachineCode> code, CpuRuntime& runtime)
      : schedule_(std::move(schedule)), code_(std::move(code)), runtime_(runtime) {
    for (const Buffer& buffer : schedule_.buffers) {
      tensor_slots_.push_back(buffer.kind == kResult || buffer.kind == kGiven ? num_slots_++ : -1);
    }
  }

  absl::StatusOr<Tensors> Run(std::span<const Tensor> inputs, SymbolSizes sizes, HostFunction host,
                              Profile* profile, Residence) const override {
    using Clock = std::chrono::steady_clock;
    ASSIGN_OR_RETURN(const std::shared_ptr<const Numbers> numbers, NumbersFor(sizes));
    const int64_t bytes = numbers->arena_bytes + runtime_.threads.size() * numbers->scratch_bytes;
    ASSIGN_OR_RETURN(const std::shared_ptr<char> arena,
                     bytes > 0 ? runtime_.arenas.Borrow(bytes) : nullptr);
    Frame frame{.numbers = *numbers,
                .scratch = arena.get() + numbers->arena_bytes,
                .tensors = Tensors(num_slots_),
                .bases = std::vector<intptr_t>(Numbers::kFirstTensor + num_slots_),
                .arguments = std::vector<intptr_t>(numbers->most_arguments)};
    frame.bases[Numbers::kArena] = AddressOf(arena.get());
    RETURN_IF_ERROR(Give(schedule_.inputs, inputs, frame));
    const FlushSubnormals flush;
    for (const Step& step : schedule_.steps) {
      RETURN_IF_ERROR(Deadline::Check());
      const Clock::time_point start = profile ? Clock::now() : Clock::time_point();
      RETURN_IF_ERROR(RunStep(step, host, frame));
      if (profile == nullptr) continue;
      const std::chrono::duration<double> elapsed = Clock::now() - start;
      profile->emplace_back(step.description).seconds = elapsed.count();
      profile->back().flops = step.flops.At(sizes);
    }
    return Take(schedule_.outputs, frame);
  }

 private:
  // The memory of one run.
  struct Frame {
    const Numbers& numbers;
    char* scratch;
    Tensors tensors;  // By slot.
    std::vector<intptr_t> bases;
    std::vector<intptr_t> arguments;  // Of the current launch.
    size_t next_call = 0;
  };

  absl::StatusOr<std::shared_ptr<const Numbers>> NumbersFor(SymbolSizes sizes) const {
    if (const std::lock_guard lock(mutex_); latest_ && std::ranges::equal(latest_->sizes, sizes)) {
      return latest_;
    }
    for (const Buffer& buffer : schedule_.buffers) RETURN_IF_ERROR(buffer.elements.CheckAt(sizes));
    const MemoryPlan memory = schedule_.PlanArena(sizes, ReadableBytes);
    Numbers numbers{.sizes = {sizes.begin(), sizes.end()}, .arena_bytes = memory.bytes};
    for (const Step& step : schedule_.steps) {
      for (const Launch& launch : step.launches) AddCall(launch, memory, numbers);
    }
    const std::lock_guard lock(mutex_);
    return latest_ = std::make_shared<const Numbers>(std::move(numbers));
  }

  void AddCall(const Launch& launch, const MemoryPlan& memory, Numbers& numbers) const {
    const SymbolSizes sizes = numbers.sizes;
    for (const auto& [index, elements] : launch.arguments) {
      const Buffer& buffer = schedule_.buffers[index];
      Numbers::Argument place = {Numbers::kFirstTensor + tensor_slots_[index], 0};
      if (buffer.kind == kArena) place = {Numbers::kArena, memory.offsets[index]};
      if (buffer.kind == kConstant) place = {Numbers::kZero, AddressOf(buffer.constant.data())};
      place.offset += elements.At(sizes) * ByteWidth(buffer.dtype);
      numbers.arguments.push_back(place);
    }
    numbers.arguments.push_back({Numbers::kZero, 0});  // The report.
    for (const Extent& size : launch.sizes)
      numbers.arguments.push_back({Numbers::kZero, size.At(sizes)});
    numbers.calls.push_back({launch.tasks.At(sizes), launch.cycles.At(sizes) >= kCyclesWorthSharing,
                             numbers.arguments.size(), launch.arguments.size()});
    numbers.scratch_bytes =
        std::max(numbers.scratch_bytes, AlignToCacheLine(launch.scratch_bytes.At(sizes)));
    numbers.most_arguments =
        std::max(numbers.most_arguments, launch.arguments.size() + 1 + launch.sizes.size());
  }

  absl::Status RunStep(const Step& step, HostFunction host, Frame& frame) const {
    for (int buffer : step.acquire) RETURN_IF_ERROR(Acquire(buffer, frame));
    for (const Launch& launch : step.launches) {
      if (const int64_t index = RunLaunch(launch, frame); index != 0) {
        const auto& [node, size] = *step.index_check;
        return InContext(CheckIndex(index, size.At(frame.numbers.sizes)), node);
      }
    }
    if (const std::optional<HostCall>& call = step.host_call) {
      ASSIGN_OR_RETURN(const Tensors results, host(call->node, Take(call->inputs, frame)));
      RETURN_IF_ERROR(InContext(Give(call->results, results, frame), step.description.ops[0]));
    }
    for (int buffer : step.release) frame.tensors[tensor_slots_[buffer]] = Tensor();
    return absl::OkStatus();
  }

  absl::Status Give(std::span<const TensorRef> places, std::span<const Tensor> tensors,
                    Frame& frame) const {
    for (size_t i = 0; i < places.size(); ++i) {
      RETURN_IF_ERROR(places[i].Check(tensors[i], frame.numbers.sizes));
      frame.tensors[tensor_slots_[places[i].buffer]] = tensors[i];
    }
    return absl::OkStatus();
  }

  Tensors Take(std::span<const TensorRef> places, const Frame& frame) const {
    Tensors tensors;
    tensors.reserve(places.size());
    for (const TensorRef& place : places) {
      const int slot = tensor_slots_[place.buffer];
      tensors.push_back(
          place.Shaped(slot < 0 ? schedule_.buffers[place.buffer].constant : frame.tensors[slot],
                       frame.numbers.sizes));
    }
    return tensors;
  }

  // Makes a tensor addressable by kernels: allocates a result, or expands a given splat.
  absl::Status Acquire(int index, Frame& frame) const {
    Tensor& tensor = frame.tensors[tensor_slots_[index]];
    if (const Buffer& buffer = schedule_.buffers[index]; buffer.kind == kResult) {
      ASSIGN_OR_RETURN(
          TensorBuffer memory,
          TensorBuffer::Allocate(buffer.dtype, {buffer.elements.At(frame.numbers.sizes)}));
      tensor = std::move(memory).Finish();
    } else if (tensor.is_splat()) {
      ASSIGN_OR_RETURN(tensor, tensor.Dense());
    }
    frame.bases[Numbers::kFirstTensor + tensor_slots_[index]] = AddressOf(tensor.data());
    return absl::OkStatus();
  }

  // Gives what the kernel reported, or zero.
  int64_t RunLaunch(const Launch& launch, Frame& frame) const {
    const Numbers& numbers = frame.numbers;
    const size_t first =
        frame.next_call == 0 ? 0 : numbers.calls[frame.next_call - 1].end_of_arguments;
    const Numbers::Call& call = numbers.calls[frame.next_call++];
    for (size_t i = first; i < call.end_of_arguments; ++i) {
      frame.arguments[i - first] =
          frame.bases[numbers.arguments[i].base] + numbers.arguments[i].offset;
    }
    const auto job = [function = *code_[launch.kernel], arguments = frame.arguments.data(),
                      scratch = frame.scratch,
                      share = numbers.scratch_bytes](int thread, int64_t first, int64_t end) {
      function(arguments, first, end, scratch + thread * share);
    };
    if (call.is_shared) {
      runtime_.threads.Run(call.tasks, [&job](int thread, int64_t first, int64_t end) {
        const FlushSubnormals flush;  // Each thread has a floating-point mode of its own.
        job(thread, first, end);
      });
    } else {
      job(0, 0, call.tasks);
    }
    return frame.arguments[call.report];
  }

  const Schedule schedule_;
  const std::vector<MachineCode> code_;
  CpuRuntime& runtime_;
  std::vector<int> tensor_slots_;  // Where a frame keeps each kResult and kGiven buffer, or -1.
  int num_slots_ = 0;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Numbers> latest_;
};

}  // namespace

std::unique_ptr<Executor> NewCpuExecutor(Schedule schedule, std::vector<MachineCode> code,
                                         CpuRuntime& runtime) {
  return std::make_unique<CpuExecutor>(std::move(schedule), std::move(code), runtime);
}

}  // namespace graphwright::jit
