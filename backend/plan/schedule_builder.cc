#include "backend/plan/schedule_builder.h"

#include <algorithm>
#include <bit>

#include "support/status.h"

namespace graphwright::jit {
namespace {

using enum Buffer::Kind;

bool IsDense(const Layout& layout) {
  const Layout merged = layout.Merged();
  return merged.rank() <= 1 && merged.has_contiguous_rows();
}

absl::StatusOr<Element> ElementOf(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::kF32: return Element::kF32;
    case DType::kF16: return Element::kF16;
    case DType::kBF16: return Element::kBF16;
    case DType::kI64: return Element::kI64;
    case DType::kI32: return Element::kI32;
    case DType::kI16: return Element::kI16;
    case DType::kI8: return Element::kI8;
    case DType::kU8: case DType::kBool: return Element::kU8;
    default: return Internal("a kernel cannot load or store elements of type ", dtype);
  }
  // clang-format on
}

}  // namespace

BufferView BufferView::Slice(int axis, Extent begin, Extent size, int64_t step) const {
  BufferView slice = *this;
  const Extent stride = layout.axes[axis].stride;
  slice.address.offset += begin * stride;
  slice.layout.axes[axis] = {size, size != 1 ? stride * step : stride};
  return slice;
}

BufferView ScheduleBuilder::ViewOf(Value value) {
  if (const Tensor* constant = value.constant(); constant && !IsBound(value)) {
    Bind(value, {AddWeights(*constant), Layout::Dense(constant->sizes())});
  }
  return views_.at(value);
}

TensorRef ScheduleBuilder::TensorOf(Value value) {
  if (value.constant()) return {AddConstant(*value.constant()).buffer, value.shape()};
  const int buffer = views_.at(value).address.buffer;
  // A reference kernel may return its input, which then has to outlive the arena.
  if (schedule_.buffers[buffer].kind == kArena) schedule_.buffers[buffer].kind = kResult;
  return {buffer, value.shape()};
}

TensorRef ScheduleBuilder::Receive(Value value) {
  const int buffer = AddBuffer({.kind = kGiven, .dtype = value.dtype()});
  const bool has_layout = value.shape().has_rank() && !value.shape().num_elements().is_unknown();
  Bind(value, {{buffer}, has_layout ? Layout::Dense(value.shape()) : Layout()});
  return {buffer, value.shape()};
}

BufferView ScheduleBuilder::NewArray(DType dtype, const std::vector<Extent>& sizes) {
  Ints typical;
  for (Extent size : sizes) typical.push_back(size.typical());
  status_.Update(CountElements(typical).status());
  const Layout layout = Layout::Dense(sizes);
  return {{AddBuffer({.kind = kArena, .dtype = dtype, .elements = layout.size()})}, layout};
}

Address ScheduleBuilder::AddConstant(const absl::StatusOr<Tensor>& tensor) {
  status_.Update(tensor.status());
  const Tensor constant = tensor.value_or(Tensor());
  return {AddBuffer({.kind = kConstant, .dtype = constant.dtype(), .constant = constant})};
}

bool ScheduleBuilder::FillsBuffer(const BufferView& view) const {
  const Buffer& buffer = schedule_.buffers[view.address.buffer];
  return IsDense(view.layout) && view.layout.size() == buffer.elements;
}

void ScheduleBuilder::AddProgram(Code code, Launch launch) {
  // A generator sees 32-bit lanes alone. Only here is it known how each argument stores them.
  const int64_t report = std::ssize(launch.arguments);
  for (Instruction& instruction : code.program) {
    if (instruction.opcode == Opcode::kReport) instruction.i = report;
    if (instruction.opcode == Opcode::kSize) instruction.i += report + 1;
    if (instruction.opcode != Opcode::kArgument) continue;
    const absl::StatusOr<Element> element = ElementOf(DTypeOf(launch.arguments[instruction.i]));
    if (!element.ok()) return Fail(element.status());
    instruction.j = static_cast<int64_t>(*element);
  }
  launch.kernel = static_cast<int>(schedule_.kernels.size());
  schedule_.kernels.push_back(std::move(code.program));
  launch.sizes = std::move(code.sizes);
  step().launches.push_back(std::move(launch));
}

