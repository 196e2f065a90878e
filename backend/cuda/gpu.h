// What the CUDA device needs of a GPU. NVIDIA's driver provides it, and so does the simulator.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "backend/kernel/program.h"

namespace graphwright::jit::cuda {

using DeviceAddress = uint64_t;

// Every allocation, and every buffer within one, begins at a multiple of this.
inline constexpr int64_t kDeviceAlignment = 256;

struct DeviceBytes {
  DeviceAddress address = 0;
  int64_t size = 0;
};

// A program that a GPU has loaded.
class LoadedKernel {
 public:
  virtual ~LoadedKernel() = default;
};

struct KernelCall {
  // What a pointer argument may touch. Only the simulator checks it.
  struct Bounds {
    DeviceBytes buffer;
    bool is_new = false;  // Whether what the memory holds is left over from another buffer.
  };

  const LoadedKernel* kernel = nullptr;
  int64_t tasks = 0;
  std::vector<uint64_t> arguments;  // The pointers, the address for a report, and the sizes.
  std::vector<Bounds> bounds;
  std::string_view node;  // For errors.
};

// Kernel calls that can be started again and again with one command.
class KernelGraph {
 public:
  virtual ~KernelGraph() = default;
};

// A queue of work, which is done in order and perhaps only by the next Wait. One thread uses it at
// a time. Destroying it abandons the downloads that are pending.
class Stream {
 public:
  virtual ~Stream() = default;

  // `from` may change as soon as this returns.
  virtual absl::Status Upload(DeviceBytes to, const void* from) = 0;
  virtual absl::Status Download(void* to, DeviceBytes from) = 0;
  virtual absl::Status Copy(DeviceBytes to, DeviceAddress from) = 0;
  virtual absl::Status Zero(DeviceBytes memory) = 0;
  virtual absl::Status Launch(const KernelCall& call) = 0;
  virtual absl::Status Launch(const KernelGraph& graph) = 0;
  virtual absl::Status Wait() = 0;
  // Waits for the work that `enqueue` adds, and gives the seconds that the GPU took for it.
  virtual absl::StatusOr<double> Time(absl::FunctionRef<absl::Status()> enqueue) = 0;
};

// Thread-safe. What it returns keeps alive all that it needs.
class Gpu {
 public:
  virtual ~Gpu() = default;

  virtual int ordinal() const = 0;
  virtual int multiprocessors() const = 0;

  // Fails with ResourceExhausted if the GPU is full. The memory is freed when it is dropped.
  virtual absl::StatusOr<std::shared_ptr<const DeviceBytes>> Allocate(int64_t bytes) = 0;
  virtual absl::StatusOr<std::shared_ptr<const LoadedKernel>> Load(const Program& program) = 0;
  virtual absl::StatusOr<std::unique_ptr<Stream>> NewStream() = 0;
  // The kernels must outlive the graph.
  virtual absl::StatusOr<std::unique_ptr<KernelGraph>> NewGraph(
      std::span<const KernelCall> calls) = 0;
  // Waits for what other libraries have put on the GPU's default stream, such as writing a feed.
  virtual absl::Status AwaitDefaultStream() = 0;
};

}  // namespace graphwright::jit::cuda
