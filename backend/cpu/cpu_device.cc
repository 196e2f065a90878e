#include "backend/cpu/cpu_device.h"

#include <functional>
#include <utility>

#include "backend/cpu/emit_gemm.h"
#include "backend/cpu/executor.h"
#include "backend/cpu/packed_matmul.h"
#include "support/status.h"

namespace graphwright::jit {
namespace {

class CpuDevice : public Device {
 public:
  CpuDevice(CpuOptions options, Compiler compiler)
      : options_(options),
        runtime_{ThreadPool(options.unit.threads), ArenaPool()},
        compiler_(std::move(compiler)) {}

  absl::Status Prepare(std::span<Graph> graphs) override {
    return PackLargeMatrices(graphs, options_.unit, runtime_.threads);
  }

  bool HasKernel(const Node& node) const override { return KernelTable().Find(node) != nullptr; }
  bool HasKernelForOp(std::string_view op) const override { return KernelTable().Has(op); }
  ExpandFn LoweringOf(const Node& node) const override { return CpuLoweringOf(node); }
  DType StorageFor(Value value, std::span<const Node* const> readers) const override {
    return NarrowestStorage(options_.unit, value, readers);
  }

  std::unique_ptr<ScheduleBuilder> NewScheduleBuilder() override {
    weights_.Trim();
    return std::make_unique<CpuBuilder>(options_, weights_);
  }

  absl::StatusOr<std::unique_ptr<Executor>> Load(Schedule schedule) override {
    const auto parallel_for = std::bind_front(&ThreadPool::ForEach, &runtime_.threads);
    ASSIGN_OR_RETURN(std::vector<MachineCode> code,
                     compiler_.Compile(std::exchange(schedule.kernels, {}), parallel_for));
    return NewCpuExecutor(std::move(schedule), std::move(code), runtime_);
  }

 private:
  const CpuOptions options_;
  CpuRuntime runtime_;
  Compiler compiler_;
  WeightCache weights_{options_.unit, runtime_.threads};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> NewCpuDevice(const BackendOptions& options) {
  ASSIGN_OR_RETURN(const Processor processor, HostProcessor(options.cpu));
  ASSIGN_OR_RETURN(Compiler compiler, Compiler::Create(processor, options.kernel_cache));
  VectorUnit unit = processor.unit;
  unit.threads = options.threads;
  return std::make_unique<CpuDevice>(CpuOptions{unit, options.exact}, std::move(compiler));
}

}  // namespace graphwright::jit