BufferView ScheduleBuilder::Densify(const BufferView& view) {
  return IsDense(view.layout) ? view : Copied(view, DTypeOf(view.address));
}

BufferView ScheduleBuilder::Copied(const BufferView& view, DType dtype) {
  BufferView copy = NewArray(dtype, view.layout.sizes());
  EmitCopy(copy, view);
  return copy;
}

absl::StatusOr<Schedule> ScheduleBuilder::Finish(std::vector<TensorRef> inputs,
                                                 std::vector<TensorRef> outputs) {
  RETURN_IF_ERROR(status_);
  schedule_.inputs = std::move(inputs);
  schedule_.outputs = std::move(outputs);
  DropIdleSteps();
  PlanLifetimes();
  return std::move(schedule_);
}

// A kernel that takes sizes as its arguments does not read the tensor that holds them.
void ScheduleBuilder::DropIdleSteps() {
  std::vector<bool> is_used(schedule_.buffers.size());
  for (const TensorRef& output : schedule_.outputs) is_used[output.buffer] = true;
  for (const Step& step : schedule_.steps) {
    for (const Launch& launch : step.launches) {
      for (const Address& address : launch.arguments) is_used[address.buffer] = true;
    }
    if (!step.host_call) continue;
    for (const TensorRef& input : step.host_call->inputs) is_used[input.buffer] = true;
  }
  std::erase_if(schedule_.steps, [&](const Step& step) {
    const std::optional<HostCall>& call = step.host_call;
    return call ? call->is_optional && !is_used[call->results[0].buffer] : step.launches.empty();
  });
}

bool ScheduleBuilder::MayBuildIn(float number) {
  constexpr size_t kMostNumbers = 64;
  const auto bits = std::bit_cast<uint32_t>(number);
  if (built_in_numbers_.size() < kMostNumbers) built_in_numbers_.insert(bits);
  return built_in_numbers_.contains(bits);
}

// A buffer lives from the first launch that touches it to the last step that uses it.
void ScheduleBuilder::PlanLifetimes() {
  auto& [buffers, kernels, steps, inputs, outputs, lifetimes] = schedule_;
  const int never = static_cast<int>(steps.size());
  lifetimes.assign(buffers.size(), {.first_step = never, .last_step = never});
  for (int now = 0; now < never; ++now) {
    const Step& step = steps[now];
    for (const Launch& launch : step.launches) {
      for (const Address& address : launch.arguments) {
        Lifetime& lifetime = lifetimes[address.buffer];
        lifetime.first_step = std::min(lifetime.first_step, now);
        lifetime.last_step = now;
      }
    }
    for (int buffer : step.may_overwrite) {
      if (buffers[buffer].kind != kArena) continue;
      lifetimes[step.launches.back().arguments[0].buffer].may_replace.push_back(buffer);
    }
    if (!step.host_call) continue;
    for (const TensorRef& input : step.host_call->inputs) lifetimes[input.buffer].last_step = now;
    for (const TensorRef& made : step.host_call->results) lifetimes[made.buffer].last_step = now;
  }
  for (const TensorRef& output : outputs) lifetimes[output.buffer].last_step = never;

  for (int i = 0; i < std::ssize(buffers); ++i) {
    const auto& [first_step, last_step, may_replace] = lifetimes[i];
    if (buffers[i].kind == kArena || buffers[i].kind == kConstant) continue;
    if (first_step != never) steps[first_step].acquire.push_back(i);
    if (last_step != never) steps[last_step].release.push_back(i);
  }
}

int ScheduleBuilder::AddBuffer(Buffer buffer) {
  schedule_.buffers.push_back(std::move(buffer));
  return static_cast<int>(schedule_.buffers.size()) - 1;
}

}  // namespace graphwright::jit
