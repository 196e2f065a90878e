#pragma once

#include <memory>

#include "backend/session.h"

namespace graphwright {

// Runs the graph node by node with the reference kernels, on the caller's thread. It is the oracle
// for the JIT. Its profile is one entry for the whole graph.
std::unique_ptr<Session> NewInterpreterSession(Graph graph);

}  // namespace graphwright
