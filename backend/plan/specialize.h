// Cuts a route into segments: runs of nodes whose shapes all follow from those of the inputs.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/plan/derived_weights.h"
#include "backend/plan/device.h"
#include "backend/plan/route.h"
#include "backend/plan/size_class.h"
#include "ir/graph.h"

namespace graphwright::jit {

struct Segment {
  // Its inputs are those of `size_class`. Its outputs are `results`, or the region's results if the
  // segment is the route's last.
  Graph graph;
  SizeClass size_class;
  // The nodes to run, producers first. `graph` also holds dead ones, which its use lists count.
  std::vector<const Node*> nodes;
  // For each node with effects, the session's node whose state it uses.
  std::map<const Node*, const Node*> state_owners;
  // The values of the session's graph that later segments need, and those that none does any more.
  Values results;
  Values finished;
  // The position of the first task that it does not cover. The yield comes after the last segment.
  size_t end = 0;
  // Whether that task is a branch or a loop that depends on the data, which the engine runs itself.
  bool ends_at_control_flow = false;
  // Whether it is a recurrent loop that fixed sizes would have let the segment unroll.
  bool could_unroll = false;
};

struct Specialization {
  const Route& route;
  size_t start;
  const LiveValues& sample;
  const Device& device;
  DerivedWeights& weights;
  // Sizes of the sample that may not stay open.
  std::set<int64_t> fixed;
  bool fixes_sizes_to_unroll = true;
};

// Copies the tasks from `start` on, for the sample's class of sizes, up to and including the first
// whose shape depends on data. Folds what has become constant, lowers nodes for the device, and
// inlines or unrolls control flow whose conditions follow from shapes and constants. Fixes the
// sizes that the device needs fixed.
absl::StatusOr<Segment> Specialize(Specialization request);

}  // namespace graphwright::jit
