#include "backend/kernel/warp.h"

#include <utility>

#include "backend/kernel/recorder.h"

namespace graphwright::jit {
namespace {

using enum Opcode;

int NumberId(int64_t number) { return IntVec(static_cast<int32_t>(number)).id; }
int TermId(Index index) { return index.is_number() ? NumberId(0) : index.term; }

int Bundle(std::span<const Vec> vectors) {
  const auto id = [&](size_t i) { return i < vectors.size() ? vectors[i].id : Instruction::kNone; };
  return Pure({.opcode = kBundle, .a = id(0), .b = id(1), .c = id(2), .d = id(3)});
}

Vec Part(int bundle, int index) {
  return Vec::FromId(Pure({.opcode = kPart, .a = bundle, .i = index}));
}

Vecs Parts(int bundle, int count) {
  Vecs parts;
  for (int i = 0; i < count; ++i) parts.push_back(Part(bundle, i));
  return parts;
}

Instruction LoadInstruction(Ptr from, Index offset, int count, Mask mask, Narrowing narrowing) {
  return {kLoadEach, Id(from + offset.constant), TermId(offset), mask.id,
          count,     static_cast<int>(narrowing)};
}

}  // namespace

Code RecordBlocks(int warps, const std::function<void(Int task)>& body) {
  Code code = Record({.lanes = kWarpLanes}, body);
  for (Instruction& instruction : code.program) {
    if (instruction.opcode == kFirstTask) instruction.i = warps;
  }
  return code;
}

Index::Index(Int same_in_each_lane) : constant(same_in_each_lane.constant) {
  if (!same_in_each_lane.is_number()) term = Pure({kSpread, same_in_each_lane.term});
}

IntVec Index::vector() const {
  if (is_number()) return static_cast<int32_t>(constant);
  return IntVec::FromId(constant == 0 ? term : Pure({kAdd, term, NumberId(constant)}));
}

Index operator+(Index a, Index b) {
  const int term = a.is_number() ? b.term : b.is_number() ? a.term : Pure({kAdd, a.term, b.term});
  return {term, a.constant + b.constant};
}

Index operator*(Index a, Index b) {
  if (a.is_number()) std::swap(a, b);
  if (!b.is_number()) return Index(a.vector() * b.vector());
  if (a.is_number() || b.constant == 0) return a.constant * b.constant;
  if (b.constant == 1) return a;
  return {Pure({kMultiply, a.term, NumberId(b.constant)}), a.constant * b.constant};
}

Index operator/(Index a, Index b) {
  if (a.is_number() && b.is_number()) return a.constant / b.constant;
  if (b.is_number() && b.constant == 1) return a;
  return {Pure({kDivide, a.vector().id, b.vector().id}), 0};
}

Index operator%(Index a, Index b) {
  if (a.is_number() && b.is_number()) return a.constant % b.constant;
  if (b.is_number() && b.constant == 1) return 0;
  return Index(a.vector() - (a / b * b).vector());
}

Mask InRange(Index index, Index size) {
  const bool is_known = index.is_number() && size.is_number();
  if (is_known && index.constant >= 0 && index.constant < size.constant) return kAllLanes;
  return {Pure({kBelow, index.vector().id, size.vector().id})};
}

Int Uniform(IntVec vector) { return {Pure({kUniform, vector.id}), 0}; }

Vec Exchange(Vec value, int lane_bits) {
  return Vec::FromId(Pure({.opcode = kExchange, .a = value.id, .i = lane_bits}));
}

Ptr SharedFloats(int64_t count) { return {Effect({.opcode = kShared, .i = count})}; }
void Barrier() { Effect({kBarrier}); }

Vecs LoadEach(Ptr from, Index offset, int count, Mask mask, Narrowing narrowing) {
  return Parts(Pure(LoadInstruction(from, offset, count, mask, narrowing)), count);
}

Vecs LoadShared(Ptr from, Index offset, int count) {
  return Parts(Effect(LoadInstruction(from, offset, count, kAllLanes, {})), count);
}

void StoreEach(Ptr to, Index offset, std::span<const Vec> values, Mask mask) {
  Effect({.opcode = kStoreEach,
          .a = Id(to + offset.constant),
          .b = TermId(offset),
          .c = mask.id,
          .i = std::ssize(values),
          .d = Bundle(values)});
}

Vec RoundToTf32(Vec a) { return Vec::FromId(Pure({kRoundToTf32, a.id})); }
Vec PackHalves(Vec low, Vec high) { return Vec::FromId(Pure({kPackHalves, low.id, high.id})); }

std::array<Vec, 4> MatrixProduct(MatrixFactors factors, const std::array<Vec, 4>& a,
                                 const std::array<Vec, 2>& b, const std::array<Vec, 4>& sums) {
  const int product =
      Pure({kMatrixProduct, Bundle(a), Bundle(b), Bundle(sums), static_cast<int>(factors)});
  return {Part(product, 0), Part(product, 1), Part(product, 2), Part(product, 3)};
}

}  // namespace graphwright::jit
