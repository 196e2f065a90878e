// Turns a model of any supported format into a verified Graph.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "importer/options.h"
#include "ir/graph.h"

namespace graphwright {

// An error names the file.
absl::StatusOr<Graph> ImportFile(const std::string& path, const ImportOptions& options = {});

absl::StatusOr<Graph> ImportBytes(absl::Cord bytes, const ImportOptions& options = {});

}  // namespace graphwright
