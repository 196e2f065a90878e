// Convolutions and matrix products are one kernel, an implicit GEMM on the tensor cores. A row is
// an output pixel, whose inputs are read in place; a tap in the padding is a masked load. Each warp
// loads its operands straight into registers, and neighbouring warps meet in the L1 cache.
#pragma once

#include <vector>

#include "backend/cuda/kernels/tile.h"

namespace graphwright::jit::cuda {

struct Gemm {
  Array inputs;
  // The rows run over these axes of the inputs, and within those over the window's outputs.
  Layout rows;
  std::vector<SlidingAxis> window;
  Axis channels;  // Of the inputs, as many as one product sums for each tap.

  // Its last two axes are terms and columns. If it is packed, only their sizes matter.
  Array weights;
  bool is_packed = false;

  // Where the operands of each of several independent products begin. Their results lie one below
  // the other (a batch) or side by side (the groups of a convolution).
  Layout product_inputs;
  Layout product_weights;
  bool side_by_side = false;

  Precision precision = Precision::kF32;
  bool has_half_results = false;  // Whether the sums are rounded to float16 before the epilogue.

  Extent all_rows() const;
  Axis terms() const { return weights.layout.axes.end()[-2]; }
  Axis columns() const { return weights.layout.columns(); }
};

// Packed weights are the tiles of the transposed matrix, row by row, each in the order of the
// lanes.
int64_t PackedSize(int64_t terms, int64_t columns);
int64_t PackedPlace(int64_t terms, int64_t term, int64_t column);

Kernel GenerateGemm(int multiprocessors, const Gemm& gemm, const Epilogue& epilogue);

}  // namespace graphwright::jit::cuda
