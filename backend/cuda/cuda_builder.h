// The GPU's half of planning: it chooses and generates the kernel for each group.
#pragma once

#include <vector>

#include "backend/cuda/kernels/kernel.h"
#include "backend/cuda/weights.h"
#include "backend/kernel/emitters.h"
#include "backend/plan/kernel_site.h"

namespace graphwright::jit::cuda {

struct CudaOptions {
  int multiprocessors = 0;
  Precision precision = Precision::kF32;
};

class CudaBuilder : public ScheduleBuilder {
 public:
  CudaBuilder(CudaOptions options, DeviceWeights& weights) : options_(options), weights_(weights) {}

  const CudaOptions& options() const { return options_; }
  DeviceWeights& weights() { return weights_; }
  void AddLaunch(Kernel kernel, std::vector<Address> arguments);

  void EmitKernel(const Node& node, Output output, std::vector<Address> arguments) override;
  void EmitMap(Output output, std::vector<Address> arguments) override;
  void EmitCopy(const BufferView& to, const BufferView& from) override;
  Address AddWeights(const Tensor& tensor) override { return AddConstant(weights_.Plain(tensor)); }

 private:
  CudaOptions options_;
  DeviceWeights& weights_;
};

using Site = SiteFor<CudaBuilder>;

// Numbers the arguments of one launch, and describes each to the generator.
class Launcher {
 public:
  // `arguments` are those of `output`.
  Launcher(CudaBuilder& builder, const Output& output, const std::vector<Address>& arguments);
  explicit Launcher(const Site& site)
      : Launcher(site.builder, site.output, site.output_arguments) {}

  const Epilogue& epilogue() const { return epilogue_; }
  Array Add(const BufferView& view);
  void Finish(Kernel kernel, Extent flops = 0);

 private:
  std::vector<Array> AddAll(const Output& output, const std::vector<Address>& arguments);

  CudaBuilder& builder_;
  std::vector<Address> arguments_;
  Epilogue epilogue_;
};

using KernelEmitter = void (*)(const Site& site);
using KernelRow = EmitterRow<KernelEmitter>;
std::vector<KernelRow> ContractionEmitters();
std::vector<KernelRow> ReductionEmitters();
std::vector<KernelRow> SamplingEmitters();
const EmitterTable<KernelEmitter>& KernelTable();  // Of all three.

// Whether the node runs on the tensor cores and reads `value` as a factor alone.
bool MultipliesOnTensorCores(const Node& node, Value value);

}  // namespace graphwright::jit::cuda
