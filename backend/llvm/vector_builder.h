#pragma once

#include <cmath>
#include <optional>
#include <string>

#include "backend/llvm/processor.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Intrinsics.h"

namespace graphwright::jit {

// Builds the vector opcodes that take more than one LLVM instruction.
class VectorBuilder {
 public:
  using Value = llvm::Value;
  using FixedVectorType = llvm::FixedVectorType;

  struct Address {
    Value* pointer;
    Element element;
  };

  VectorBuilder(llvm::IRBuilder<>& ir, const Processor& processor)
      : ir_(ir), processor_(processor), lanes_(processor.unit.lanes) {}

  FixedVectorType* floats() const { return VectorOf(Element::kF32); }
  FixedVectorType* integers() const { return VectorOf(Element::kI32); }

  llvm::Type* TypeOf(Element element) const {
    if (!IsFloat(element)) return ir_.getIntNTy(8 * BytesOf(element));
    return element == Element::kF16 ? ir_.getHalfTy() : ir_.getFloatTy();
  }

  FixedVectorType* VectorOf(Element element) const {
    return FixedVectorType::get(TypeOf(element), lanes_);
  }

  Value* Scale(Value* x, Value* exponent) {
    if (const llvm::Intrinsic::ID scale = Named(processor_.scale_intrinsic)) {
      constexpr int kCurrentRounding = 4;
      return ir_.CreateIntrinsic(
          scale, {x, exponent, x, llvm::Constant::getAllOnesValue(ir_.getIntNTy(lanes_)),
                  ir_.getInt32(kCurrentRounding)});
    }
    // Multiplies by two factors, since 2^exponent need not be a normal float. The exponent becomes
    // an integer through the low bits of a sum, which unlike a conversion is defined for NaN.
    const auto bits = [&](Value* value) { return ir_.CreateBitCast(value, integers()); };
    const auto power = [&](Value* n) {
      Value* one = bits(llvm::ConstantFP::get(floats(), 1));
      return ir_.CreateBitCast(ir_.CreateAdd(ir_.CreateShl(n, 23), one), floats());
    };
    Value* rounder = llvm::ConstantFP::get(floats(), 0x1.8p23);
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

  Value* FirstLanes(Value* count) {
    if (const std::optional<int64_t> known = NumberOf(count)) {
      llvm::SmallVector<llvm::Constant*> mask;
      for (int lane = 0; lane < lanes_; ++lane) mask.push_back(ir_.getInt1(lane < *known));
      return llvm::ConstantVector::get(mask);
    }
    count = ir_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, count, ir_.getInt64(lanes_));
    return ir_.CreateICmpSLT(
        LaneNumbers(Element::kI32),
        ir_.CreateVectorSplat(lanes_, ir_.CreateTrunc(count, ir_.getInt32Ty())));
  }

  Value* LaneNumbers(Element element) { return ir_.CreateStepVector(VectorOf(element)); }

  // Where the CPU has VNNI, LLVM joins the products and the sum into one instruction.
  Value* AddPairProducts(Value* a, Value* b, Value* sum) {
    if (const llvm::Intrinsic::ID products = Named(processor_.pair_products_intrinsic)) {
      llvm::Type* halves = FixedVectorType::get(ir_.getInt16Ty(), 2 * lanes_);
      Value* a_halves = ir_.CreateBitCast(a, halves);
      return ir_.CreateAdd(sum,
                           ir_.CreateIntrinsic(products, {a_halves, ir_.CreateBitCast(b, halves)}));
    }
    for (int unwanted_bits : {16, 0}) {
      const auto half = [&](Value* x) {
        return ir_.CreateAShr(ir_.CreateShl(x, unwanted_bits), 16);
      };
      Value* a_half = half(a);
      sum = ir_.CreateAdd(sum, ir_.CreateMul(a_half, half(b)));
    }
    return sum;
  }

  Value* AddByteProducts(Value* a, Value* b, Value* sum) {
    llvm::Type* bytes = FixedVectorType::get(ir_.getInt8Ty(), 4 * lanes_);
    Value* a_bytes = ir_.CreateBitCast(a, bytes);
    return ir_.CreateIntrinsic(Named(processor_.byte_products_intrinsic),
                               {sum, a_bytes, ir_.CreateBitCast(b, bytes)});
  }

