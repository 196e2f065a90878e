// A kernel as plain data: what code.h records and the compiler translates.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <vector>

namespace graphwright::jit {

// The vector hardware that a kernel is generated for. The device fills it in.
struct VectorUnit {
  int lanes = 0;  // Floats per vector.
  int registers = 0;
  int multiply_adds_per_cycle = 2;    // Of whole vectors.
  bool multiplies_bytes = false;      // Whether kAddByteProducts may be used.
  int64_t cached_floats = 256 << 10;  // What fits in the cache that a core has to itself.
  int threads = 1;
};

// How the elements of an array are stored. A load widens each to a 32-bit lane, which holds a float
// or the bits of an integer. A store truncates or extends an integer, and rounds a float.
enum class Element : uint8_t { kF32, kF16, kBF16, kI32, kI16, kI8, kU8, kI64 };

constexpr int BytesOf(Element element) {
  constexpr int kBytes[] = {4, 2, 2, 4, 2, 1, 1, 8};
  return kBytes[static_cast<int>(element)];
}

// What a lane gets of an element that has 64 bits.
enum class Narrowing : uint8_t { kLowWord, kSaturated, kNearestFloat };

// What the words of a tensor core's factors hold: one TF32 number, or two of float16.
enum class MatrixFactors : uint8_t { kTf32, kHalves };

// Operands are named a, b, c and d; immediates are named i and j. A value is a 64-bit integer, a
// pointer to elements, a vector of floats or of 32-bit integers, a condition, or a mask of one
// condition per lane.
enum class Opcode : uint8_t {
  kInteger,    // i
  kSplat,      // The float with the bits i, in every lane.
  kFirstTask,  // The kernel runs the tasks [first, end). On a GPU, i of them form a block.
  kEndTask,
  kArgument,  // Pointer number i, to elements of type j.
  kSize,      // Argument number i, which is an integer.
  kStack,     // A pointer to i floats on the stack.
  kScratch,   // A pointer to floats that are this thread's alone.

  // On integers or vectors. Integers are divided only when they are not negative.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kLess,
  kEqual,
  kSelect,  // a ? b : c, on pointers too.

  kBelow,  // 0 <= a < b, on integers or their vectors.
  kBoth,   // On conditions, masks or the bits of integers.
  kEither,
  kOffset,    // The pointer a, advanced by b elements.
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
  kFirstLanes,  // The mask of the first a lanes.
  kRoundTo,     // The nearest number that an element of type i holds.

  kAsIntegers,  // These two keep the bits.
  kAsFloats,
  kToIntegers,  // These two keep the value. The first drops the fraction of a float that fits.
  kToFloats,
  kLaneNumbers,
  kShiftLeft,
  kShiftRight,       // With the sign.
  kAddPairProducts,  // c + the two products of the 16-bit halves of a and b.
  kAddByteProducts,  // c + the four products of the unsigned bytes of a and the signed ones of b.
  kShiftedProduct,   // a * b / 2^c for c > 0, rounded. Halves go up, or away from zero if i is set.
  kDoubleProduct,    // a times the double with the words b and c, rounded as DoubleProduct says.

  kLoad,      // b lanes from a, c elements apart, narrowed by i. The others are zero unless c is.
  kLoadWord,  // The 32 bits at a, in every lane.
  kLoadInteger,  // The integer at a. It has 64 bits unless the elements are kI32.
  kGather,       // In each lane the element of a that the lane of b names.
  kStore,        // c lanes of b to a, d elements apart.
  kReport,       // Leaves the integer a in argument number i, for the executor to find.
  kPrefetch,

  // Only on a GPU, which in turn has no kLoad, kStore or kZip. See warp.h.
  kSpread,    // The integer a, in every lane.
  kUniform,   // The integer that every lane of a holds.
  kExchange,  // The lanes of a, each swapped with the one whose number differs in the bits i.
  kShared,    // A pointer to i floats that the warps of a block share.
  kBarrier,
  kBundle,    // Up to four vectors, as one operand.
  kPart,      // Vector number i of a bundle.
  kLoadEach,  // A bundle of i elements at a + b, narrowed by j, for the lanes of the mask c or all.
  kStoreEach,  // The same for storing the bundle d.
  kRoundToTf32,
  kPackHalves,
  // The bundle c + a * b, for 16 by 8 sums and the MatrixFactors i. With g = lane / 4 and
  // t = lane % 4, a lane has the words (g, t), (g + 8, t), (g, t + 4) and (g + 8, t + 4) of a; the
  // words (t, g) and (t + 4, g) of b; and the sums (g, 2t), (g, 2t + 1), (g + 8, 2t), (g + 8, 2t +
  // 1).
  kMatrixProduct,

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
  int d = kNone;

  auto operator<=>(const Instruction&) const = default;
};

// Equal programs are the same kernel, so a program is its own cache key.
using Program = std::vector<Instruction>;

inline int WarpsPerBlock(const Program& program) {
  return static_cast<int>(std::ranges::find(program, Opcode::kFirstTask, &Instruction::opcode)->i);
}

}  // namespace graphwright::jit
