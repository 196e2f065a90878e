// Two ops that exist only in segments with open sizes.
#pragma once

#include "backend/kernel/extent.h"
#include "ir/graph.h"

namespace graphwright::jit {

// A small integer tensor of `type`, whose contents follow from the run's sizes. It takes the place
// of the shape arithmetic that computed it.
absl::StatusOr<Value> AddSizes(Graph& graph, const std::string& name, const Type& type);
bool IsSizes(const Node& node);
Tensor EvaluateSizes(const Node& node, SymbolSizes sizes);

// What a Reshape of `count` elements to `sizes` gives, if that is known. Inference allows for a
// size of zero, which changes the meaning of a -1, but an open size is never zero.
Shape ReshapedOpenSizes(Dim count, Value sizes);

// The result of a node that reshapes, as a view of its operand. Null unless that is valid for all
// sizes.
absl::StatusOr<Value> AddViewFor(Graph& graph, const Node& reshape);
bool IsView(const Node& node);

}  // namespace graphwright::jit
