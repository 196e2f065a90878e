#include "backend/cuda/executor.h"

#include <algorithm>
#include <chrono>
#include <list>
#include <mutex>

#include "backend/cuda/binding.h"
#include "ops/evaluate.h"
#include "ops/kit/indices.h"
#include "support/deadline.h"
#include "support/status.h"

namespace graphwright::jit::cuda {
namespace {

using enum Buffer::Kind;

// One run of a schedule.
class Call {
 public:
  Call(const Schedule& schedule, Binding& binding, Workspaces& workspaces, Workspace workspace,
       Profile* profile)
      : schedule_(schedule),
        binding_(binding),
        workspaces_(workspaces),
        profile_(profile),
        tensors_(schedule.buffers.size()),
        reports_(binding.checked_steps.size()),
        workspace_(std::move(workspace)) {}

  absl::StatusOr<Tensors> Run(std::span<const Stretch> stretches, std::span<const Tensor> inputs,
                              HostFunction host, Residence residence) {
    RETURN_IF_ERROR(Give(schedule_.inputs, inputs));
    if (!reports_.empty()) RETURN_IF_ERROR(stream().Zero(binding_.reports));
    for (const Stretch& stretch : stretches) {
      RETURN_IF_ERROR(Deadline::Check());
      const Step& first = schedule_.steps[stretch.first];
      RETURN_IF_ERROR(first.host_call ? RunOnHost(first, host) : RunOnDevice(stretch));
      for (int step = stretch.first; step < stretch.end; ++step) {
        for (int buffer : schedule_.steps[step].release) {
          // A copy from it may still be under way.
          if (tensors_[buffer].is_on_device()) continue;
          tensors_[buffer] = Tensor();
        }
      }
    }
    ASSIGN_OR_RETURN(Tensors outputs, Take(schedule_.outputs, residence, "(outputs)"));
    RETURN_IF_ERROR(Synchronize());
    ++binding_.num_runs;
    return outputs;
  }

  Workspace Finish() && { return std::move(workspace_); }

 private:
  Stream& stream() { return *workspace_.stream; }

  absl::Status Give(std::span<const TensorRef> places, std::span<const Tensor> tensors) {
    for (size_t i = 0; i < places.size(); ++i) {
      RETURN_IF_ERROR(places[i].Check(tensors[i], binding_.sizes));
      tensors_[places[i].buffer] = tensors[i];
    }
    return absl::OkStatus();
  }

  // With a profile, each piece of work is waited for and timed.
  absl::Status Enqueue(const KernelProfile& description, absl::FunctionRef<absl::Status()> work) {
    if (profile_ == nullptr) return work();
    ASSIGN_OR_RETURN(profile_->emplace_back(description).seconds, stream().Time(work));
    return absl::OkStatus();
  }

  absl::Status Transfer(std::string_view node, const char* direction,
                        absl::FunctionRef<absl::Status()> work) {
    if (profile_ == nullptr) return work();
    return Enqueue({.node = std::string(node), .ops = {direction}, .method = kTransfer}, work);
  }

  absl::Status Write(DeviceBytes to, const Tensor& tensor, std::string_view node) {
    if (tensor.is_on_device()) {
      const DeviceAddress from = BytesOnDevice(tensor).address;
      return Transfer(node, "WithinDevice", [&] { return stream().Copy(to, from); });
    }
    ASSIGN_OR_RETURN(const Tensor dense, tensor.Dense());
    return Transfer(node, "ToDevice", [&] { return stream().Upload(to, dense.data()); });
  }

