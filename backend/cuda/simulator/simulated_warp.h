#pragma once

#include <span>
#include <vector>

#include "backend/cuda/simulator/decoded_kernel.h"
#include "backend/cuda/simulator/lanes.h"
#include "backend/cuda/simulator/memory.h"

namespace graphwright::jit::cuda {

// What the warps of a block have in common.
struct BlockContext {
  const DecodedKernel& kernel;
  const KernelCall& call;
  std::span<const Region> arguments;
  std::vector<Region> shared;
  int epoch = 0;  // How many barriers they have passed.
};

// Interprets a program for 32 lanes at once.
class SimulatedWarp {
 public:
  explicit SimulatedWarp(const BlockContext& block);

  void Start(int64_t task);
  // Runs up to the next barrier, or to the end.
  absl::Status Advance();
  // The position of the next instruction.
  int position() const { return position_; }
  bool has_ended() const { return position_ == std::ssize(kernel_.program); }

 private:
  Lanes& VectorAt(int id) { return registers_[kernel_.facts[id].slot]; }
  const Region& RegionOf(int pointer) const;
  Accessor AccessorFor(int lane) const;
  template <size_t kCount>
  std::array<const Lanes*, kCount> BundleAt(int id);

  absl::Status OnNumbers(const Instruction& instruction, int id);
  absl::Status OnVectors(const Instruction& instruction, int id);
  absl::Status Load(const Instruction& instruction, Lanes* results);
  absl::Status Store(const Instruction& instruction);

  const BlockContext& block_;
  const DecodedKernel& kernel_;
  std::vector<int64_t> numbers_;  // By instruction.
  std::vector<Lanes> registers_;
  int64_t task_ = 0;
  int position_ = 0;
};

}  // namespace graphwright::jit::cuda
