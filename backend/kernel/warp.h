// What the language of code.h gains on a GPU. There a task is a warp, whose 32 threads are the
// lanes of a vector. For and If depend on no lane, so the threads of a warp never part.
//
// Each lane has an address of its own, so these loads and stores take the place of code.h's.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "backend/kernel/code.h"

namespace graphwright::jit {

inline constexpr int kWarpLanes = 32;

// Each `warps` successive tasks form a block, which has shared memory and barriers in common.
Code RecordBlocks(int warps, const std::function<void(Int task)>& body);

// A 32-bit index for each lane. Like Int, it keeps its constant term apart.
struct Index {
  Index(int64_t number) : constant(number) {}  // Implicit, as are the next two.
  Index(Int same_in_each_lane);
  Index(Extent extent) : Index(Int(extent)) {}
  explicit Index(IntVec vector) : term(vector.id) {}
  Index(int term, int64_t constant) : term(term), constant(constant) {}

  bool is_number() const { return term == Instruction::kNone; }
  IntVec vector() const;

  int term = Instruction::kNone;
  int64_t constant = 0;
};

Index operator+(Index a, Index b);
Index operator*(Index a, Index b);
// `a` must not be negative.
Index operator/(Index a, Index b);
Index operator%(Index a, Index b);
Mask InRange(Index index, Index size);
inline Index Lane() { return Index(LaneNumbers()); }

// The value of a vector whose lanes are all equal.
Int Uniform(IntVec vector);
// Each lane gets the value of the lane whose number differs from its own in these bits.
Vec Exchange(Vec value, int lane_bits);

Ptr SharedFloats(int64_t count);
// Waits for all warps of the block. Only then may a lane read what another has stored.
void Barrier();

// Each lane of `mask` touches `count` successive elements, which is 1, 2 or 4. They take at most 16
// bytes, and are aligned to as many. The other lanes load zeros. Equal loads from an argument are
// one, so a kernel must not load what it has stored there.
Vecs LoadEach(Ptr from, Index offset, int count, Mask mask = kAllLanes,
              Narrowing narrowing = Narrowing::kLowWord);
Vecs LoadShared(Ptr from, Index offset, int count);
void StoreEach(Ptr to, Index offset, std::span<const Vec> values, Mask mask = kAllLanes);

// The nearest number with the 10 fraction bits of TF32. Halves go away from zero.
Vec RoundToTf32(Vec a);
// The bits of two float16 numbers, `low` in the lower half.
Vec PackHalves(Vec low, Vec high);
// The tensor cores' instruction: see kMatrixProduct.
std::array<Vec, 4> MatrixProduct(MatrixFactors factors, const std::array<Vec, 4>& a,
                                 const std::array<Vec, 2>& b, const std::array<Vec, 4>& sums);

}  // namespace graphwright::jit