  absl::Status RunOnDevice(Stretch stretch) {
    for (int i = stretch.first; i < stretch.end; ++i) {
      const Step& step = schedule_.steps[i];
      has_unread_reports_ |= step.index_check.has_value();
      for (int buffer : step.acquire) {
        if (schedule_.buffers[buffer].kind != kGiven) continue;
        RETURN_IF_ERROR(Write(binding_.buffers[buffer], tensors_[buffer], step.description.node));
      }
    }
    // A graph takes longer to make than to run, so sizes that come only once get none.
    if (binding_.num_runs > 0 && profile_ == nullptr) {
      std::unique_ptr<KernelGraph>& graph = binding_.graphs[stretch.first];
      if (graph == nullptr) {
        ASSIGN_OR_RETURN(graph, workspaces_.gpu().NewGraph(binding_.CallsOf(stretch)));
      }
      return stream().Launch(*graph);
    }
    for (int i = stretch.first; i < stretch.end; ++i) {
      RETURN_IF_ERROR(Enqueue(schedule_.steps[i].description, [&] {
        for (const KernelCall& call : binding_.CallsOf({i, i + 1})) {
          RETURN_IF_ERROR(stream().Launch(call));
        }
        return absl::OkStatus();
      }));
      if (profile_) profile_->back().flops = schedule_.steps[i].flops.At(binding_.sizes);
    }
    return absl::OkStatus();
  }

  absl::Status RunOnHost(const Step& step, HostFunction host) {
    using Clock = std::chrono::steady_clock;
    const HostCall& call = *step.host_call;
    ASSIGN_OR_RETURN(const Tensors inputs,
                     Take(call.inputs, Residence::kHost, step.description.node));
    // The node may have effects, which must not follow a bad index.
    if (is_downloading_ || has_unread_reports_) RETURN_IF_ERROR(Synchronize());
    const Clock::time_point start = Clock::now();
    const FlushSubnormals flush;
    ASSIGN_OR_RETURN(const Tensors results, host(call.node, inputs));
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    if (profile_) profile_->emplace_back(step.description).seconds = elapsed.count();
    return InContext(Give(call.results, results), step.description.ops[0]);
  }

  // The elements are there only after Synchronize.
  absl::StatusOr<Tensors> Take(std::span<const TensorRef> places, Residence residence,
                               std::string_view node) {
    Tensors tensors;
    for (const TensorRef& place : places) {
      ASSIGN_OR_RETURN(const Tensor tensor, residence == Residence::kHost
                                                ? OnHost(place.buffer, node)
                                                : OnDevice(place.buffer, node));
      tensors.push_back(place.Shaped(tensor, binding_.sizes));
    }
    return tensors;
  }

  // The buffer's tensor, which for a result is its part of the arena until the host has a copy.
  Tensor Contents(int index) const {
    const Buffer& buffer = schedule_.buffers[index];
    if (tensors_[index] || buffer.kind == kConstant) {
      return tensors_[index] ? tensors_[index] : buffer.constant;
    }
    return Tensor::AdoptOnDevice(buffer.dtype, {buffer.elements.At(binding_.sizes)},
                                 reinterpret_cast<const void*>(binding_.buffers[index].address),
                                 workspaces_.gpu().ordinal(), nullptr);
  }

  absl::StatusOr<Tensor> OnHost(int buffer, std::string_view node) {
    Tensor tensor = Contents(buffer);
    if (!tensor.is_on_device()) return tensor;
    ASSIGN_OR_RETURN(TensorBuffer copy, TensorBuffer::Allocate(tensor.dtype(), tensor.sizes()));
    void* const elements = copy.data();
    tensors_[buffer] = std::move(copy).Finish();
    is_downloading_ = true;
    RETURN_IF_ERROR(Transfer(node, "ToHost",
                             [&] { return stream().Download(elements, BytesOnDevice(tensor)); }));
    return tensors_[buffer];
  }

  // The caller gets memory of its own. Strings and handles exist only on the host.
  absl::StatusOr<Tensor> OnDevice(int buffer, std::string_view node) {
    Tensor tensor = Contents(buffer);
    if (ByteWidth(tensor.dtype()) == 0) return tensor;
    ASSIGN_OR_RETURN(Tensor copy, workspaces_.NewTensor(tensor.dtype(), tensor.sizes()));
    RETURN_IF_ERROR(Write(BytesOnDevice(copy), tensor, node));
    return copy;
  }

