// What planning makes of a segment, as plain data: buffers, kernels, and the steps that use them.
// Sizes may be open, so that one schedule serves many runs.
// Nothing here is compiled or loaded. An Executor (device.h) does that.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "backend/kernel/extent.h"
#include "backend/kernel/program.h"
#include "backend/plan/memory_plan.h"
#include "backend/session.h"
#include "ir/tensor.h"

namespace graphwright::jit {

struct Buffer {
  enum class Kind {
    kArena,     // A part of the run's arena, which only kernels touch.
    kConstant,  // The tensor `constant`, which is dense if a kernel reads it.
    kResult,    // A tensor that kernels write, for a host call or for the caller.
    kGiven,     // A tensor from the caller or from a host call.
  };

  Kind kind = Kind::kArena;
  DType dtype = DType::kF32;
  Extent elements;  // Set for kArena and kResult.
  Tensor constant;
};

// An element of a buffer.
struct Address {
  int buffer = 0;
  Extent offset;  // In elements.

  bool operator==(const Address&) const = default;
};

// A whole buffer as a tensor. Where its shape depends on the data, it has symbols that no input
// has.
struct TensorRef {
  int buffer = 0;
  Shape shape;

  // Kernels trust the planned shapes, so these are checked wherever a tensor comes in.
  absl::Status Check(const Tensor& given, SymbolSizes sizes) const;
  // The buffer's tensor in this shape.
  Tensor Shaped(const Tensor& whole, SymbolSizes sizes) const;
};

// One call of a kernel, which writes its result through the first argument.
struct Launch {
  int kernel = 0;  // An index into Schedule::kernels.
  std::vector<Address> arguments;
  std::vector<Extent> sizes;  // The kernel's last arguments. Its report comes before them.
  Count tasks;                // Independent parts, which may run in parallel.
  Extent scratch_bytes;       // For each thread.
  Count cycles;               // An estimate of the total work.
};

// A node that the device has no kernel for, and that the host runs with its reference kernel.
struct HostCall {
  int node = 0;  // Its id in the segment's graph.
  std::vector<TensorRef> inputs, results;
  bool is_optional = false;  // Whether it may be left out if nothing reads its result.
};

// One entry of the profile: some launches, or one host call.
struct Step {
  KernelProfile description;
  Extent flops;
  // Set if a kernel may report an index: the node to blame, and the size that indices must be
  // below.
  std::optional<std::pair<std::string, Extent>> index_check;
  std::vector<Launch> launches;
  std::optional<HostCall> host_call;
  // Operands that the result may share memory with: the kernel reads each element just before it
  // writes the result's element at the same offset.
  std::vector<int> may_overwrite;
  // The kResult and kGiven buffers that kernels first touch in this step, and those that die in it.
  std::vector<int> acquire, release;
};

struct Schedule {
  std::vector<Buffer> buffers;
  std::vector<Program> kernels;
  std::vector<Step> steps;
  std::vector<TensorRef> inputs, outputs;
  // By buffer, but without their bytes. Only those of kArena buffers matter.
  std::vector<Lifetime> lifetimes;

  // Places the kArena buffers for one run. `room` pads a buffer so that the next one is aligned.
  MemoryPlan PlanArena(SymbolSizes sizes, int64_t (*room)(DType dtype, int64_t bytes)) const;
};

}  // namespace graphwright::jit
