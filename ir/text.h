#pragma once

#include <string>

#include "ir/graph.h"

namespace graphwright {

// The graph for people to read, a node per line, with small constants written in place:
//
//   input x: f32[s1,4]
//   y = LeakyRelu(x){alpha=0.1}  # f32[s1,4]
//   output y = y
std::string ToText(const Graph& graph);

}  // namespace graphwright
