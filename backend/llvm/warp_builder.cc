#include "backend/llvm/warp_builder.h"

#include <string>

#include "backend/kernel/warp.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/IR/Module.h"

namespace graphwright::jit {
namespace {

using llvm::FixedVectorType;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

constexpr unsigned kGlobalSpace = 1, kSharedSpace = 3;

}  // namespace

llvm::Function* WarpBuilder::DeclareKernel(const Program& program, const char* name,
                                           llvm::Module& module) {
  using enum Opcode;
  llvm::IRBuilder<> types(module.getContext());
  std::vector<llvm::Type*> parameters = {types.getInt64Ty()};
  for (const Instruction& instruction : program) {
    const Opcode opcode = instruction.opcode;
    if (opcode != kArgument && opcode != kReport && opcode != kSize) continue;
    const size_t place = 1 + instruction.i;
    if (parameters.size() <= place) parameters.resize(place + 1, types.getInt64Ty());
    if (opcode != kSize) parameters[place] = types.getPtrTy(kGlobalSpace);
  }
  llvm::Function* kernel =
      llvm::Function::Create(llvm::FunctionType::get(types.getVoidTy(), parameters, false),
                             llvm::Function::ExternalLinkage, name, module);
  kernel->setCallingConv(llvm::CallingConv::PTX_Kernel);
  kernel->setConvergent();
  // The assembler must leave enough registers for all threads of a block.
  kernel->addFnAttr("nvvm.maxntid", std::to_string(kWarpLanes * WarpsPerBlock(program)));
  // Otherwise it may spill a register just to fit one more block on a multiprocessor.
  kernel->addFnAttr("nvvm.minctasm", "1");
  // Subnormal numbers are flushed to zero, as they are on the CPU and in TensorFlow.
  kernel->addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");
  return kernel;
}

void WarpBuilder::KeepRolled(llvm::Instruction& latch) {
  llvm::LLVMContext& context = latch.getContext();
  llvm::MDNode* hint =
      llvm::MDNode::get(context, llvm::MDString::get(context, "llvm.loop.unroll.disable"));
  llvm::MDNode* loop = llvm::MDNode::getDistinct(context, {nullptr, hint});
  loop->replaceOperandWith(0, loop);
  latch.setMetadata(llvm::LLVMContext::MD_loop, loop);
}

Value* WarpBuilder::Argument(int64_t index) const { return function()->getArg(1 + index); }

Value* WarpBuilder::Task(int64_t warps_per_block) {
  Value* block = ir_.CreateIntrinsic(intrinsic::nvvm_read_ptx_sreg_ctaid_x, {});
  Value* thread = ir_.CreateIntrinsic(intrinsic::nvvm_read_ptx_sreg_tid_x, {});
  Value* first = ir_.CreateMul(block, ir_.getInt32(warps_per_block));
  return ir_.CreateZExt(ir_.CreateAdd(first, ir_.CreateUDiv(thread, ir_.getInt32(kWarpLanes))),
                        ir_.getInt64Ty());
}

Value* WarpBuilder::Lane() {
  return Vector(
      ir_.CreateAnd(ir_.CreateIntrinsic(intrinsic::nvvm_read_ptx_sreg_tid_x, {}), kWarpLanes - 1));
}

Value* WarpBuilder::Translate(const Instruction& instruction, std::span<Value* const> values,
                              Element element) {
  const auto operand = [&](int id) { return id == Instruction::kNone ? nullptr : values[id]; };
  Value *a = operand(instruction.a), *b = operand(instruction.b), *c = operand(instruction.c);
  const int position = static_cast<int>(values.size()), i = static_cast<int>(instruction.i);

  using enum Opcode;
  switch (instruction.opcode) {
    case kSpread:
      return Vector(ir_.CreateTrunc(a, ir_.getInt32Ty()));
    case kUniform:
      return ir_.CreateSExt(Scalar(a), ir_.getInt64Ty());
    case kExchange:
      return Vector(ir_.CreateIntrinsic(
          intrinsic::nvvm_shfl_sync_bfly_f32,
          {ir_.getInt32(~0U), Scalar(a), ir_.getInt32(i), ir_.getInt32(kWarpLanes - 1)}));
    case kShared:
      return Shared(i);
    case kBarrier:
      ir_.CreateIntrinsic(intrinsic::nvvm_barrier_cta_sync_aligned_all, {ir_.getInt32(0)});
      break;
    case kBundle:
      for (Value* vector : {a, b, c, operand(instruction.d)}) {
        if (vector != nullptr) bundles_[position].push_back(vector);
      }
      break;
    case kPart:
      return bundles_.at(instruction.a)[i];
    case kLoadEach:
      bundles_[position] = Load({a, element}, b, c, i, static_cast<Narrowing>(instruction.j));
      break;
    case kStoreEach:
      Store({a, element}, b, c, bundles_.at(instruction.d));
      break;
    case kRoundToTf32:
      return Floats(ir_.CreateIntrinsic(intrinsic::nvvm_f2tf32_rna, {Scalar(a)}));
    case kPackHalves: {
      Value* low = vectors_.Narrow(a, Element::kF16);
      return Floats(ir_.CreateShuffleVector(low, vectors_.Narrow(b, Element::kF16), {0, 1}));
    }
    case kMatrixProduct:
      bundles_[position] = Multiply(static_cast<MatrixFactors>(i), bundles_.at(instruction.a),
                                    bundles_.at(instruction.b), bundles_.at(instruction.c));
      break;
    default:
      llvm_unreachable("this opcode is not a warp's");
  }
  return nullptr;
}

Value* WarpBuilder::Shared(int64_t floats) {
  llvm::Type* type = llvm::ArrayType::get(ir_.getFloatTy(), floats);
  auto* memory =
      new llvm::GlobalVariable(*function()->getParent(), type, /*isConstant=*/false,
                               llvm::GlobalValue::InternalLinkage, llvm::UndefValue::get(type),
                               "shared", nullptr, llvm::GlobalValue::NotThreadLocal, kSharedSpace);
  memory->setAlignment(llvm::Align(16));
  return memory;
}

// Branches around an access, which the assembler turns into a predicate. Other lanes get zeros.
Value* WarpBuilder::Where(Value* mask, llvm::function_ref<Value*()> access) {
  if (mask == nullptr) return access();
  llvm::BasicBlock* before = ir_.GetInsertBlock();
  const auto new_block = [&, next = before->getNextNode()] {
    return llvm::BasicBlock::Create(ir_.getContext(), "", function(), next);
  };
  llvm::BasicBlock *taken = new_block(), *after = new_block();
  ir_.CreateCondBr(Scalar(mask), taken, after);
  ir_.SetInsertPoint(taken);
  Value* value = access();
  ir_.CreateBr(after);
  ir_.SetInsertPoint(after);
  if (value->getType()->isVoidTy()) return value;
  llvm::PHINode* merged = ir_.CreatePHI(value->getType(), 2);
  merged->addIncoming(value, taken);
  merged->addIncoming(llvm::Constant::getNullValue(value->getType()), before);
  return merged;
}

Value* WarpBuilder::LanePointer(VectorBuilder::Address base, Value* offset) {
  return ir_.CreateGEP(vectors_.TypeOf(base.element), base.pointer, Scalar(offset));
}

WarpBuilder::Bundle WarpBuilder::Load(VectorBuilder::Address from, Value* offset, Value* mask,
                                      int count, Narrowing narrowing) {
  Value* pointer = LanePointer(from, offset);
  Value* stored = Where(mask, [&] {
    return ir_.CreateAlignedLoad(FixedVectorType::get(vectors_.TypeOf(from.element), count),
                                 pointer, llvm::Align(uint64_t{1} * count * BytesOf(from.element)));
  });
  Bundle lanes;
  for (int i = 0; i < count; ++i) {
    lanes.push_back(
        vectors_.Widen(Vector(ir_.CreateExtractElement(stored, i)), from.element, narrowing));
  }
  return lanes;
}

void WarpBuilder::Store(VectorBuilder::Address to, Value* offset, Value* mask,
                        const Bundle& values) {
  Value* stored =
      llvm::PoisonValue::get(FixedVectorType::get(vectors_.TypeOf(to.element), values.size()));
  for (size_t i = 0; i < values.size(); ++i) {
    stored = ir_.CreateInsertElement(stored, Scalar(vectors_.Narrow(values[i], to.element)), i);
  }
  Value* pointer = LanePointer(to, offset);
  Where(mask, [&] {
    return ir_.CreateAlignedStore(stored, pointer,
                                  llvm::Align(values.size() * BytesOf(to.element)));
  });
}

WarpBuilder::Bundle WarpBuilder::Multiply(MatrixFactors factors, const Bundle& a, const Bundle& b,
                                          const Bundle& sums) {
  const bool of_halves = factors == MatrixFactors::kHalves;
  llvm::Type* word = ir_.getInt32Ty();
  if (of_halves) word = FixedVectorType::get(ir_.getHalfTy(), 2);
  llvm::SmallVector<Value*> operands;
  for (const Bundle* factor : {&a, &b}) {
    for (Value* vector : *factor) operands.push_back(ir_.CreateBitCast(vector, word));
  }
  for (Value* sum : sums) operands.push_back(Scalar(sum));
  Value* product = ir_.CreateIntrinsic(of_halves ? intrinsic::nvvm_mma_m16n8k16_row_col_f32_f32
                                                 : intrinsic::nvvm_mma_m16n8k8_row_col_tf32,
                                       operands);
  Bundle results;
  for (unsigned i = 0; i < sums.size(); ++i) {
    results.push_back(Vector(ir_.CreateExtractValue(product, i)));
  }
  return results;
}

}  // namespace graphwright::jit
