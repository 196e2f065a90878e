#include "backend/jit/codegen/translate.h"

#include <bit>
#include <vector>

#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

namespace graphwright::jit {
namespace {

using llvm::BasicBlock;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

constexpr int kAvx512Lanes = 16;

class Translator {
 public:
  Translator(llvm::Function& function, int lanes)
      : function_(function),
        lanes_(lanes),
        entry_(NewBlock()),
        ir_(NewBlock()),
        vector_(llvm::FixedVectorType::get(ir_.getFloatTy(), lanes)) {
    entry_.SetInsertPoint(entry_.CreateBr(ir_.GetInsertBlock()));
  }

  void Run(const Program& program) {
    for (const Instruction& instruction : program) values_.push_back(Translate(instruction));
    ir_.CreateRetVoid();
    llvm::DominatorTree dominators(function_);
    llvm::PromoteMemToReg(variables_, dominators);
  }

 private:
  // An open For or If.
  struct Block {
    BasicBlock* exit;
    llvm::PHINode* index = nullptr;
    Value* step = nullptr;
    Value* end = nullptr;
  };

  Value* Translate(const Instruction& instruction) {
    const auto operand = [&](int id) { return id == Instruction::kNone ? nullptr : values_[id]; };
    Value* a = operand(instruction.a);
    Value* b = operand(instruction.b);
    Value* c = operand(instruction.c);
    const int64_t i = instruction.i;
    const bool on_vectors = a != nullptr && a->getType() == vector_;

    using enum Opcode;
    // clang-format off
    switch (instruction.opcode) {
      case kInteger: return ir_.getInt64(i);
      case kSplat: return llvm::ConstantFP::get(vector_, std::bit_cast<float>(uint32_t(i)));
      case kFirstTask: return function_.getArg(1);
      case kEndTask: return function_.getArg(2);
      case kArgument: return Argument(i);
      case kStack: return Stack(i);
      case kAdd: return on_vectors ? ir_.CreateFAdd(a, b) : ir_.CreateAdd(a, b);
      case kSubtract: return on_vectors ? ir_.CreateFSub(a, b) : ir_.CreateSub(a, b);
      case kMultiply: return on_vectors ? ir_.CreateFMul(a, b) : ir_.CreateMul(a, b);
      case kDivide: return on_vectors ? ir_.CreateFDiv(a, b) : ir_.CreateUDiv(a, b);
      case kLess: return on_vectors ? ir_.CreateFCmpOLT(a, b) : ir_.CreateICmpSLT(a, b);
      case kEqual: return on_vectors ? ir_.CreateFCmpOEQ(a, b) : ir_.CreateICmpEQ(a, b);
      case kSelect: return ir_.CreateSelect(a, b, c);
      case kBelow: return ir_.CreateICmpULT(a, b);
      case kBoth: return ir_.CreateAnd(a, b);
      case kEither: return ir_.CreateOr(a, b);
      case kOffset: return ir_.CreateGEP(ir_.getFloatTy(), a, b);
      case kToVector: return ir_.CreateVectorSplat(lanes_, ir_.CreateSIToFP(a, ir_.getFloatTy()));
      case kMultiplyAdd: return Call(intrinsic::fmuladd, {a, b, c});
      case kNegate: return ir_.CreateFNeg(a);
      case kAbs: return Call(intrinsic::fabs, {a});
      case kCopySign: return Call(intrinsic::copysign, {a, b});
      case kSqrt: return Call(intrinsic::sqrt, {a});
      case kFloor: return Call(intrinsic::floor, {a});
      case kCeil: return Call(intrinsic::ceil, {a});
      case kRoundEven: return Call(intrinsic::nearbyint, {a});
      case kScale: return Scale(a, b);
      case kZip: return Zip(a, b, i);
      case kFirstLanes: return FirstLanes(i);
      case kLoad: return Load(a, i, instruction.j);
      case kStore: Store(a, b, i, instruction.j); break;
      case kPrefetch: Prefetch(a); break;
      case kVariable: return Variable(a);
      case kGet: return ir_.CreateLoad(vector_, a);
      case kSet: ir_.CreateStore(b, a); break;
      case kFor: return BeginFor(a, b, i);
      case kIf: BeginIf(a); break;
      case kEnd: EndBlock(); break;
    }
    // clang-format on
    return nullptr;
  }

