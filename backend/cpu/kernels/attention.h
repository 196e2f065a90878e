// Attention with a running softmax: see Attention in kernel/problems.h.
#pragma once

#include "backend/cpu/kernels/kernel.h"
#include "backend/kernel/problems.h"

namespace graphwright::jit {

// Many queries get a lane each, and then a term is best read along them. A few, as in decoding, are
// taken one at a time, with a lane for each key.
bool HasLanePerQuery(VectorUnit unit, const Attention& attention);

// Inputs: the queries, the keys, the values, and then the terms.
Kernel GenerateAttention(VectorUnit unit, const Attention& attention, const Output& output);

}  // namespace graphwright::jit
