// Matrix products on the tensor cores, in tiles of 16 by 16 numbers that a warp holds in registers.
//
// Lane 4g + t holds the rows 2g and 2g + 1, and of each the columns 4t to 4t + 3. That is not how
// the instruction numbers them, but a product may take its rows, columns and terms in any order.
// With this one, a lane loads and stores four neighbours at once, and a product can be the next
// factor.
#pragma once

#include <array>
#include <vector>

#include "backend/cuda/kernels/kernel.h"
#include "backend/precision.h"

namespace graphwright::jit::cuda {

inline constexpr int kTileSide = 16;
inline constexpr int kRowsPerLane = 2;

using Tile = std::array<Vecs, kRowsPerLane>;

// The lane's row number `half`, and its first column.
inline Index TileRow(int half) { return Lane() / 4 * 2 + half; }
inline Index TileColumn() { return Lane() % 4 * kLongestRun; }

// The tile at `row` and `column` of the matrix at `origin`, whose axes are among the array's. What
// lies beyond the matrix is zero.
Tile LoadTile(const Array& array, Index origin, Axis rows, Axis columns, Index row, Index column);

// A tile as the instruction reads it.
struct Factor {
  Factor(const Tile& tile, Precision precision);

  Tile leading;
  Tile rest;  // For kF32, what TF32 lacks of each number.
};

// A tile of sums of products.
//
// Tensor cores multiply numbers of 11 bits, and do not round their sums to nearest. For float32
// accuracy, each factor is split in two and three products are taken, and the large one is added
// outside the tensor cores (Ootomo and Yokota, "Recovering single precision accuracy from Tensor
// Cores while surpassing the FP32 theoretical peak performance", 2022).
class TileSum {
 public:
  explicit TileSum(Precision precision);

  // Adds `a` times the transpose of `b`.
  void AddProduct(const Factor& a, const Factor& b);
  Tile Total() const;

 private:
  Precision precision_;
  std::vector<Var> leading_;
  std::vector<Var> corrections_;
};

}  // namespace graphwright::jit::cuda