  BasicBlock* NewBlock() { return BasicBlock::Create(function_.getContext(), "", &function_); }

  Value* Call(intrinsic::ID id, llvm::ArrayRef<Value*> operands) {
    return ir_.CreateIntrinsic(id, {vector_}, operands);
  }

  Value* Argument(int64_t index) {
    llvm::Type* pointer = ir_.getPtrTy();
    return entry_.CreateLoad(pointer,
                             entry_.CreateConstGEP1_64(pointer, function_.getArg(0), index));
  }

  Value* Stack(int64_t floats) {
    llvm::AllocaInst* space = entry_.CreateAlloca(llvm::ArrayType::get(ir_.getFloatTy(), floats));
    space->setAlignment(llvm::Align(lanes_ * sizeof(float)));
    return space;
  }

  Value* Variable(Value* initial) {
    variables_.push_back(entry_.CreateAlloca(vector_));
    ir_.CreateStore(initial, variables_.back());
    return variables_.back();
  }

  Value* Scale(Value* x, Value* exponent) {
    if (lanes_ == kAvx512Lanes) {
      constexpr int kCurrentRounding = 4;
      return ir_.CreateIntrinsic(
          intrinsic::x86_avx512_mask_scalef_ps_512,
          {x, exponent, x, ir_.getInt16(-1), ir_.getInt32(kCurrentRounding)});
    }
    // Two factors, since 2^exponent itself need not be a normal float. The exponent is the low
    // bits of a sum, which unlike a conversion is defined for NaN too.
    llvm::Type* integers = llvm::VectorType::getInteger(vector_);
    const auto bits = [&](Value* floats) { return ir_.CreateBitCast(floats, integers); };
    const auto power = [&](Value* n) {
      Value* one = bits(llvm::ConstantFP::get(vector_, 1));
      return ir_.CreateBitCast(ir_.CreateAdd(ir_.CreateShl(n, 23), one), vector_);
    };
    Value* rounder = llvm::ConstantFP::get(vector_, 0x1.8p23);
    Value* whole = ir_.CreateSub(bits(ir_.CreateFAdd(exponent, rounder)), bits(rounder));
    Value* half = ir_.CreateAShr(whole, 1);
    Value* halfway = ir_.CreateFMul(x, power(half));
    return ir_.CreateFMul(halfway, power(ir_.CreateSub(whole, half)));
  }

  Value* Zip(Value* a, Value* b, int64_t half) {
    llvm::SmallVector<int> order;
    for (int lane = 0; lane < lanes_; ++lane) {
      order.push_back(half * lanes_ / 2 + lane / 2 + lane % 2 * lanes_);
    }
    return ir_.CreateShuffleVector(a, b, order);
  }

  Value* FirstLanes(int64_t count) {
    llvm::SmallVector<llvm::Constant*> mask;
    for (int lane = 0; lane < lanes_; ++lane) mask.push_back(ir_.getInt1(lane < count));
    return llvm::ConstantVector::get(mask);
  }

  Value* Element(Value* pointer, int64_t index) {
    return ir_.CreateConstGEP1_64(ir_.getFloatTy(), pointer, index);
  }

