#include "backend/cuda/kernels/tile.h"

#include <algorithm>
#include <limits>

#include "backend/kernel/reducer.h"

namespace graphwright::jit::cuda {
namespace {

constexpr int kNumbersPerLane = kRowsPerLane * kLongestRun;
constexpr int32_t kUnitOfTf32 = 1 << 13;  // In the last place of a float32.

// `sums` holds the lane's two rows one after the other. An instruction computes every other column
// of the tile, and takes two words of each row.
Vecs WithProduct(Vecs sums, const Tile& a, const Tile& b, MatrixFactors factors) {
  for (size_t k = 0; k < a[0].size(); k += 2) {
    for (int odd : {0, 1}) {
      const std::array<Vec, 4> result = MatrixProduct(
          factors, {a[0][k], a[1][k], a[0][k + 1], a[1][k + 1]}, {b[odd][k], b[odd][k + 1]},
          {sums[odd], sums[odd + 2], sums[odd + 4], sums[odd + 6]});
      for (int i = 0; i < 4; ++i) sums[odd + 2 * i] = result[i];
    }
  }
  return sums;
}

// The rest of an infinite factor means nothing, and its leading product alone is what float32
// gives. The rest of the largest float is rounded up, which must not make one times that number
// infinite.
Vec Corrected(Vec leading, Vec correction) {
  constexpr float kJustBelowOne = 1 - 1.0F / kUnitOfTf32;
  const Vec share = Select(Abs(leading) < 0x1p127F, Vec(1), Vec(kJustBelowOne));
  const Vec sum = MultiplyAdd(correction, share, leading);
  return Select(Abs(leading) < std::numeric_limits<float>::infinity(), sum, leading);
}

void Set(std::vector<Var>& variables, const Vecs& values) {
  for (size_t i = 0; i < values.size(); ++i) variables[i].Set(values[i]);
}

Mask IsWithin(Index index, Axis axis) {
  return axis.size.IsMultipleOf(kTileSide) ? kAllLanes : InRange(index, axis.size);
}

}  // namespace

Tile LoadTile(const Array& array, Index origin, Axis rows, Axis columns, Index row, Index column) {
  const bool runs_down = rows.stride == 1 && columns.stride != 1;
  const int height = runs_down ? std::min(kRowsPerLane, RunLengthIn(rows.size)) : 1;
  const int width = runs_down ? 1 : RunLengthIn(columns.size);
  Tile tile = {Vecs(kLongestRun, 0), Vecs(kLongestRun, 0)};
  for (int half = 0; half < kRowsPerLane; half += height) {
    for (int i = 0; i < kLongestRun; i += width) {
      const Index y = row + TileRow(half), x = column + TileColumn() + i;
      const Vecs run =
          array.Read(origin + y * rows.stride + x * columns.stride, runs_down ? rows : columns,
                     height * width, IsWithin(y, rows) & IsWithin(x, columns));
      for (int k = 0; k < std::ssize(run); ++k) tile[half + k / width][i + k % width] = run[k];
    }
  }
  return tile;
}

Factor::Factor(const Tile& tile, Precision precision) {
  for (int half = 0; half < kRowsPerLane; ++half) {
    const Vecs& row = tile[half];
    if (precision == Precision::kF16) {
      leading[half] = {PackHalves(row[0], row[1]), PackHalves(row[2], row[3])};
      continue;
    }
    for (const Vec x : row) {
      // The sum makes a NaN a quiet one, which stays a NaN without its low bits.
      const Vec quiet = x + 0;
      if (precision == Precision::kTf32) {
        leading[half].push_back(RoundToTf32(quiet));
        continue;
      }
      // Rounding could overflow, so the leading part is cut. The instruction cuts the rest, which
      // is therefore raised by half a unit.
      leading[half].push_back((IntVec::FromBits(quiet) & -kUnitOfTf32).bits());
      rest[half].push_back((IntVec::FromBits(x - leading[half].back()) + kUnitOfTf32 / 2).bits());
    }
  }
}

TileSum::TileSum(Precision precision)
    : precision_(precision),
      leading_(Accumulators(kNumbersPerLane, 0)),
      corrections_(Accumulators(precision == Precision::kF32 ? kNumbersPerLane : 0, 0)) {}

void TileSum::AddProduct(const Factor& a, const Factor& b) {
  using enum MatrixFactors;
  if (precision_ != Precision::kF32) {
    return Set(leading_, WithProduct({leading_.begin(), leading_.end()}, a.leading, b.leading,
                                     precision_ == Precision::kF16 ? kHalves : kTf32));
  }
  const Vecs product = WithProduct(Vecs(kNumbersPerLane, 0), a.leading, b.leading, kTf32);
  for (int i = 0; i < kNumbersPerLane; ++i) leading_[i].Set(leading_[i] + product[i]);
  const Vecs partly =
      WithProduct({corrections_.begin(), corrections_.end()}, a.rest, b.leading, kTf32);
  Set(corrections_, WithProduct(partly, a.leading, b.rest, kTf32));
}

Tile TileSum::Total() const {
  Tile total;
  for (int i = 0; i < kNumbersPerLane; ++i) {
    total[i / kLongestRun].push_back(
        corrections_.empty() ? Vec(leading_[i]) : Corrected(leading_[i], corrections_[i]));
  }
  return total;
}

}  // namespace graphwright::jit::cuda
