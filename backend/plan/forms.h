// The forms of reductions, pools, resizes and gathers that every device has kernels for.
#pragma once

#include <vector>

#include "backend/kernel/emitters.h"
#include "backend/kernel/problems.h"
#include "backend/plan/open_windows.h"

namespace graphwright::jit {

Reducer ReducerOf(const Node& reduction_or_pool);
Reduction ReductionOf(const Node& node, const Layout& input);
GatherTable GatherTableOf(const Node& node, const Layout& table);

// Where a resize reads its images. The entries are first those of the rows, then of the columns.
struct ResizeTables {
  ResizeTables(const Node& node, const Layout& images);

  bool blends;       // If not, the first pixel of each pair is the result.
  Tensor offsets;    // Of the two pixels around each result, as int64.
  Tensor fractions;  // How far each result lies towards the second.
};

// The tests of the rows below.
bool ReducesAnArray(const Node& node);
bool SumsInt32(const Node& node);
bool PoolsIntegers(const Node& node);
bool SearchesRows(const Node& node);
bool HasFixedRows(const Node& node);
bool ScalesWholeRows(const Node& node);
bool HasShortAxes(const Node& node);
bool GathersWithoutBatch(const Node& node);

template <typename Emitter>
std::vector<EmitterRow<Emitter>> ReductionRows(Emitter pool, Emitter reduce, Emitter arg_extremum,
                                               Emitter softmax, Emitter layer_norm,
                                               Emitter rms_norm) {
  using enum DTypes;
  return {
      {"MaxPool", pool, IsChannelsLast, kFloat32, HasOpenWindow},
      {"MaxPoolV2", pool, IsChannelsLast},
      {"AvgPool", pool, IsChannelsLast, kFloat32, HasOpenWindow},
      {"Sum", reduce, ReducesAnArray, kFloat32, AnySizes},
      {"Mean", reduce, ReducesAnArray, kFloat32, AnySizes},
      {"Max", reduce, ReducesAnArray, kFloat32, AnySizes},
      {"Min", reduce, ReducesAnArray, kFloat32, AnySizes},
      {"MaxPool", pool, PoolsIntegers, kAnyLane},
      {"Sum", reduce, SumsInt32, kAnyLane, AnySizes},
      {"ArgMax", arg_extremum, SearchesRows, kAnyLaneOrInt64, HasFixedRows},
      {"ArgMin", arg_extremum, SearchesRows, kAnyLaneOrInt64, HasFixedRows},
      {"Softmax", softmax, nullptr, kFloat32, AnySizes},
      {"LayerNorm", layer_norm, nullptr, kFloat32, ScalesWholeRows},
      {"RmsNorm", rms_norm, nullptr, kFloat32, ScalesWholeRows},
  };
}

template <typename Emitter>
std::vector<EmitterRow<Emitter>> SamplingRows(Emitter resize, Emitter gather) {
  using enum DTypes;
  return {
      {"ResizeBilinear", resize, HasShortAxes},
      {"ResizeNearestNeighbor", resize, HasShortAxes, kAnyLane},
      {"GatherV2", gather, GathersWithoutBatch, kAnyLaneOrInt64, AnySizes},
      {"Gather", gather, GathersWithoutBatch, kAnyLaneOrInt64, AnySizes},
  };
}

}  // namespace graphwright::jit
