// A small language for vector kernels, embedded in C++. C++ loops and branches run while a kernel
// is recorded, and so unroll it; For and If run when the kernel does.
//
//   Program twice = Record(unit, [](Int task) {
//     const Ptr p = Argument(0) + task * Lanes();
//     Store(p, 2 * Load(p, Lanes()), Lanes());
//   });
#pragma once

#include <cstdint>
#include <functional>

#include "backend/jit/codegen/program.h"

namespace graphwright::jit {

// Records a kernel that runs `body` for each task. All else in this file is for use within `body`.
struct Int;
Program Record(VectorUnit unit, const std::function<void(Int task)>& body);
int Lanes();

// Integers and pointers keep their constant term apart, so that the addresses of an unrolled tile
// come out as one register and many displacements.
struct Int {
  Int(int64_t number) : constant(number) {}  // Implicit: numbers are integers.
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

struct Vec {
  Vec(float number);  // Implicit: the number in every lane.
  static Vec FromId(int id);

  int id = Instruction::kNone;

 private:
  Vec() = default;
};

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
Int operator/(Int a, int64_t b);
Int operator%(Int a, int64_t b);
Int Min(Int a, Int b);
Int Max(Int a, Int b);
Bool operator<(Int a, Int b);
Bool operator==(Int a, Int b);
Bool InRange(Int index, Int size);
Bool operator&(Bool a, Bool b);
Bool operator|(Bool a, Bool b);

Ptr Argument(int index);
Ptr StackFloats(int64_t count);
Ptr operator+(Ptr pointer, Int floats);
Ptr Select(Bool condition, Ptr a, Ptr b);

// These touch `lanes` floats and no others. A stride of 0 loads one float into every lane.
Vec Load(Ptr from, int lanes, int64_t stride = 1);
Vec LoadSplat(Ptr from);
void Store(Ptr to, Vec value, int lanes, int64_t stride = 1);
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
Vec ZipLow(Vec a, Vec b);
Vec ZipHigh(Vec a, Vec b);

// False where either side is NaN.
Mask operator<(Vec a, Vec b);
Mask operator==(Vec a, Vec b);
Mask FirstLanes(int count);
Vec Select(Mask condition, Vec a, Vec b);

// A loop that is known to run once, or never, leaves no loop in the code.
void For(Int begin, Int end, const std::function<void(Int)>& body);
void For(Int begin, Int end, int64_t step, const std::function<void(Int)>& body);
void If(Bool condition, const std::function<void()>& body);

}  // namespace graphwright::jit
