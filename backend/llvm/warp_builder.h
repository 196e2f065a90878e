#pragma once

#include <map>
#include <span>

#include "backend/llvm/vector_builder.h"

namespace graphwright::jit {

// Builds the opcodes of kernel/warp.h for NVPTX. The code is that of one thread, so each vector has
// a single lane here.
class WarpBuilder {
 public:
  // The kernel's parameters are the number of tasks, and then the arguments up to the last that the
  // program uses.
  static llvm::Function* DeclareKernel(const Program& program, const char* name,
                                       llvm::Module& module);

  // The generators unroll as far as the registers allow. The assembler would go on, and spill.
  static void KeepRolled(llvm::Instruction& latch);

  WarpBuilder(llvm::IRBuilder<>& ir, VectorBuilder& vectors) : ir_(ir), vectors_(vectors) {}

  llvm::Value* Argument(int64_t index) const;
  llvm::Value* Tasks() const { return Argument(-1); }
  llvm::Value* Task(int64_t warps_per_block);
  llvm::Value* Lane();

  // Translates the instruction that follows those with `values`. `element` is what its first
  // operand points to. Null if it has no value, or several.
  llvm::Value* Translate(const Instruction& instruction, std::span<llvm::Value* const> values,
                         Element element);

 private:
  using Bundle = llvm::SmallVector<llvm::Value*, 4>;

  llvm::Function* function() const { return ir_.GetInsertBlock()->getParent(); }
  llvm::Value* Scalar(llvm::Value* vector) { return ir_.CreateExtractElement(vector, uint64_t{0}); }
  llvm::Value* Vector(llvm::Value* scalar) { return ir_.CreateVectorSplat(1, scalar); }
  llvm::Value* Floats(llvm::Value* bits) { return ir_.CreateBitCast(bits, vectors_.floats()); }

  llvm::Value* Shared(int64_t floats);
  llvm::Value* Where(llvm::Value* mask, llvm::function_ref<llvm::Value*()> access);
  llvm::Value* LanePointer(VectorBuilder::Address base, llvm::Value* offset);
  Bundle Load(VectorBuilder::Address from, llvm::Value* offset, llvm::Value* mask, int count,
              Narrowing narrowing);
  void Store(VectorBuilder::Address to, llvm::Value* offset, llvm::Value* mask,
             const Bundle& values);
  Bundle Multiply(MatrixFactors factors, const Bundle& a, const Bundle& b, const Bundle& sums);

  llvm::IRBuilder<>& ir_;
  VectorBuilder& vectors_;
  std::map<int, Bundle> bundles_;  // By instruction.
};

}  // namespace graphwright::jit
