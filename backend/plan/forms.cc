#include "backend/plan/forms.h"

#include <algorithm>

#include "ops/resampling.h"

namespace graphwright::jit {

Reducer ReducerOf(const Node& node) {
  if (IsInteger(node.type().dtype)) return node.Is("Sum") ? Reducer::IntSum() : Reducer::IntMax();
  if (node.IsOneOf({"Mean", "AvgPool"})) return Reducer::Mean();
  if (node.IsOneOf({"MaxPool", "MaxPoolV2"})) return Reducer::FiniteMax();
  return node.Is("Sum") ? Reducer::Sum() : node.Is("Max") ? Reducer::Max() : Reducer::Min();
}

Reduction ReductionOf(const Node& node, const Layout& input) {
  std::vector<bool> is_reduced(input.rank());
  for (int64_t axis : node.input(1).constant()->ToInts()) {
    is_reduced[AxisOf(axis, node.input(0))] = true;
  }
  Reduction reduction{.reducer = ReducerOf(node)};
  for (int axis = 0; axis < input.rank(); ++axis) {
    (is_reduced[axis] ? reduction.reduced : reduction.kept).axes.push_back(input.axes[axis]);
  }
  return reduction;
}

GatherTable GatherTableOf(const Node& node, const Layout& table) {
  const int axis =
      node.Is("Gather") ? 0 : AxisOf(node.input(2).constant()->IntAt(0), node.input(0));
  return {table.Axes(0, axis), table.axes[axis], table.Axes(axis + 1, table.rank())};
}

// TensorFlow copies an image that keeps its size, so an infinity does not turn into NaN.
ResizeTables::ResizeTables(const Node& node, const Layout& images)
    : blends(node.Is("ResizeBilinear") && node.input(0).shape() != node.type().shape) {
  Ints pairs;
  std::vector<double> shares;
  for (int axis : {1, 2}) {
    const Axis input = images.axes[axis];
    const ResizeAxis resize(node.op(), node.attrs(), input.size,
                            node.type().shape.dim(axis).number());
    for (int64_t i = 0; i < resize.new_size; ++i) {
      const LerpPoint point(blends ? resize.Source(i) : static_cast<float>(resize.Nearest(i)),
                            input.size);
      pairs.insert(pairs.end(), {point.before * input.stride, point.after * input.stride});
      shares.push_back(point.fraction);
    }
  }
  offsets = Tensor::Vector(DType::kI64, pairs);
  fractions = Tensor::FromDoubles(DType::kF32, {std::ssize(shares)}, shares);
}

bool ReducesAnArray(const Node& node) {
  return node.input(0).shape().rank() > 0 && node.input(1).constant();
}

bool SumsInt32(const Node& node) {
  return node.type().dtype == DType::kI32 && ReducesAnArray(node);
}

bool PoolsIntegers(const Node& node) {
  return IsInteger(node.type().dtype) && IsChannelsLast(node);
}

// The kernel reduces the last axis only, and counts columns in floats, which are exact below 2^24.
bool SearchesRows(const Node& node) {
  const Value x = node.input(0);
  const Tensor* axis = node.input(1).constant();
  return x.dtype() == DType::kF32 && ByteWidth(node.type().dtype) >= 4 && axis &&
         AxisOf(axis->IntAt(0), x) == x.shape().rank() - 1 && x.shape().dim(-1).number() < 1 << 24;
}

bool HasFixedRows(const Node& node) { return node.input(0).shape().dim(-1).is_number(); }

bool ScalesWholeRows(const Node& node) {
  return std::ranges::all_of(node.inputs(), [&](Value input) {
    return input.shape().dim(-1) == node.type().shape.dim(-1);
  });
}

// Coordinates are computed in floats, which hold integers exactly only up to 2^24.
bool HasShortAxes(const Node& node) {
  const Shape& images = node.input(0).shape();
  return std::max(images.dim(1).number(), images.dim(2).number()) <= 1 << 24;
}

bool GathersWithoutBatch(const Node& node) {
  const DType indices = node.input(1).dtype();
  return node.type().dtype != DType::kI64 && (indices == DType::kI32 || indices == DType::kI64) &&
         (node.Is("Gather") || (node.input(2).constant() && node.attr("batch_dims").AsInt() == 0));
}

}  // namespace graphwright::jit
