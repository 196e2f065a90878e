#include "backend/session.h"

#include "backend/interpreter/interpreter.h"
#include "ops/evaluate.h"
#include "support/status.h"

namespace graphwright {

absl::StatusOr<std::unique_ptr<Session>> Session::Create(Graph graph,
                                                         const BackendOptions& options) {
  if (options.threads < 0) return Invalid("--threads must not be negative");
  RETURN_IF_ERROR(CheckRunnable(graph));
  return NewInterpreterSession(std::move(graph));
}

}  // namespace graphwright
