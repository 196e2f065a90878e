// A kernel as plain data: what code.h records and the compiler translates.
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

namespace graphwright::jit {

// All that a kernel generator knows of the machine.
struct VectorUnit {
  int lanes = 0;  // Floats per vector.
  int registers = 0;
};

// Operands are named a, b and c; immediates are named i and j. A value is a 64-bit integer, a
// pointer to floats, a vector of floats, a condition, or a mask of one condition per lane.
enum class Opcode : uint8_t {
  kInteger,    // i
  kSplat,      // The float with the bits i, in every lane.
  kFirstTask,  // The kernel runs the tasks [first, end).
  kEndTask,
  kArgument,  // Pointer number i.
  kStack,     // A pointer to i floats of scratch space.

  // On integers or vectors. Integers are divided only when they are not negative.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kLess,
  kEqual,
  kSelect,  // a ? b : c, on pointers too.

  kBelow,  // 0 <= a < b
  kBoth,
  kEither,
  kOffset,    // The pointer a, advanced by b floats.
  kToVector,  // The integer a, as a float in every lane.

  kMultiplyAdd,  // a * b + c, fused where the machine can.
  kNegate,
  kAbs,
  kCopySign,
  kSqrt,
  kFloor,
  kCeil,
  kRoundEven,
  kScale,       // a * 2^b, where b is whole and at most 250 in size.
  kZip,         // Interleaves the lower (i = 0) or upper (i = 1) halves of a and b.
  kFirstLanes,  // The mask of the first i lanes.

  kLoad,   // i lanes from a, j floats apart. The other lanes are unspecified.
  kStore,  // i lanes of b to a, j floats apart.
  kPrefetch,

  kVariable,  // Holds a at first.
  kGet,
  kSet,
  kFor,  // Yields a, a + i, ... below b, to the instructions before the matching kEnd.
  kIf,
  kEnd,
};

struct Instruction {
  static constexpr int kNone = -1;

  Opcode opcode;
  // The positions of earlier instructions.
  int a = kNone;
  int b = kNone;
  int c = kNone;
  int64_t i = 0;
  int64_t j = 0;

  auto operator<=>(const Instruction&) const = default;
};

// Equal programs are the same kernel, so a program is its own cache key.
using Program = std::vector<Instruction>;

}  // namespace graphwright::jit
