// The CPU's half of planning: it chooses and generates the kernel for each group.
#pragma once

#include <vector>

#include "backend/cpu/kernels/kernel.h"
#include "backend/cpu/weight_cache.h"
#include "backend/kernel/emitters.h"
#include "backend/plan/kernel_site.h"

namespace graphwright::jit {

struct CpuOptions {
  VectorUnit unit;
  bool exact = false;
};

class CpuBuilder : public ScheduleBuilder {
 public:
  CpuBuilder(CpuOptions options, WeightCache& weights) : options_(options), weights_(weights) {}

  const CpuOptions& options() const { return options_; }
  VectorUnit unit() const { return options_.unit; }
  WeightCache& weights() { return weights_; }
  void AddLaunch(Kernel kernel, std::vector<Address> arguments);

  void EmitKernel(const Node& node, Output output, std::vector<Address> arguments) override;
  void EmitMap(Output output, std::vector<Address> arguments) override;
  void EmitCopy(const BufferView& to, const BufferView& from) override;
  BufferView MapOperand(Value operand, const Layout& result) override;
  void MergeLastSteps(const Node& reader) override;
  Address AddWeights(const Tensor& tensor) override { return AddConstant(weights_.Plain(tensor)); }
  absl::StatusOr<Schedule> Finish(std::vector<TensorRef> inputs,
                                  std::vector<TensorRef> outputs) override;

 private:
  CpuOptions options_;
  WeightCache& weights_;
  Kernel previous_, last_;  // Of the two latest launches.
};

using KernelSite = SiteFor<CpuBuilder>;
using KernelEmitter = void (*)(const KernelSite& site);
using KernelRow = EmitterRow<KernelEmitter>;
std::vector<KernelRow> ContractionEmitters();
std::vector<KernelRow> ReductionEmitters();
std::vector<KernelRow> SamplingEmitters();
std::vector<KernelRow> AttentionEmitters();
const EmitterTable<KernelEmitter>& KernelTable();  // Of all four.

ExpandFn CpuLoweringOf(const Node& node);

}  // namespace graphwright::jit
