#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "backend/kernel/formula.h"
#include "backend/plan/schedule.h"

namespace graphwright::jit {

// A strided array within a buffer. The view of a graph's value always has contiguous rows.
struct BufferView {
  Address address;
  Layout layout;

  bool operator==(const BufferView&) const = default;
  // The elements begin, begin + step, ... of one axis.
  BufferView Slice(int axis, Extent begin, Extent size, int64_t step = 1) const;
};

// Collects the buffers and steps of one schedule, and keeps its first error for Finish. Each device
// derives from it to generate the kernels.
class ScheduleBuilder {
 public:
  virtual ~ScheduleBuilder() = default;

  // These add launches to the current step. `arguments` are those of `output`: the result, and then
  // the operands of its formula. For EmitKernel, that formula is the epilogue of `node`.
  virtual void EmitKernel(const Node& node, Output output, std::vector<Address> arguments) = 0;
  virtual void EmitMap(Output output, std::vector<Address> arguments) = 0;
  virtual void EmitCopy(const BufferView& to, const BufferView& from) = 0;
  // The view through which EmitMap is to read an operand, for a result with this layout.
  virtual BufferView MapOperand(Value operand, const Layout&) { return ViewOf(operand); }
  // Lets the device merge the last two steps. The earlier one computes the first input of `reader`,
  // a node of the later one, and nothing else reads that value.
  virtual void MergeLastSteps(const Node& /*reader*/) {}

  void Bind(Value value, BufferView view) { views_[value] = std::move(view); }
  bool IsBound(Value value) const { return views_.contains(value); }
  // The value as a kernel's argument. A constant gets its buffer when it is first needed.
  BufferView ViewOf(Value value);
  // The value as an input of a host call, or as an output. It must fill its buffer.
  TensorRef TensorOf(Value value);
  // Binds a value that arrives as a tensor, from the caller or from a host call.
  TensorRef Receive(Value value);

  BufferView NewArray(DType dtype, const std::vector<Extent>& sizes);
  Address AddConstant(const absl::StatusOr<Tensor>& tensor);
  // Adds a dense copy of the tensor, in memory of the device's choice.
  virtual Address AddWeights(const Tensor& tensor) { return AddConstant(tensor.Dense()); }
  // Whether a scalar may be a part of a map's code. Only the first few distinct ones may, so that
  // thousands of ops that differ in nothing else share a kernel.
  bool MayBuildIn(float number);
  DType DTypeOf(Address address) const { return schedule_.buffers[address.buffer].dtype; }
  bool FillsBuffer(const BufferView& view) const;
  // Emits a dense copy, whose elements may be of a narrower dtype that holds them.
  BufferView Copied(const BufferView& view, DType dtype);
  // Returns `view` itself if it is dense, or else a copy.
  BufferView Densify(const BufferView& view);

  void BeginStep(KernelProfile description) { schedule_.steps.push_back({std::move(description)}); }
  Step& step() { return schedule_.steps.back(); }
  void Fail(const absl::Status& status) { status_.Update(status); }

  // Works out how long each buffer lives, and hands over the schedule.
  virtual absl::StatusOr<Schedule> Finish(std::vector<TensorRef> inputs,
                                          std::vector<TensorRef> outputs);

 protected:
  // Adds a launch of `code` to the current step.
  void AddProgram(Code code, Launch launch);
  Schedule& schedule() { return schedule_; }

 private:
  int AddBuffer(Buffer buffer);
  void DropIdleSteps();
  void PlanLifetimes();

  Schedule schedule_;
  absl::flat_hash_map<Value, BufferView> views_;
  absl::flat_hash_set<uint32_t> built_in_numbers_;
  absl::Status status_;
};

}  // namespace graphwright::jit
