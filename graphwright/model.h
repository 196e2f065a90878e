#pragma once

#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "exporter/exporter.h"
#include "importer/options.h"
#include "ir/graph.h"

namespace graphwright {

// A model in memory, whatever format it came from.
class Model {
 public:
  // The format is detected from the content.
  static absl::StatusOr<Model> Load(const std::string& path, const ImportOptions& options = {});
  static absl::StatusOr<Model> FromBytes(absl::Cord bytes, const ImportOptions& options = {});

  explicit Model(Graph graph) : graph_(std::move(graph)) {}
  // Shares the weights.
  Model Clone() const { return Model(graph_.Clone()); }

  const Graph& graph() const { return graph_; }
  Graph& graph() { return graph_; }

  // The model as a GraphDef.
  absl::StatusOr<ExportedGraph> Export(Encoding encoding = Encoding::kBinary) const;
  // Exports, in the encoding that the name suggests. A failure leaves an existing file as it was.
  absl::Status Save(const std::string& path) const;

 private:
  Graph graph_;
};

// Text for ".pbtxt", and otherwise binary.
Encoding EncodingOf(std::string_view path);

}  // namespace graphwright
