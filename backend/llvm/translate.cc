#include "backend/llvm/translate.h"

#include <optional>
#include <string>
#include <vector>

#include "backend/llvm/vector_builder.h"
#include "backend/llvm/warp_builder.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Intrinsics.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

namespace graphwright::jit {
namespace {

using llvm::BasicBlock;
using llvm::FixedVectorType;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

class Translator {
 public:
  Translator(llvm::Function& function, const Processor& processor)
      : function_(function),
        lanes_(processor.unit.lanes),
        entry_(NewBlock()),
        ir_(NewBlock()),
        vectors_(ir_, processor),
        vector_(vectors_.floats()) {
    if (function.getCallingConv() == llvm::CallingConv::PTX_Kernel) warp_.emplace(ir_, vectors_);
    entry_.SetInsertPoint(entry_.CreateBr(ir_.GetInsertBlock()));
  }

  void Run(const Program& program) {
    for (const Instruction& instruction : program) {
      elements_.push_back(ElementOf(instruction));
      values_.push_back(Translate(instruction));
    }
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

  // What the instruction's result points to, if it is a pointer.
  Element ElementOf(const Instruction& instruction) const {
    if (instruction.opcode == Opcode::kArgument) return static_cast<Element>(instruction.j);
    if (instruction.opcode == Opcode::kOffset) return elements_[instruction.a];
    return instruction.opcode == Opcode::kSelect ? elements_[instruction.b] : Element::kF32;
  }

  Value* Translate(const Instruction& instruction) {
    const auto operand = [&](int id) { return id == Instruction::kNone ? nullptr : values_[id]; };
    Value* a = operand(instruction.a);
    Value* b = operand(instruction.b);
    Value* c = operand(instruction.c);
    const int64_t i = instruction.i;
    const bool on_floats = a != nullptr && a->getType() == vector_;
    const VectorBuilder::Address at_a = {a, a ? elements_[instruction.a] : Element::kF32};

    using enum Opcode;
    // clang-format off
    switch (instruction.opcode) {
      case kInteger: return ir_.getInt64(i);
      case kSplat: return ir_.CreateBitCast(llvm::ConstantInt::get(vectors_.integers(), i), vector_);
      case kFirstTask: return first_task_ = warp_ ? warp_->Task(i) : function_.getArg(1);
      case kEndTask: return warp_ ? warp_->Tasks() : function_.getArg(2);
      case kArgument: return warp_ ? warp_->Argument(i) : entry_.CreateLoad(ir_.getPtrTy(), Slot(i));
      case kSize: return warp_ ? warp_->Argument(i) : entry_.CreateLoad(ir_.getInt64Ty(), Slot(i));
      case kStack: return Stack(i);
      case kScratch: return function_.getArg(3);
      case kAdd: return on_floats ? ir_.CreateFAdd(a, b) : ir_.CreateAdd(a, b);
      case kSubtract: return on_floats ? ir_.CreateFSub(a, b) : ir_.CreateSub(a, b);
      case kMultiply: return on_floats ? ir_.CreateFMul(a, b) : ir_.CreateMul(a, b);
      case kDivide: return on_floats ? ir_.CreateFDiv(a, b) : ir_.CreateUDiv(a, b);
      case kLess: return on_floats ? ir_.CreateFCmpOLT(a, b) : ir_.CreateICmpSLT(a, b);
      case kEqual: return on_floats ? ir_.CreateFCmpOEQ(a, b) : ir_.CreateICmpEQ(a, b);
      case kSelect: return ir_.CreateSelect(a, b, c);
      case kBelow: return ir_.CreateICmpULT(a, b);
      case kBoth: return ir_.CreateAnd(a, b);
      case kEither: return ir_.CreateOr(a, b);
      case kOffset: return ir_.CreateGEP(vectors_.TypeOf(at_a.element), a, b);
      case kToVector: return ir_.CreateVectorSplat(lanes_, ir_.CreateSIToFP(a, ir_.getFloatTy()));
      case kMultiplyAdd: return Call(intrinsic::fmuladd, {a, b, c});
      case kNegate: return ir_.CreateFNeg(a);
      case kAbs: return Call(intrinsic::fabs, {a});
      case kCopySign: return Call(intrinsic::copysign, {a, b});
      case kSqrt: return Call(intrinsic::sqrt, {a});
      case kFloor: return Call(intrinsic::floor, {a});
      case kCeil: return Call(intrinsic::ceil, {a});
      case kRoundEven: return Call(intrinsic::nearbyint, {a});
      case kScale: return vectors_.Scale(a, b);
      case kZip: return vectors_.Zip(a, b, i);
      case kFirstLanes: return vectors_.FirstLanes(a);
      case kRoundTo: return vectors_.Widen(vectors_.Narrow(a, static_cast<Element>(i)), static_cast<Element>(i));
      case kAsIntegers: return ir_.CreateBitCast(a, vectors_.integers());
      case kAsFloats: return ir_.CreateBitCast(a, vector_);
      case kToIntegers: return ir_.CreateFreeze(ir_.CreateFPToSI(a, vectors_.integers()));
      case kToFloats: return ir_.CreateSIToFP(a, vector_);
      case kLaneNumbers: return warp_ ? warp_->Lane() : vectors_.LaneNumbers(Element::kI32);
      case kShiftLeft: return ir_.CreateShl(a, b);
      case kShiftRight: return ir_.CreateAShr(a, b);
      case kAddPairProducts: return vectors_.AddPairProducts(a, b, c);
      case kAddByteProducts: return vectors_.AddByteProducts(a, b, c);
      case kShiftedProduct: return vectors_.ShiftedProduct(a, b, c, /*away_from_zero=*/i != 0);
      case kDoubleProduct: return vectors_.DoubleProduct(a, b, c);
      case kLoad: return vectors_.Load(at_a, b, c, static_cast<Narrowing>(i));
      case kLoadWord: return vectors_.LoadWord(a);
      case kLoadInteger: return vectors_.LoadInteger(at_a);
      case kGather: return vectors_.Gather(at_a, b);
      case kStore: vectors_.Store(at_a, b, c, operand(instruction.d)); break;
      case kReport: Report(a, warp_ ? warp_->Argument(i) : Slot(i)); break;
      case kPrefetch: Prefetch(a); break;
      case kSpread: case kUniform: case kExchange: case kShared: case kBarrier: case kBundle:
      case kPart: case kLoadEach: case kStoreEach: case kRoundToTf32: case kPackHalves:
      case kMatrixProduct: return warp_->Translate(instruction, values_, at_a.element);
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

  Value* Slot(int64_t argument) {
    return entry_.CreateConstGEP1_64(ir_.getInt64Ty(), function_.getArg(0), argument);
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

  void Report(Value* number, Value* place) {
    ir_.CreateStore(number, place)->setAtomic(llvm::AtomicOrdering::Monotonic);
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
    // A warp has one task, unless it only fills up the last block.
    if (warp_ && begin == first_task_ && blocks_.size() == 1) return begin;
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
      llvm::Instruction* latch = ir_.CreateCondBr(ir_.CreateICmpSLT(next, block.end),
                                                  block.index->getParent(), block.exit);
      if (warp_) WarpBuilder::KeepRolled(*latch);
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
  VectorBuilder vectors_;
  std::optional<WarpBuilder> warp_;  // Set for a GPU.
  FixedVectorType* const vector_;
  Value* first_task_ = nullptr;
  std::vector<Value*> values_;
  std::vector<Element> elements_;
  llvm::SmallVector<llvm::AllocaInst*> variables_;
  llvm::SmallVector<Block> blocks_;
};

llvm::Function* DeclareKernelFunction(int lanes, llvm::Module& module) {
  llvm::IRBuilder<> types(module.getContext());
  llvm::FunctionType* type = llvm::FunctionType::get(
      types.getVoidTy(),
      {types.getPtrTy(), types.getInt64Ty(), types.getInt64Ty(), types.getPtrTy()}, false);
  llvm::Function* function =
      llvm::Function::Create(type, llvm::Function::ExternalLinkage, kKernelSymbol, module);
  // Without this, LLVM splits 512-bit vectors in two on the CPUs that it tunes for 256.
  function->addFnAttr("min-legal-vector-width", std::to_string(lanes * 32));
  return function;
}

}  // namespace

void Translate(const Program& program, const Processor& processor, llvm::Module& module) {
  llvm::Function* function = module.getTargetTriple().isNVPTX()
                                 ? WarpBuilder::DeclareKernel(program, kKernelSymbol, module)
                                 : DeclareKernelFunction(processor.unit.lanes, module);
  function->setDoesNotThrow();
  Translator(*function, processor).Run(program);
}

}  // namespace graphwright::jit