  // Waits for the GPU, and fails over the first index that a kernel has found out of range.
  absl::Status Synchronize() {
    if (has_unread_reports_) RETURN_IF_ERROR(stream().Download(reports_.data(), binding_.reports));
    is_downloading_ = has_unread_reports_ = false;
    RETURN_IF_ERROR(stream().Wait());
    for (size_t i = 0; i < reports_.size(); ++i) {
      if (reports_[i] == 0) continue;
      const auto& [node, size] = *schedule_.steps[binding_.checked_steps[i]].index_check;
      return InContext(CheckIndex(reports_[i], size.At(binding_.sizes)), node);
    }
    return absl::OkStatus();
  }

  const Schedule& schedule_;
  Binding& binding_;
  Workspaces& workspaces_;
  Profile* const profile_;
  Tensors tensors_;  // By buffer: what was given, or has been downloaded.
  std::vector<int64_t> reports_;
  bool is_downloading_ = false;
  bool has_unread_reports_ = false;
  Workspace workspace_;  // Last, so that its stream ends before the memory that it works on.
};

class CudaExecutor : public Executor {
 public:
  CudaExecutor(Schedule schedule, std::vector<std::shared_ptr<const LoadedKernel>> kernels,
               Workspaces& workspaces)
      : schedule_(std::move(schedule)),
        stretches_(StretchesOf(schedule_)),
        kernels_(std::move(kernels)),
        workspaces_(workspaces) {}

  absl::StatusOr<Tensors> Run(std::span<const Tensor> inputs, SymbolSizes sizes, HostFunction host,
                              Profile* profile, Residence outputs) const override {
    ASSIGN_OR_RETURN(Workspace workspace, workspaces_.Borrow());
    ASSIGN_OR_RETURN(const std::shared_ptr<Binding> binding, BindingFor(sizes, workspace));
    Call call(schedule_, *binding, workspaces_, std::move(workspace), profile);
    ASSIGN_OR_RETURN(Tensors results, call.Run(stretches_, inputs, host, outputs));
    workspaces_.GiveBack(std::move(call).Finish());
    return results;
  }

 private:
  // An arena serves one call at a time, and so does each of its bindings.
  absl::StatusOr<std::shared_ptr<Binding>> BindingFor(SymbolSizes sizes,
                                                      Workspace& workspace) const {
    constexpr size_t kMostBindings = 64;
    const auto fits = [&](const std::shared_ptr<Binding>& binding) {
      return workspace.arena && std::ranges::equal(binding->sizes, sizes) &&
             binding->arena.lock() == workspace.arena;
    };
    const std::lock_guard lock(mutex_);
    if (const auto found = std::ranges::find_if(bindings_, fits); found != bindings_.end()) {
      bindings_.splice(bindings_.begin(), bindings_, found);
      return bindings_.front();
    }
    ASSIGN_OR_RETURN(std::unique_ptr<Binding> binding,
                     Binding::Create(schedule_, kernels_, sizes, workspaces_, workspace));
    if (bindings_.size() == kMostBindings) bindings_.pop_back();
    return bindings_.emplace_front(std::move(binding));
  }

  const Schedule schedule_;
  const std::vector<Stretch> stretches_;
  const std::vector<std::shared_ptr<const LoadedKernel>> kernels_;
  Workspaces& workspaces_;
  mutable std::mutex mutex_;
  mutable std::list<std::shared_ptr<Binding>> bindings_;  // The most recently used first.
};

}  // namespace

std::unique_ptr<Executor> NewCudaExecutor(Schedule schedule,
                                          std::vector<std::shared_ptr<const LoadedKernel>> kernels,
                                          Workspaces& workspaces) {
  return std::make_unique<CudaExecutor>(std::move(schedule), std::move(kernels), workspaces);
}

}  // namespace graphwright::jit::cuda
