#pragma once

#include "absl/status/statusor.h"
#include "formats/graph_def.pb.h"
#include "importer/options.h"
#include "ir/graph.h"

namespace graphwright {

// The part of a GraphDef that lies between the inputs and the outputs. Control inputs remain only
// on nodes with effects and on Identity nodes that only an output reads.
absl::StatusOr<Graph> ImportGraphDef(const wire::GraphDef& graph_def, const ImportOptions& options);

}  // namespace graphwright
