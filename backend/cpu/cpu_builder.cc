#include "backend/cpu/cpu_builder.h"

#include <algorithm>
#include <utility>

#include "backend/cpu/kernels/chain.h"
#include "backend/cpu/kernels/map.h"

namespace graphwright::jit {

const EmitterTable<KernelEmitter>& KernelTable() {
  static const auto* const table = new EmitterTable<KernelEmitter>(
      {ContractionEmitters(), ReductionEmitters(), SamplingEmitters(), AttentionEmitters()});
  return *table;
}

void CpuBuilder::AddLaunch(Kernel kernel, std::vector<Address> arguments) {
  AddProgram(kernel.code, {.arguments = std::move(arguments),
                           .tasks = kernel.tasks,
                           .scratch_bytes = kernel.scratch_floats * kFloatBytes,
                           .cycles = kernel.cycles});
  previous_ = std::exchange(last_, std::move(kernel));
}

void CpuBuilder::EmitKernel(const Node& node, Output output, std::vector<Address> arguments) {
  (*KernelTable().Find(node))({node, *this, std::move(output), std::move(arguments)});
}

void CpuBuilder::EmitMap(Output output, std::vector<Address> arguments) {
  AddLaunch(GenerateMap(unit(), std::move(output)), std::move(arguments));
}

void CpuBuilder::EmitCopy(const BufferView& to, const BufferView& from) {
  AddLaunch(GenerateCopy(unit(), to.layout, from.layout), {to.address, from.address});
}

// A constant per channel would confine the loop to one pixel at a time, and an RGB pixel fills
// little of a vector. Repeated along a line of the image, it lets the loop run across the line.
BufferView CpuBuilder::MapOperand(Value operand, const Layout& result) {
  constexpr int64_t kLongestLine = 8192;
  if (result.is_open()) return ViewOf(operand);
  const int64_t channels = result.columns().size, pixels = result.rows().columns().size;
  const Tensor* constant = operand.constant();
  if (!constant || channels >= unit().lanes || pixels <= 1 || pixels > kLongestLine ||
      constant->num_elements() != channels || constant->size(-1) != channels) {
    return ViewOf(operand);
  }
  std::vector<double> line(pixels * channels);
  for (size_t i = 0; i < line.size(); ++i) line[i] = constant->DoubleAt(i % channels);
  const Ints sizes = {pixels, channels};
  return {AddWeights(Tensor::FromDoubles(constant->dtype(), sizes, line)), Layout::Dense(sizes)};
}

// Chains two kernels (kernels/chain.h), if each is a single launch and that pays.
void CpuBuilder::MergeLastSteps(const Node& reader) {
  if (!reader.IsOneOf({"DepthwiseConv2dNative", "MaxPool", "AvgPool", "Conv2D", "MatMul"})) return;
  const Address image = ViewOf(reader.input(0)).address;
  std::vector<Step>& steps = schedule().steps;
  Step &first = steps.end()[-2], &second = steps.back();
  if (first.launches.size() != 1 || second.launches.size() != 1 || DTypeOf(image) != DType::kF32) {
    return;
  }
  const std::vector<Address>& producer_arguments = first.launches[0].arguments;
  std::vector<Address> arguments = second.launches[0].arguments;
  const auto place = std::ranges::find(arguments, image);
  if (place == arguments.end() || producer_arguments[0] != image) return;
  std::optional<Kernel> chain =
      Chain(unit(), previous_, last_,
            {static_cast<int>(producer_arguments.size()), static_cast<int>(arguments.size()),
             static_cast<int>(place - arguments.begin())});
  if (!chain) return;

  arguments.erase(place);
  arguments.insert(arguments.end(), producer_arguments.begin() + 1, producer_arguments.end());
  KernelProfile both = second.description;
  both.ops.insert(both.ops.begin(), first.description.ops.begin(), first.description.ops.end());
  const Extent flops = first.flops + second.flops;
  schedule().kernels.resize(first.launches[0].kernel);
  steps.resize(steps.size() - 2);
  BeginStep(std::move(both));
  step().flops = flops;
  AddLaunch(*std::move(chain), std::move(arguments));
}

absl::StatusOr<Schedule> CpuBuilder::Finish(std::vector<TensorRef> inputs,
                                            std::vector<TensorRef> outputs) {
  weights_.Fill();
  return ScheduleBuilder::Finish(std::move(inputs), std::move(outputs));
}

}  // namespace graphwright::jit