  Value* Load(Value* from, int64_t count, int64_t stride) {
    const llvm::Align alignment(sizeof(float));
    Value* vector = llvm::Constant::getNullValue(vector_);
    if (stride == 0) return ir_.CreateVectorSplat(lanes_, ir_.CreateLoad(ir_.getFloatTy(), from));
    if (stride == 1 && count == lanes_) return ir_.CreateAlignedLoad(vector_, from, alignment);
    if (stride == 1 && count > 1) {
      return ir_.CreateMaskedLoad(vector_, from, alignment, FirstLanes(count), vector);
    }
    for (int64_t lane = 0; lane < count; ++lane) {
      Value* element = ir_.CreateLoad(ir_.getFloatTy(), Element(from, lane * stride));
      vector = ir_.CreateInsertElement(vector, element, lane);
    }
    return vector;
  }

  void Store(Value* to, Value* vector, int64_t count, int64_t stride) {
    const llvm::Align alignment(sizeof(float));
    if (stride == 1 && count == lanes_) {
      ir_.CreateAlignedStore(vector, to, alignment);
    } else if (stride == 1 && count > 1) {
      ir_.CreateMaskedStore(vector, to, alignment, FirstLanes(count));
    } else {
      for (int64_t lane = 0; lane < count; ++lane) {
        ir_.CreateStore(ir_.CreateExtractElement(vector, lane), Element(to, lane * stride));
      }
    }
  }

  void Prefetch(Value* address) {
    constexpr int kForReading = 0, kIntoL2 = 2, kData = 1;
    ir_.CreateIntrinsic(
        intrinsic::prefetch, {ir_.getPtrTy()},
        {address, ir_.getInt32(kForReading), ir_.getInt32(kIntoL2), ir_.getInt32(kData)});
  }

  Value* BeginFor(Value* begin, Value* end, int64_t step) {
    BasicBlock* before = ir_.GetInsertBlock();
    BeginIf(ir_.CreateICmpSLT(begin, end));
    Block& loop = blocks_.back();
    loop.index = ir_.CreatePHI(ir_.getInt64Ty(), 2);
    loop.index->addIncoming(begin, before);
    loop.step = ir_.getInt64(step);
    loop.end = end;
    return loop.index;
  }

  void BeginIf(Value* condition) {
    BasicBlock* body = NewBlock();
    blocks_.push_back({.exit = NewBlock()});
    if (condition == ir_.getTrue()) {
      ir_.CreateBr(body);
    } else {
      ir_.CreateCondBr(condition, body, blocks_.back().exit);
    }
    ir_.SetInsertPoint(body);
  }

  void EndBlock() {
    const Block block = blocks_.pop_back_val();
    if (block.index != nullptr) {
      Value* next = ir_.CreateNSWAdd(block.index, block.step);
      block.index->addIncoming(next, ir_.GetInsertBlock());
      ir_.CreateCondBr(ir_.CreateICmpSLT(next, block.end), block.index->getParent(), block.exit);
    } else {
      ir_.CreateBr(block.exit);
    }
    block.exit->moveAfter(ir_.GetInsertBlock());
    ir_.SetInsertPoint(block.exit);
  }

  llvm::Function& function_;
  const int lanes_;
  llvm::IRBuilder<> entry_;  // For what happens once per call.
  llvm::IRBuilder<> ir_;
  llvm::FixedVectorType* const vector_;
  std::vector<Value*> values_;
  llvm::SmallVector<llvm::AllocaInst*> variables_;
  llvm::SmallVector<Block> blocks_;
};

}  // namespace

void Translate(const Program& program, VectorUnit unit, const std::string& name,
               llvm::Module& module) {
  llvm::IRBuilder<> types(module.getContext());
  llvm::FunctionType* type = llvm::FunctionType::get(
      types.getVoidTy(), {types.getPtrTy(), types.getInt64Ty(), types.getInt64Ty()}, false);
  llvm::Function* function =
      llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module);
  function->setDoesNotThrow();
  // Without this, LLVM splits 512-bit vectors in two on the CPUs that it tunes for 256.
  function->addFnAttr("min-legal-vector-width", std::to_string(unit.lanes * 32));
  Translator(*function, unit.lanes).Run(program);
}

}  // namespace graphwright::jit
