#pragma once

#include "backend/jit/fusion.h"
#include "backend/jit/plan_builder.h"

namespace graphwright::jit {

// Adds to the current step the kernel for a group of elementwise nodes and at most one other.
void EmitGroup(const Group& group, PlanBuilder& plan);

}  // namespace graphwright::jit
