#include "backend/plan/contraction_forms.h"

#include <algorithm>
#include <utility>

#include "backend/kernel/emitters.h"
#include "ops/evaluate.h"
#include "ops/ops.h"
#include "ops/views/contraction.h"
#include "support/status.h"

namespace graphwright::jit {
namespace {

void TransposeIf(bool transposed, BufferView& matrices) {
  std::vector<Axis>& axes = matrices.layout.axes;
  if (transposed) std::swap(axes.back(), axes[axes.size() - 2]);
}

// A phase along one axis.
struct AxisPhase {
  SlidingAxis slide;
  int64_t last_tap;
  Extent offset;  // Of the first input that it reads.

  AxisPhase(const SlidingAxis& forward, Axis input, int64_t first) {
    const int64_t first_tap = (first + forward.padding) % forward.step;
    const int64_t taps = CeilDiv(forward.taps - first_tap, forward.step);
    last_tap = first_tap + (taps - 1) * forward.step;
    // Padding that is negative skips inputs.
    const int64_t padding = (last_tap - first - forward.padding) / forward.step;
    const int64_t skipped = std::max<int64_t>(-padding, 0);
    offset = skipped * input.stride;
    slide = {.input = {std::max<int64_t>(input.size - skipped, 0), input.stride},
             .outputs = CeilDiv(forward.input.size - first, forward.step),
             .taps = taps,
             .padding = padding + skipped};
  }
};

absl::StatusOr<Weights> TapsOfPhase(const Tensor& filter, const ImageWindow& forward,
                                    const AxisPhase& down, const AxisPhase& across) {
  const auto apply = [](std::string_view op, const Tensors& inputs, AttrMap attrs = {}) {
    return EvaluateOp(*BuiltinOps().Find(op), std::move(attrs), inputs);
  };
  const auto list = [](const Ints& numbers) { return Tensor::Vector(DType::kI64, numbers); };
  ASSIGN_OR_RETURN(Tensors taps, apply("StridedSlice",
                                       {filter, list({down.last_tap, across.last_tap}),
                                        list({0, 0}), list({-forward.y.step, -forward.x.step})},
                                       {{"end_mask", 3}}));
  ASSIGN_OR_RETURN(taps, apply("Transpose", {taps[0], list({0, 1, 3, 2})}));
  const int64_t columns = taps[0].size(3);
  return Weights{{{}, Layout::Dense(Ints{taps[0].num_elements() / columns, columns})}, taps[0]};
}

}  // namespace

Weights Weights::Of(Value value, ScheduleBuilder& builder) {
  const Tensor* constant = value.constant();
  return constant ? Weights{{{}, Layout::Dense(constant->sizes())}, *constant}
                  : Weights{builder.ViewOf(value)};
}

Layout PackedBatch(Layout batch, int64_t floats_per_matrix) {
  for (int axis = batch.rank() - 1; axis >= 0; --axis) {
    batch.axes[axis].stride = floats_per_matrix;
    floats_per_matrix *= batch.axes[axis].size;
  }
  return batch;
}

BufferView OrientedData(const Node& product, BufferView data) {
  TransposeIf(ContractionOf(product)->data_axis == -2, data);
  return data;
}

Weights OrientedWeights(const Node& product, ScheduleBuilder& builder) {
  Weights weights = Weights::Of(product.input(1), builder);
  TransposeIf(ContractionOf(product)->output_axis == -2, weights.view);
  return weights;
}

ProductRows RowsOfProduct(const Layout& data, const Layout& weights, const Layout& result) {
  const Layout rows = data.rows().BroadcastTo(result.rows());
  const bool shares_weights = weights.Axes(0, weights.rank() - 2).size() == 1;
  const int batch_rank = shares_weights ? 0 : rows.rank() - 1;
  return {rows.Axes(0, batch_rank), rows.Axes(batch_rank, rows.rank())};
}

bool FactorsAgree(const Node& node) {
  const ContractionForm form = *ContractionOf(node);
  const Shape &a = node.input(0).shape(), &b = node.input(1).shape();
  const auto batch = [](const Shape& shape) {
    return std::span(shape.dims()).first(shape.rank() - 2);
  };
  const bool broadcasts = !node.Is("BatchMatMul") || std::ranges::equal(batch(a), batch(b));
  return IsFloat(node.type().dtype) && a.dim(form.data_axis) == b.dim(form.input_axis) &&
         broadcasts && BroadcastsTo(batch(a), batch(node.type().shape)) &&
         BroadcastsTo(batch(b), batch(node.type().shape));
}

// Each phase is a kernel of its own, so they must be few, and each needs at least one tap.
bool HasPhases(const Node& node) {
  constexpr int64_t kMostPhases = 16;
  if (!IsChannelsLast(node) || !IsFiniteConstant(node.input(1))) return false;
  const ImageWindow window = WindowOver(node, Layout::Dense(node.type().shape.sizes()));
  const auto has_phases = [](const SlidingAxis& s) { return s.dilation == 1 && s.taps >= s.step; };
  const bool is_grouped = node.input(1).shape().dim(2) != node.type().shape.dim(3);
  return !is_grouped && has_phases(window.y) && has_phases(window.x) &&
         window.y.step * window.x.step <= kMostPhases;
}

absl::StatusOr<std::vector<Phase>> PhasesOf(const Node& node, const BufferView& images,
                                            const Layout& result) {
  const ImageWindow forward = WindowOver(node, result);
  std::vector<Phase> phases;
  for (int64_t y = 0; y < std::min<int64_t>(forward.y.step, forward.y.input.size); ++y) {
    for (int64_t x = 0; x < std::min<int64_t>(forward.x.step, forward.x.input.size); ++x) {
      const AxisPhase down(forward.y, images.layout.axes[1], y);
      const AxisPhase across(forward.x, images.layout.axes[2], x);
      ASSIGN_OR_RETURN(Weights filter,
                       TapsOfPhase(*node.input(1).constant(), forward, down, across));
      phases.push_back(
          {{y, forward.y.step},
           {x, forward.x.step},
           {images.layout.axes[0], down.slide, across.slide},
           {images.address.buffer, images.address.offset + down.offset + across.offset},
           std::move(filter)});
    }
  }
  return phases;
}

}  // namespace graphwright::jit
