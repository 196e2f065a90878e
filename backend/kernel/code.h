// A small language for vector kernels, embedded in C++. C++ loops and branches run while a kernel
// is recorded, and so unroll it; For and If run when the kernel does.
//
//   Code twice = Record(unit, [](Int task) {
//     const Ptr p = Argument(0) + task * Lanes();
//     Store(p, 2 * Load(p, Lanes()), Lanes());
//   });
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "backend/kernel/extent.h"
#include "backend/kernel/program.h"

namespace graphwright::jit {

struct Code {
  Program program;
  // The open extents that the program takes as arguments, after its pointers and its report.
  std::vector<Extent> sizes;
};

// Records a kernel that runs `body` for each task. All else in this file is for use within `body`.
struct Int;
Code Record(VectorUnit unit, const std::function<void(Int task)>& body);
int Lanes();

// Integers and pointers keep their constant term apart, so that the addresses of an unrolled tile
// come out as one register and many displacements.
struct Int {
  Int(int64_t number) : constant(number) {}  // Implicit: numbers are integers.
  Int(Extent extent);                        // An open one becomes an argument.
  Int(int term, int64_t constant) : term(term), constant(constant) {}

  bool is_number() const { return term == Instruction::kNone; }

  int term = Instruction::kNone;
  int64_t constant = 0;
};

struct Ptr {
  int base;
  int64_t displacement = 0;
};

struct Bool {
  int id;
};

struct Mask {
  int id;
};

// A mask that costs no instruction. It may be given to &, to Select and to the accesses of warp.h.
inline constexpr Mask kAllLanes = {Instruction::kNone};

struct Vec {
  Vec(float number);  // Implicit: the number in every lane.
  static Vec FromId(int id);

  int id = Instruction::kNone;

 private:
  Vec() = default;
};

// A vector of 32-bit integers, whose arithmetic wraps around. Memory and variables hold its bits.
struct IntVec {
  IntVec(int32_t number);  // Implicit: the number in every lane.
  static IntVec FromBits(Vec bits);
  static IntVec FromId(int id);
  Vec bits() const;

  int id = Instruction::kNone;

 private:
  IntVec() = default;
};

using Vecs = std::vector<Vec>;

// A vector that loops may change.
class Var {
 public:
  explicit Var(Vec initial);
  Var(Var&&) = default;

  operator Vec() const;
  void Set(Vec value);

 private:
  int id_;
};

Int operator+(Int a, Int b);
Int operator-(Int a, Int b);
Int operator*(Int a, Int b);
// `a` must not be negative.
Int operator/(Int a, Int b);
Int operator%(Int a, Int b);
Int Ceiling(Int a, int64_t divisor);
Int Min(Int a, Int b);
Int Max(Int a, Int b);
Bool operator<(Int a, Int b);
Bool operator==(Int a, Int b);
Bool InRange(Int index, Int size);
Bool operator&(Bool a, Bool b);
Bool operator|(Bool a, Bool b);

Ptr Argument(int index);
Ptr StackFloats(int64_t count);
Ptr Scratch();  // As many floats as the kernel asks for.
Ptr operator+(Ptr pointer, Int elements);
Ptr Select(Bool condition, Ptr a, Ptr b);

// These touch `lanes` elements and no others. A stride of 0 loads one into every lane. If `lanes`
// is not a number, it may be below zero or above a vector's.
Vec Load(Ptr from, Int lanes, Int stride = 1, Narrowing narrowing = Narrowing::kLowWord);
// For memory that the kernel does not change: equal loads are one.
Vec LoadConstant(Ptr from, Int lanes, Int stride = 1, Narrowing narrowing = Narrowing::kLowWord);
Vec LoadSplat(Ptr from);
IntVec LoadWordSplat(Ptr from);  // Of as many elements as fill a lane.
Int LoadInt(Ptr from);
Vec Gather(Ptr table, IntVec indices);
void Store(Ptr to, Vec value, Int lanes, Int stride = 1);
// Makes the run fail over a number, which must not be zero.
void Report(Int number);
// A hint; the address need not be valid.
void Prefetch(Ptr address);

Vec ToVec(Int value);
Vec operator+(Vec a, Vec b);
Vec operator-(Vec a, Vec b);
Vec operator*(Vec a, Vec b);
Vec operator/(Vec a, Vec b);
Vec operator-(Vec a);
Vec MultiplyAdd(Vec a, Vec b, Vec c);
Vec Abs(Vec a);
Vec CopySign(Vec magnitude, Vec sign);
Vec Sqrt(Vec a);
Vec Floor(Vec a);
Vec Ceil(Vec a);
Vec RoundEven(Vec a);
Vec TimesTwoToThe(Vec a, Vec whole_exponent);
Vec RoundTo(Element element, Vec a);
Vec ZipLow(Vec a, Vec b);
Vec ZipHigh(Vec a, Vec b);

// False where either side is NaN.
Mask operator<(Vec a, Vec b);
Mask operator==(Vec a, Vec b);
Mask FirstLanes(Int count);
Vec Select(Mask condition, Vec a, Vec b);

Mask operator&(Mask a, Mask b);
Mask operator|(Mask a, Mask b);

IntVec LaneNumbers();
IntVec Truncate(Vec a);  // Unspecified where it does not fit.
Vec ToFloats(IntVec a);
IntVec operator+(IntVec a, IntVec b);
IntVec operator-(IntVec a, IntVec b);
IntVec operator*(IntVec a, IntVec b);
IntVec operator&(IntVec a, IntVec b);
IntVec operator|(IntVec a, IntVec b);
IntVec operator<<(IntVec a, IntVec bits);
IntVec operator>>(IntVec a, IntVec bits);
Mask operator<(IntVec a, IntVec b);
Mask operator==(IntVec a, IntVec b);
IntVec Select(Mask condition, IntVec a, IntVec b);
IntVec Larger(IntVec a, IntVec b);
IntVec Smaller(IntVec a, IntVec b);
// Each lane of `a` and `b` is two signed 16-bit numbers.
IntVec AddPairProducts(IntVec a, IntVec b, IntVec sum);
// Each lane of `a` is four unsigned bytes, and of `b` four signed ones. The unit must have this.
IntVec AddByteProducts(IntVec a, IntVec b, IntVec sum);
// a * b / 2^bits, from the 64-bit product, for 1 to 62 bits.
enum class Halves { kUp, kAwayFromZero };
IntVec ShiftedProduct(IntVec a, IntVec b, IntVec bits, Halves halves);
// `a` times the double with these words, as a double. Halves go away from zero, the result
// saturates, and NaN gives the lowest integer.
IntVec DoubleProduct(IntVec a, IntVec high_word, IntVec low_word);

// Runs the tasks [first, end) of another kernel on these arguments. Its code is copied in.
// It may have no open sizes.
void Call(const Code& kernel, std::span<const Ptr> arguments, Int first, Int end);

// A loop that is known to run once, or never, leaves no loop in the code.
void For(Int begin, Int end, const std::function<void(Int)>& body);
void For(Int begin, Int end, int64_t step, const std::function<void(Int)>& body);
void If(Bool condition, const std::function<void()>& body);

}  // namespace graphwright::jit
