#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "backend/jit/specialize.h"

namespace graphwright::jit {

// The live readers of each value. The segment's yield stands for the caller.
using Readers = absl::flat_hash_map<Value, std::vector<const Node*>>;

Readers FindReaders(const Segment& segment);

// Nodes that run as one step, producers first. Only the last one's results leave the group. If
// there are several, one at most has a kernel of its own, and the others are elementwise.
using Group = std::vector<const Node*>;

// Every node but the constants, in groups that are in an order to run.
std::vector<Group> Fuse(const Segment& segment, const Readers& readers);

}  // namespace graphwright::jit
