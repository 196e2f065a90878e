#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "backend/session.h"

namespace graphwright {

// Plans and compiles the graph for the shapes that each run brings, and remembers recent plans.
absl::StatusOr<std::unique_ptr<Session>> NewJitSession(Graph graph, const BackendOptions& options);

}  // namespace graphwright
