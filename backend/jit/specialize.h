// Cuts a graph into segments in which every shape is known.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/graph.h"

namespace graphwright::jit {

// How far a run has come through the session's graph.
struct Frontier {
  Values fed;  // This decides which nodes run.
  size_t position = 0;
  Values live;    // What the rest of the run needs.
  Tensors known;  // For each live value, its tensor if that follows from shapes and constants.

  static Frontier AtStart(const Graph& graph, std::span<const Tensor> feeds);
  bool operator==(const Frontier&) const = default;
};

struct Segment {
  // From the live values of one frontier to those of the next, or to the session's outputs.
  Graph graph;
  // The nodes to run, producers first. `graph` also holds dead ones, which its use lists count.
  std::vector<const Node*> nodes;
  // For each node with effects, the session's node whose state it uses.
  std::map<const Node*, const Node*> state_owners;
  std::optional<Frontier> next;
};

// Copies the nodes after `frontier` for live values of these static types, up to and including the
// first whose shape depends on data. Folds what has become constant and lowers what has no emitter.
absl::StatusOr<Segment> Specialize(const Graph& graph, const Frontier& frontier,
                                   std::span<const Type> types);

}  // namespace graphwright::jit
