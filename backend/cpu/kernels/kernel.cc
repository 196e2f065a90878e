#include "backend/cpu/kernels/kernel.h"

#include <algorithm>

namespace graphwright::jit {

void InBlock(Int index, int64_t size, int block_length, const BlockBody& body) {
  const int64_t full_blocks = size / block_length;
  const int rest = static_cast<int>(size % block_length);
  if (size <= block_length) {
    body(0, static_cast<int>(size));
  } else if (rest == 0) {
    body(index * block_length, block_length);
  } else {
    If(index < full_blocks, [&] { body(index * block_length, block_length); });
    If(index == full_blocks, [&] { body(size - rest, rest); });
  }
}

void ForBlocks(int64_t size, int block_length, const BlockBody& body) {
  const int rest = static_cast<int>(size % block_length);
  For(0, size - rest, block_length, [&](Int start) { body(start, block_length); });
  if (rest > 0) body(size - rest, rest);
}

std::vector<int> VectorLengths(int block_length) {
  std::vector<int> lengths;
  for (int left = block_length; left > 0; left -= Lanes()) {
    lengths.push_back(std::min(left, Lanes()));
  }
  return lengths;
}

void ForVectors(Int size, const std::function<void(Int start, Int lanes)>& body) {
  if (size.is_number()) return ForBlocks(size.constant, Lanes(), body);
  const Int whole = size / Lanes() * Lanes();
  For(0, whole, Lanes(), [&](Int start) { body(start, Lanes()); });
  If(whole < size, [&] { body(whole, size - whole); });
}

void InVectors(Int index, Extent size, int vectors,
               const std::function<void(Int start, const std::vector<Int>& lanes)>& body) {
  if (!size.is_open()) {
    return InBlock(index, size, vectors * Lanes(), [&](Int start, int length) {
      const std::vector<int> lengths = VectorLengths(length);
      body(start, {lengths.begin(), lengths.end()});
    });
  }
  const Int start = index * (vectors * Lanes());
  std::vector<Int> lanes;
  for (int v = 0; v < vectors; ++v) lanes.push_back(Int(size) - start - v * Lanes());
  body(start, lanes);
}

void AddOuterProducts(std::vector<Var>& sums, int vectors, Int depth,
                      const std::function<Ptr(int r, Int k)>& scalar,
                      const std::function<Vec(int v, Int k)>& vector) {
  For(0, depth, [&](Int k) {
    std::vector<Vec> factors;
    for (int v = 0; v < vectors; ++v) factors.push_back(vector(v, k));
    for (int r = 0; r < std::ssize(sums) / vectors; ++r) {
      const Vec factor = LoadSplat(scalar(r, k));
      for (int v = 0; v < vectors; ++v) {
        AddProduct(sums[r * vectors + v], factor, factors[v], Factors::kFloats);
      }
    }
  });
}

void AddProduct(Var& sum, Vec input, Vec weight, Factors factors) {
  if (factors == Factors::kFloats) return sum.Set(MultiplyAdd(input, weight, sum));
  const IntVec inputs = IntVec::FromBits(input), weights = IntVec::FromBits(weight);
  const auto add = factors == Factors::kPairs ? AddPairProducts : AddByteProducts;
  sum.Set(add(inputs, weights, IntVec::FromBits(sum)).bits());
}

}  // namespace graphwright::jit
