#include "backend/cuda/cuda_device.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "backend/cuda/cuda_builder.h"
#include "backend/cuda/executor.h"
#include "backend/kernel/shared_code.h"
#include "backend/plan/movement.h"
#include "backend/threads/thread_pool.h"
#include "support/status.h"

namespace graphwright::jit::cuda {
namespace {

class CudaDevice : public Device {
 public:
  CudaDevice(std::unique_ptr<Gpu> gpu, Precision precision, int threads)
      : options_{gpu->multiprocessors(), precision},
        threads_(threads),
        workspaces_(std::move(gpu)) {}

  bool HasKernel(const Node& node) const override { return KernelTable().Find(node) != nullptr; }
  bool HasKernelForOp(std::string_view op) const override { return KernelTable().Has(op); }
  ExpandFn LoweringOf(const Node&) const override { return nullptr; }

  // A value that all its readers round to float16 loses nothing by being stored so.
  DType StorageFor(Value value, std::span<const Node* const> readers) const override {
    const auto rounds = [&](const Node* reader) { return MultipliesOnTensorCores(*reader, value); };
    // The pieces of a concatenation lie within it, and may have other readers.
    const bool as_halves = options_.precision == Precision::kF16 && !AssemblyOf(*value.node) &&
                           std::ranges::all_of(readers, rounds);
    return as_halves ? DType::kF16 : value.dtype();
  }

  std::unique_ptr<ScheduleBuilder> NewScheduleBuilder() override {
    weights_.Trim();
    return std::make_unique<CudaBuilder>(options_, weights_);
  }

  absl::StatusOr<std::unique_ptr<Executor>> Load(Schedule schedule) override {
    ThreadPool threads(threads_);
    ASSIGN_OR_RETURN(std::vector<std::shared_ptr<const LoadedKernel>> kernels,
                     kernels_.For(std::exchange(schedule.kernels, {}),
                                  std::bind_front(&ThreadPool::ForEach, &threads),
                                  std::bind_front(&Gpu::Load, &workspaces_.gpu())));
    return NewCudaExecutor(std::move(schedule), std::move(kernels), workspaces_);
  }

  absl::Status AwaitFeeds() override { return workspaces_.gpu().AwaitDefaultStream(); }
  absl::StatusOr<Tensor> Move(const Tensor& tensor, Residence to) override {
    if (tensor.is_on_device() == (to == Residence::kDevice)) return tensor;
    return tensor.is_on_device() ? workspaces_.ToHost(tensor) : workspaces_.ToDevice(tensor);
  }

 private:
  const CudaOptions options_;
  const int threads_;
  Workspaces workspaces_;
  DeviceWeights weights_{workspaces_};
  SharedCode<LoadedKernel> kernels_;
};

}  // namespace

std::unique_ptr<Device> NewCudaDevice(std::unique_ptr<Gpu> gpu, Precision precision, int threads) {
  return std::make_unique<CudaDevice>(std::move(gpu), precision, threads);
}

}  // namespace graphwright::jit::cuda
