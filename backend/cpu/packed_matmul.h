// Most of a transformer is a few large matrices. Each is packed once, when the session opens, and
// takes the original's place in the graph. The session then holds one copy, whatever plans it
// makes.
#pragma once

#include <span>

#include "backend/kernel/program.h"
#include "backend/threads/thread_pool.h"
#include "ir/graph.h"

namespace graphwright::jit {

// PackedMatMul(a, packed){depth, columns, panel_width, lanes} multiplies the last axis of `a` by a
// matrix that PackWeights has laid out.
inline constexpr std::string_view kPackedMatMulOp = "PackedMatMul";

absl::Status PackLargeMatrices(std::span<Graph> graphs, VectorUnit unit, ThreadPool& threads);

}  // namespace graphwright::jit
