#pragma once

#include <vector>

#include "formats/graph_def.pb.h"

namespace graphwright {

// The functions that `nodes` call or refer to, directly or not, with their gradients. The order
// is that of `library`.
wire::Library ReachableFunctions(const wire::Library& library,
                                 const std::vector<const wire::Node*>& nodes);

}  // namespace graphwright
