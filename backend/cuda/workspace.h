#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "backend/cuda/gpu.h"
#include "ir/tensor.h"

namespace graphwright::jit::cuda {

// What one call works with. All plans of a session take turns in its arena.
struct Workspace {
  std::unique_ptr<Stream> stream;
  std::shared_ptr<const DeviceBytes> arena;
};

// Lends each call a workspace of its own, and moves tensors outside of calls. Thread-safe.
class Workspaces {
 public:
  explicit Workspaces(std::unique_ptr<Gpu> gpu) : gpu_(std::move(gpu)) {}

  Gpu& gpu() { return *gpu_; }

  absl::StatusOr<Workspace> Borrow();
  // Its stream must be idle. After an error a workspace is dropped instead.
  void GiveBack(Workspace workspace);
  absl::Status EnsureArena(Workspace& workspace, int64_t bytes);

  // A tensor on the device, whose elements are still to be written.
  absl::StatusOr<Tensor> NewTensor(DType dtype, Ints sizes);
  absl::StatusOr<Tensor> ToDevice(const Tensor& tensor);
  absl::StatusOr<Tensor> ToHost(const Tensor& tensor);

 private:
  absl::StatusOr<std::shared_ptr<const DeviceBytes>> Allocate(int64_t bytes);

  const std::unique_ptr<Gpu> gpu_;
  std::mutex mutex_;
  std::vector<Workspace> idle_;
};

// Where a tensor on the device lies.
DeviceBytes BytesOnDevice(const Tensor& tensor);

}  // namespace graphwright::jit::cuda
