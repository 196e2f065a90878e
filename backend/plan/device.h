// The seam between planning, which is the same for all hardware, and the code for one kind of it.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "backend/plan/schedule_builder.h"
#include "ir/node.h"

namespace graphwright::jit {

// Runs the node of a HostCall on these inputs.
using HostFunction = absl::FunctionRef<absl::StatusOr<Tensors>(int node, const Tensors& inputs)>;

// A schedule that a device has loaded. Any number of threads may run it at once.
class Executor {
 public:
  virtual ~Executor() = default;

  // Appends to `profile` unless it is null. Outputs may be splats.
  virtual absl::StatusOr<Tensors> Run(std::span<const Tensor> inputs, SymbolSizes sizes,
                                      HostFunction host, Profile* profile,
                                      Residence outputs) const = 0;
};

// Every device generates the elementwise ops (kernel/emitters.h) and the data movement ops
// (movement.h). Which other ops it has kernels for is up to it. One thread uses it at a time.
class Device {
 public:
  virtual ~Device() = default;

  // Restates a session's graph once, before any plan, such as to put weights in the form that
  // kernels read and to free the originals.
  virtual absl::Status Prepare(std::span<Graph> /*graphs*/) { return absl::OkStatus(); }

  // Whether the device has a kernel for this very node, and for any form of an op.
  virtual bool HasKernel(const Node& node) const = 0;
  virtual bool HasKernelForOp(std::string_view op) const = 0;
  // A form of the node that suits the device's kernels better, or null. See lowering.h.
  virtual ExpandFn LoweringOf(const Node& node) const = 0;
  // The dtype in which to store a value that only kernels read. It may be narrower than its own.
  virtual DType StorageFor(Value value, std::span<const Node* const> readers) const = 0;

  // The device must outlive what these two return.
  virtual std::unique_ptr<ScheduleBuilder> NewScheduleBuilder() = 0;
  virtual absl::StatusOr<std::unique_ptr<Executor>> Load(Schedule schedule) = 0;

  // For a device with memory of its own. Unlike the others, any thread may call these at any time.
  virtual absl::StatusOr<Tensor> Move(const Tensor& tensor, Residence) { return tensor; }
  // Waits for other libraries to have written the feeds that lie on the device.
  virtual absl::Status AwaitFeeds() { return absl::OkStatus(); }

  // Whether the node runs on the device in any way, and so needs no host call.
  bool Generates(const Node& node) const;
};

}  // namespace graphwright::jit
