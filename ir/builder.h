#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "ir/graph.h"

namespace graphwright {

// How the names of nodes that stand in for `anchor` begin. Not "ANCHOR/": Grappler gives its own
// nodes such names without checking that they are free, and then crashes or miscomputes.
inline std::string NamePrefixBeside(const Node& anchor) { return anchor.name() + "/new/"; }

// Adds nodes so that the code reads like a formula. After the first error every call returns a
// null Value, so only status() needs checking, once, at the end.
class Builder {
 public:
  // Nodes go in the graph's body and are named after their op.
  explicit Builder(Graph& graph) : graph_(graph) {}
  // Nodes go in the region and on the device of `anchor`, and are named "ANCHOR/new/Op".
  Builder(Graph& graph, const Node& anchor)
      : graph_(graph),
        prefix_(NamePrefixBeside(anchor)),
        device_(anchor.device()),
        region_(anchor.region()) {}

  Graph& graph() const { return graph_; }
  const absl::Status& status() const { return status_; }

  // The first result of a new node.
  Value Op(std::string_view op, Values inputs, AttrMap attrs = {});
  // A node like `model` on other inputs.
  Value Like(const Node& model, Values inputs, const AttrMap& overrides = {});

  Value Constant(Tensor tensor);
  // A scalar of the same real dtype as `like`.
  Value Scalar(double value, Value like);
  // i32 constants, or i64 if a value needs it.
  Value Int(int64_t value);
  Value IntVector(const Ints& values);

 private:
  Graph& graph_;
  std::string prefix_;
  std::string device_;
  Region* region_ = nullptr;
  absl::Status status_;
};

// The attributes of `node` that `op` declares too and does not derive from its inputs.
AttrMap InheritedAttrs(const Node& node, const OpDef& op);

}  // namespace graphwright
