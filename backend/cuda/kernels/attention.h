// Attention on the tensor cores, with a running softmax (see Attention in kernel/problems.h). A
// warp takes 16 queries, and the keys in tiles of 16.
#pragma once

#include <vector>

#include "backend/cuda/kernels/tile.h"
#include "backend/kernel/problems.h"

namespace graphwright::jit::cuda {

// Beyond this, the sums of a warp would not fit its registers.
inline constexpr int64_t kDeepestAttention = 128;

// `inputs` are the queries, the keys, the values, and then the terms. The layouts in `attention`
// take the place of theirs.
Kernel GenerateAttention(int multiprocessors, Precision precision, const Attention& attention,
                         const std::vector<Array>& inputs, const Epilogue& epilogue);

}  // namespace graphwright::jit::cuda