  // Multiplies the even lanes and then the odd ones, each widened in place to 64 bits.
  Value* ShiftedProduct(Value* a, Value* b, Value* bits, bool away_from_zero) {
    llvm::Type* wide = FixedVectorType::get(ir_.getInt64Ty(), lanes_ / 2);
    Value* results[2];
    for (int odd : {0, 1}) {
      const auto widen = [&](Value* x) {
        llvm::SmallVector<int> order;
        for (int lane = 0; lane < lanes_; ++lane) order.push_back(lane | 1);
        if (odd) x = ir_.CreateShuffleVector(x, order);
        return ir_.CreateAShr(ir_.CreateShl(ir_.CreateBitCast(x, wide), 32), 32);
      };
      Value* wide_a = widen(a);
      Value* product = ir_.CreateMul(wide_a, widen(b));
      Value* shift = widen(bits);
      Value* half = ir_.CreateLShr(ir_.CreateShl(llvm::ConstantInt::get(wide, 1), shift), 1);
      if (away_from_zero) half = ir_.CreateAdd(half, ir_.CreateAShr(product, 63));
      results[odd] =
          ir_.CreateBitCast(ir_.CreateAShr(ir_.CreateAdd(product, half), shift), integers());
    }
    llvm::SmallVector<int> order;
    for (int lane = 0; lane < lanes_; ++lane) order.push_back(lane / 2 * 2 + lane % 2 * lanes_);
    return ir_.CreateShuffleVector(results[0], results[1], order);
  }

  Value* DoubleProduct(Value* a, Value* high_word, Value* low_word) {
    llvm::Type* doubles = FixedVectorType::get(ir_.getDoubleTy(), lanes_);
    const auto number = [&](double value) { return llvm::ConstantFP::get(doubles, value); };
    llvm::SmallVector<int> order;
    for (int word = 0; word < 2 * lanes_; ++word) order.push_back(word / 2 + word % 2 * lanes_);
    Value* factor = ir_.CreateBitCast(ir_.CreateShuffleVector(low_word, high_word, order), doubles);
    Value* x = ir_.CreateFMul(ir_.CreateSIToFP(a, doubles), factor);
    x = ir_.CreateSelect(ir_.CreateFCmpOGT(x, number(INT32_MIN)), x, number(INT32_MIN));
    x = ir_.CreateSelect(ir_.CreateFCmpOLT(x, number(INT32_MAX)), x, number(INT32_MAX));
    // Adds just under 0.5, since adding 0.5 would round the largest double below 0.5 up to 1.
    Value* half = ir_.CreateCopySign(number(std::nextafter(0.5, 0.0)), x);
    return ir_.CreateFPToSI(ir_.CreateFAdd(x, half), integers());
  }

