#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "backend/jit/codegen/compiler.h"
#include "backend/jit/kernels/kernel.h"
#include "backend/jit/weight_cache.h"
#include "backend/runtime/plan.h"

namespace graphwright::jit {

// Where an array lies. That of a value always has contiguous rows.
struct View {
  Address address;
  Layout layout;

  bool operator==(const View&) const = default;
  // The elements begin, begin + step, ... of one axis.
  View Slice(int axis, int64_t begin, int64_t size, int64_t step = 1) const;
};

// Collects the buffers and steps of a plan. Like Builder, it keeps its first error for the end.
class PlanBuilder {
 public:
  PlanBuilder(VectorUnit unit, WeightCache& weights) : unit_(unit), weights_(weights) {}

  VectorUnit unit() const { return unit_; }
  WeightCache& weights() { return weights_; }

  // Values.

  void Bind(Value value, View view) { views_[value] = std::move(view); }
  bool IsBound(Value value) const { return views_.contains(value); }
  // For generated code. Binds a constant when it is first needed.
  View ViewOf(Value value);
  // For a reference kernel or the caller. The value must fill its buffer.
  TensorRef TensorOf(Value value);
  // Binds a value that arrives as a tensor.
  TensorRef Receive(Value value);

  // Buffers.

  View NewArray(const Ints& sizes);
  Address AddConstant(const absl::StatusOr<Tensor>& tensor);
  bool FillsBuffer(const View& view) const;

  // Steps.

  void BeginStep(KernelProfile description);
  Step& step() { return steps_.back(); }
  void Launch(Kernel kernel, std::vector<Address> arguments);
  void Copy(const View& to, const View& from);
  // `view` itself if it is dense, or else a copy.
  View Densify(const View& view);

  absl::StatusOr<Plan> Build(std::vector<TensorRef> inputs, std::vector<TensorRef> outputs,
                             Compiler& compiler, ThreadPool& threads) &&;

 private:
  int AddBuffer(Buffer buffer);

  VectorUnit unit_;
  WeightCache& weights_;
  absl::flat_hash_map<Value, View> views_;
  std::vector<Buffer> buffers_;
  std::vector<Step> steps_;
  std::vector<Program> programs_;  // One per launch, in order.
  absl::Status status_;
};

}  // namespace graphwright::jit
