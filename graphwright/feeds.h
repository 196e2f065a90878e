// Values for a model's inputs.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "formats/npz.h"
#include "ir/graph.h"

namespace graphwright {

// For ImportOptions::feeds.
std::map<std::string, Type> TypesOf(const NamedTensors& feeds);

// One tensor per input of the graph, null where there is no feed. "x" and "x:0" are one name.
absl::StatusOr<Tensors> ArrangeFeeds(const Graph& graph, const NamedTensors& feeds);

// `feeds`, and a made-up value for every other input that has no default: floats between 0 and 1,
// or integers that are 0 or 1, which are valid as indices. A dynamic dimension has size 1.
absl::StatusOr<NamedTensors> CompleteFeeds(const Graph& graph, NamedTensors feeds,
                                           uint64_t seed = 0);

}  // namespace graphwright
