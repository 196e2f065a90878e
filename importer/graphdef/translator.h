#pragma once

#include <map>
#include <vector>

#include "absl/status/statusor.h"
#include "importer/graphdef/control_edges.h"
#include "importer/graphdef/node_index.h"
#include "ir/graph.h"

namespace graphwright {

// Adds a GraphDef's nodes to a Graph on demand, so that what nothing asks for is never looked at.
class Translator {
 public:
  // With `pin_defaults`, a PlaceholderWithDefault becomes an Identity.
  Translator(const NodeIndex& index, Graph& graph, bool pin_defaults);

  // From now on `endpoint` is `value`, and a control edge from its node is void.
  void Substitute(Endpoint endpoint, Value value);
  // Replaces the shape that a placeholder declares.
  void Redeclare(int node, Shape shape) { redeclared_[node] = std::move(shape); }

  // Adds all that `endpoint` depends on. May be called again after an error.
  absl::StatusOr<Value> Translate(Endpoint endpoint);

  // What a node became, or null.
  Node* translation(int node) const { return translations_[node]; }
  ControlEdges& control_edges() { return control_edges_; }

 private:
  // The next node to add before `node`, from its input `position` on; -1 if there is none.
  absl::StatusOr<int> NextDependency(int node, int& position) const;
  absl::Status AddWithDependencies(int root);
  absl::Status Add(int node);
  absl::StatusOr<NodeSpec> Describe(int node) const;
  absl::Status LearnInputDTypes(int node, const Values& inputs);

  bool IsSubstituted(Endpoint endpoint) const;
  std::span<const Endpoint> SourcesOf(int node) const;
  absl::StatusOr<Value> ValueOf(Endpoint endpoint) const;

  const NodeIndex& index_;
  Graph& graph_;
  bool pin_defaults_;
  ControlEdges control_edges_;
  std::map<Endpoint, Value> substitutes_;
  std::map<int, Shape> redeclared_;
  std::vector<Node*> translations_;
  std::vector<bool> on_path_;
};

}  // namespace graphwright