  // These two convert between elements as they are stored and 32-bit lanes.
  Value* Widen(Value* stored, Element element, Narrowing narrowing = Narrowing::kLowWord) {
    if (IsFloat(element)) return ir_.CreateFPCast(stored, floats());
    if (element == Element::kI64 && narrowing == Narrowing::kNearestFloat) {
      return ir_.CreateSIToFP(stored, floats());
    }
    if (element == Element::kI64 && narrowing == Narrowing::kSaturated) {
      const auto bound = [&](int64_t n) {
        return llvm::ConstantInt::getSigned(stored->getType(), n);
      };
      stored = ir_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, stored, bound(INT32_MAX));
      stored = ir_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, stored, bound(INT32_MIN));
    }
    Value* bits = ir_.CreateIntCast(stored, integers(), element != Element::kU8);
    return ir_.CreateBitCast(element == Element::kBF16 ? ir_.CreateShl(bits, 16) : bits, floats());
  }

  Value* Narrow(Value* vector, Element element) {
    if (IsFloat(element)) return ir_.CreateFPCast(vector, VectorOf(element));
    Value* bits = ir_.CreateBitCast(vector, integers());
    if (element == Element::kBF16) {  // Rounds to the nearest even number, and keeps a NaN one.
      const auto number = [&](int n) { return llvm::ConstantInt::get(integers(), n); };
      Value* upper = ir_.CreateLShr(bits, 16);
      Value* bias = ir_.CreateAdd(ir_.CreateAnd(upper, 1), number(0x7fff));
      bits = ir_.CreateSelect(ir_.CreateFCmpUNO(vector, vector), ir_.CreateOr(upper, 0x40),
                              ir_.CreateLShr(ir_.CreateAdd(bits, bias), 16));
    }
    return ir_.CreateIntCast(bits, VectorOf(element), true);
  }

  Value* Load(Address from, Value* lanes, Value* step, Narrowing narrowing) {
    const llvm::Align alignment(BytesOf(from.element));
    const std::optional<int64_t> count = NumberOf(lanes), stride = NumberOf(step);
    llvm::Type* type = VectorOf(from.element);
    Value* stored = llvm::Constant::getNullValue(type);
    if (stride == 0) {
      stored = ir_.CreateVectorSplat(lanes_, ir_.CreateLoad(TypeOf(from.element), from.pointer));
    } else if (stride == 1 && count == lanes_) {
      stored = ir_.CreateAlignedLoad(type, from.pointer, alignment);
    } else if (stride == 1 && count != 1) {
      stored = ir_.CreateMaskedLoad(type, from.pointer, alignment, FirstLanes(lanes), stored);
    } else if (!count) {
      stored =
          ir_.CreateMaskedGather(type, Spaced(from, step), alignment, FirstLanes(lanes), stored);
    } else {
      for (int64_t lane = 0; lane < *count; ++lane) {
        Value* element = ir_.CreateLoad(TypeOf(from.element), At(from, lane, step));
        stored = ir_.CreateInsertElement(stored, element, lane);
      }
    }
    return Widen(stored, from.element, narrowing);
  }

  Value* LoadInteger(Address from) {
    Value* stored = ir_.CreateLoad(ir_.getIntNTy(8 * BytesOf(from.element)), from.pointer);
    return ir_.CreateIntCast(stored, ir_.getInt64Ty(), /*isSigned=*/from.element != Element::kU8);
  }

  Value* LoadWord(Value* from) {
    return ir_.CreateVectorSplat(lanes_,
                                 ir_.CreateAlignedLoad(ir_.getInt32Ty(), from, llvm::Align(1)));
  }

  Value* Gather(Address table, Value* indices) {
    Value* pointers = ir_.CreateGEP(TypeOf(table.element), table.pointer, indices);
    const llvm::Align alignment(BytesOf(table.element));
    return Widen(ir_.CreateMaskedGather(VectorOf(table.element), pointers, alignment),
                 table.element);
  }

  void Store(Address to, Value* vector, Value* lanes, Value* step) {
    const llvm::Align alignment(BytesOf(to.element));
    const std::optional<int64_t> count = NumberOf(lanes), stride = NumberOf(step);
    Value* stored = Narrow(vector, to.element);
    if (stride == 1 && count == lanes_) {
      ir_.CreateAlignedStore(stored, to.pointer, alignment);
    } else if (stride == 1 && count != 1) {
      ir_.CreateMaskedStore(stored, to.pointer, alignment, FirstLanes(lanes));
    } else if (!count) {
      ir_.CreateMaskedScatter(stored, Spaced(to, step), alignment, FirstLanes(lanes));
    } else {
      for (int64_t lane = 0; lane < *count; ++lane) {
        Value* element = ir_.CreateExtractElement(stored, lane);
        ir_.CreateStore(element, At(to, lane, step));
      }
    }
  }

 private:
  // LLVM would call a library to round to bfloat16, so those elements are handled as their bits.
  static bool IsFloat(Element element) {
    return element == Element::kF32 || element == Element::kF16;
  }

  static std::optional<int64_t> NumberOf(Value* value) {
    const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(value);
    return constant ? std::optional(constant->getSExtValue()) : std::nullopt;
  }

  static llvm::Intrinsic::ID Named(const std::string& name) {
    return name.empty() ? llvm::Intrinsic::not_intrinsic : llvm::Intrinsic::lookupIntrinsicID(name);
  }

  Value* At(Address address, int64_t lane, Value* step) {
    return ir_.CreateGEP(TypeOf(address.element), address.pointer,
                         ir_.CreateMul(ir_.getInt64(lane), step));
  }

  // A pointer for each lane.
  Value* Spaced(Address address, Value* step) {
    Value* offsets = ir_.CreateMul(LaneNumbers(Element::kI64), ir_.CreateVectorSplat(lanes_, step));
    return ir_.CreateGEP(TypeOf(address.element), address.pointer, offsets);
  }

  llvm::IRBuilder<>& ir_;
  const Processor& processor_;
  const int lanes_;
};

}  // namespace graphwright::jit
