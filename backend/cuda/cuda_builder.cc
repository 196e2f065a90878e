#include "backend/cuda/cuda_builder.h"

#include <algorithm>
#include <utility>

#include "backend/cuda/kernels/map.h"

namespace graphwright::jit::cuda {

const EmitterTable<KernelEmitter>& KernelTable() {
  static const auto* const table = new EmitterTable<KernelEmitter>(
      {ContractionEmitters(), ReductionEmitters(), SamplingEmitters()});
  return *table;
}

void CudaBuilder::AddLaunch(Kernel kernel, std::vector<Address> arguments) {
  AddProgram(std::move(kernel.code), {.arguments = std::move(arguments), .tasks = kernel.tasks});
}

void CudaBuilder::EmitKernel(const Node& node, Output output, std::vector<Address> arguments) {
  (*KernelTable().Find(node))({node, *this, std::move(output), std::move(arguments)});
}

void CudaBuilder::EmitMap(Output output, std::vector<Address> arguments) {
  Launcher launcher(*this, output, arguments);
  launcher.Finish(GenerateMap(launcher.epilogue()));
}

void CudaBuilder::EmitCopy(const BufferView& to, const BufferView& from) {
  Launcher launcher(*this, {to.layout}, {to.address});
  launcher.Finish(GenerateCopy(launcher.epilogue().result(), launcher.Add(from)));
}

Launcher::Launcher(CudaBuilder& builder, const Output& output,
                   const std::vector<Address>& arguments)
    : builder_(builder), epilogue_(output.formula, AddAll(output, arguments)) {}

std::vector<Array> Launcher::AddAll(const Output& output, const std::vector<Address>& arguments) {
  std::vector<Array> arrays = {Add({arguments[0], output.layout})};
  for (const Layout& operand : output.formula.operands) {
    arrays.push_back(Add({arguments[arrays.size()], operand}));
  }
  return arrays;
}

Array Launcher::Add(const BufferView& view) {
  constexpr int kLongestAccess = 16;  // Bytes.
  const int longest = kLongestAccess / std::max(ByteWidth(builder_.DTypeOf(view.address)), 1);
  arguments_.push_back(view.address);
  return {static_cast<int>(arguments_.size()) - 1, view.layout,
          std::min(RunLengthIn(view.address.offset), longest)};
}

void Launcher::Finish(Kernel kernel, Extent flops) {
  builder_.AddLaunch(std::move(kernel), std::move(arguments_));
  builder_.step().flops += flops;
}

}  // namespace graphwright::jit::cuda
