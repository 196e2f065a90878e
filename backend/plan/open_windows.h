// Convolutions and pools over sequences, whose length changes with nearly every request. Images
// keep a plan for each size, since their tuned kernels are worth it.
#pragma once

#include <set>

#include "backend/plan/size_class.h"
#include "ir/graph.h"

namespace graphwright::jit {

// Whether the node is such an op on floats, with exactly one spatial axis that is open.
bool SlidesAlongSequence(const Node& node);
// The same, and its padding is known. That makes it valid for all sizes of its class.
bool HasOpenWindow(const Node& node);

// Adds the length of the node's result to the class, and its padding if that depends on the length.
// Gives the node, or one with that padding spelt out.
absl::StatusOr<const Node*> WithDerivedLength(Graph& graph, const Node& node, SizeClass& size_class,
                                              const std::set<int64_t>& fixed);

}  // namespace graphwright::jit
