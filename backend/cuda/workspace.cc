#include "backend/cuda/workspace.h"

#include <algorithm>
#include <utility>

#include "support/status.h"

namespace graphwright::jit::cuda {

DeviceBytes BytesOnDevice(const Tensor& tensor) {
  return {reinterpret_cast<DeviceAddress>(tensor.data()),
          tensor.num_elements() * ByteWidth(tensor.dtype())};
}

absl::StatusOr<Workspace> Workspaces::Borrow() {
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    Workspace workspace = std::move(idle_.back());
    idle_.pop_back();
    return workspace;
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Stream> stream, gpu_->NewStream());
  return Workspace{std::move(stream)};
}

void Workspaces::GiveBack(Workspace workspace) {
  constexpr size_t kMostIdle = 4;  // The rest of a burst's memory goes back to the GPU.
  const std::lock_guard lock(mutex_);
  if (idle_.size() < kMostIdle) idle_.push_back(std::move(workspace));
}

absl::Status Workspaces::EnsureArena(Workspace& workspace, int64_t bytes) {
  if (workspace.arena && workspace.arena->size >= bytes) return absl::OkStatus();
  // An arena that has been outgrown once, as by a decoder's cache, soon would be again.
  const bool has_grown = std::exchange(workspace.arena, nullptr) != nullptr;
  absl::StatusOr<std::shared_ptr<const DeviceBytes>> arena =
      Allocate(has_grown ? bytes + bytes / 4 : bytes);
  if (has_grown && absl::IsResourceExhausted(arena.status())) arena = Allocate(bytes);
  ASSIGN_OR_RETURN(workspace.arena, std::move(arena));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const DeviceBytes>> Workspaces::Allocate(int64_t bytes) {
  bytes = std::max<int64_t>(bytes, 1);  // The driver refuses to allocate nothing.
  auto memory = gpu_->Allocate(bytes);
  if (!absl::IsResourceExhausted(memory.status())) return memory;
  const std::lock_guard lock(mutex_);
  for (Workspace& workspace : idle_) workspace.arena.reset();
  return gpu_->Allocate(bytes);
}

absl::StatusOr<Tensor> Workspaces::NewTensor(DType dtype, Ints sizes) {
  ASSIGN_OR_RETURN(const int64_t count, CountElements(sizes));
  ASSIGN_OR_RETURN(const std::shared_ptr<const DeviceBytes> memory,
                   Allocate(count * ByteWidth(dtype)));
  return Tensor::AdoptOnDevice(dtype, std::move(sizes),
                               reinterpret_cast<const void*>(memory->address), gpu_->ordinal(),
                               memory);
}

absl::StatusOr<Tensor> Workspaces::ToDevice(const Tensor& tensor) {
  if (ByteWidth(tensor.dtype()) == 0)
    return Invalid("a GPU cannot hold a tensor of ", tensor.dtype());
  ASSIGN_OR_RETURN(const Tensor dense, tensor.Dense());
  ASSIGN_OR_RETURN(Tensor copy, NewTensor(dense.dtype(), dense.sizes()));
  ASSIGN_OR_RETURN(Workspace workspace, Borrow());
  RETURN_IF_ERROR(workspace.stream->Upload(BytesOnDevice(copy), dense.data()));
  RETURN_IF_ERROR(workspace.stream->Wait());
  GiveBack(std::move(workspace));
  return copy;
}

absl::StatusOr<Tensor> Workspaces::ToHost(const Tensor& tensor) {
  ASSIGN_OR_RETURN(TensorBuffer copy, TensorBuffer::Allocate(tensor.dtype(), tensor.sizes()));
  ASSIGN_OR_RETURN(Workspace workspace, Borrow());
  RETURN_IF_ERROR(workspace.stream->Download(copy.data(), BytesOnDevice(tensor)));
  RETURN_IF_ERROR(workspace.stream->Wait());
  GiveBack(std::move(workspace));
  return std::move(copy).Finish();
}

}  // namespace graphwright::jit::cuda
