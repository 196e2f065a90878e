#include "backend/cuda/simulator/simulated_gpu.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <map>
#include <mutex>
#include <new>

#include "backend/cuda/simulator/block.h"
#include "backend/kernel/layout.h"
#include "backend/threads/thread_pool.h"
#include "ir/tensor.h"
#include "support/deadline.h"
#include "support/status.h"

namespace graphwright::jit::cuda {
namespace {

// The memory and the cores. A device address is the host's address of the bytes.
class Machine : public std::enable_shared_from_this<Machine> {
 public:
  explicit Machine(int threads) : threads_(threads) {}

  // The second half of an allocation tells which bytes of the first have been written.
  absl::StatusOr<std::shared_ptr<const DeviceBytes>> Allocate(int64_t bytes) {
    ASSIGN_OR_RETURN(TensorBuffer memory, TensorBuffer::Allocate(DType::kU8, {2, bytes}));
    std::memset(static_cast<char*>(memory.data()) + bytes, 0, bytes);
    const auto address = reinterpret_cast<DeviceAddress>(memory.data());
    const std::lock_guard lock(mutex_);
    allocations_[address] = std::move(memory).Finish();
    const auto release = [self = shared_from_this()](const DeviceBytes* freed) {
      const std::lock_guard lock(self->mutex_);
      self->allocations_.erase(freed->address);
      delete freed;
    };
    return std::shared_ptr<const DeviceBytes>(new DeviceBytes{address, bytes}, release);
  }

  absl::StatusOr<Region> Find(DeviceBytes wanted) {
    const std::lock_guard lock(mutex_);
    if (const auto after = allocations_.upper_bound(wanted.address);
        after != allocations_.begin()) {
      const auto& [start, memory] = *std::prev(after);
      char* const bytes = reinterpret_cast<char*>(wanted.address);
      if (wanted.address + wanted.size <= start + memory.size(1)) {
        return Region{bytes, bytes + memory.size(1), wanted.size};
      }
    }
    return Internal("the simulated GPU has not allocated these ", wanted.size, " bytes");
  }

  absl::Status Run(const KernelCall& call) {
    std::vector<Region> arguments;
    for (const auto& [buffer, is_new] : call.bounds) {
      ASSIGN_OR_RETURN(Region region, Find(buffer));
      if (is_new) std::memset(region.is_written, 0, region.size);
      region.pointer = static_cast<int64_t>(call.arguments[arguments.size()] - buffer.address);
      arguments.push_back(region);
    }
    const int warps = static_cast<const DecodedKernel&>(*call.kernel).warps_per_block;
    const Deadline* const deadline = Deadline::OfThisThread();
    std::vector<absl::Status> by_thread(threads_.size());
    threads_.Run(CeilDiv(call.tasks, warps), [&](int thread, int64_t first, int64_t end) {
      absl::Status& status = by_thread[thread];
      status.Update(Deadline::Check(deadline));
      try {
        if (status.ok()) status = RunBlocks(call, arguments, first, end);
      } catch (const std::bad_alloc&) {  // No exception may leave a worker thread.
        status = absl::ResourceExhaustedError("out of memory for simulating");
      }
    });
    for (const absl::Status& status : by_thread) {
      RETURN_IF_ERROR(InContext(status, "node '", call.node, "' on the simulated GPU"));
    }
    return absl::OkStatus();
  }

 private:
  ThreadPool threads_;
  std::mutex mutex_;
  std::map<DeviceAddress, Tensor> allocations_;
};

struct SimulatedGraph : KernelGraph {
  std::vector<KernelCall> calls;
};

// It does its work at once.
class SimulatedStream : public Stream {
 public:
  explicit SimulatedStream(std::shared_ptr<Machine> machine) : machine_(std::move(machine)) {}

  absl::Status Upload(DeviceBytes to, const void* from) override {
    ASSIGN_OR_RETURN(const Region region, machine_->Find(to));
    std::copy_n(static_cast<const char*>(from), to.size, region.bytes);
    std::fill_n(region.is_written, to.size, 1);
    return absl::OkStatus();
  }

  absl::Status Download(void* to, DeviceBytes from) override {
    ASSIGN_OR_RETURN(const Region region, machine_->Find(from));
    if (std::memchr(region.is_written, 0, from.size) != nullptr) {
      return Internal("a copy from the simulated GPU is of unwritten memory");
    }
    std::copy_n(region.bytes, from.size, static_cast<char*>(to));
    return absl::OkStatus();
  }

  absl::Status Copy(DeviceBytes to, DeviceAddress from) override {
    std::vector<char> bytes(to.size);
    RETURN_IF_ERROR(Download(bytes.data(), {from, to.size}));
    return Upload(to, bytes.data());
  }

  absl::Status Zero(DeviceBytes memory) override {
    return Upload(memory, std::vector<char>(memory.size).data());
  }

  absl::Status Launch(const KernelCall& call) override { return machine_->Run(call); }

  absl::Status Launch(const KernelGraph& graph) override {
    for (const KernelCall& call : static_cast<const SimulatedGraph&>(graph).calls) {
      RETURN_IF_ERROR(Launch(call));
    }
    return absl::OkStatus();
  }

  absl::Status Wait() override { return absl::OkStatus(); }

  absl::StatusOr<double> Time(absl::FunctionRef<absl::Status()> enqueue) override {
    const auto start = std::chrono::steady_clock::now();
    RETURN_IF_ERROR(enqueue());
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

 private:
  const std::shared_ptr<Machine> machine_;
};

class SimulatedGpu : public Gpu {
 public:
  SimulatedGpu(int threads, int multiprocessors)
      : machine_(std::make_shared<Machine>(threads)), multiprocessors_(multiprocessors) {}

  int ordinal() const override { return 0; }
  int multiprocessors() const override { return multiprocessors_; }

  absl::StatusOr<std::shared_ptr<const DeviceBytes>> Allocate(int64_t bytes) override {
    return machine_->Allocate(bytes);
  }

  absl::StatusOr<std::shared_ptr<const LoadedKernel>> Load(const Program& program) override {
    return DecodedKernel::Decode(program);
  }

  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    return std::make_unique<SimulatedStream>(machine_);
  }

  absl::StatusOr<std::unique_ptr<KernelGraph>> NewGraph(
      std::span<const KernelCall> calls) override {
    auto graph = std::make_unique<SimulatedGraph>();
    graph->calls.assign(calls.begin(), calls.end());
    return graph;
  }

  absl::Status AwaitDefaultStream() override { return absl::OkStatus(); }

 private:
  const std::shared_ptr<Machine> machine_;
  const int multiprocessors_;
};

}  // namespace

std::unique_ptr<Gpu> NewSimulatedGpu(int threads, int multiprocessors) {
  return std::make_unique<SimulatedGpu>(threads, multiprocessors);
}

}  // namespace graphwright::jit::cuda
