// Convolutions and matrix products.
#include <utility>

#include "backend/jit/emitters.h"
#include "backend/jit/kernels/contraction.h"
#include "backend/jit/kernels/stencil.h"

namespace graphwright::jit {
namespace {

// A packed array of the matrices that `batch` counts.
Layout PackedBatch(Layout batch, int64_t floats_per_matrix) {
  for (int axis = batch.rank() - 1; axis >= 0; --axis) {
    batch.axes[axis].stride = floats_per_matrix;
    floats_per_matrix *= batch.axes[axis].size;
  }
  return batch;
}

// Contracts `input` with the node's second input. The axes of `weights` count its matrices, and
// then their terms and columns; its address matters only if that input is not a constant.
void Contract(const KernelSite& site, Contraction contraction, Address input, View weights) {
  PlanBuilder& plan = site.plan;
  const int batch_rank = weights.layout.rank() - 2;
  Layout batch = weights.layout.Axes(0, batch_rank);
  Tiling tiling;
  if (const Tensor* constant = site.node.input(1).constant()) {
    WeightCache& cache = plan.weights();
    tiling = ChooseTiling(plan.unit(), contraction, cache.PanelWidth(*constant, weights.layout));
    weights.address = plan.AddConstant(cache.Packed(*constant, weights.layout, tiling.panel_width));
    batch = PackedBatch(batch, PackedSize(plan.unit(), contraction.terms(), contraction.columns));
  } else {
    if (!weights.layout.has_contiguous_rows()) weights = plan.Densify(weights);
    batch = weights.layout.Axes(0, batch_rank);
    contraction.weight_stride = weights.layout.axes[batch_rank].stride;
    tiling = ChooseTiling(plan.unit(), contraction, std::nullopt);
  }
  contraction.product_weights = batch.BroadcastTo(contraction.product_inputs);

  std::vector<Address> inputs = {input, weights.address};
  if (contraction.padded) {
    const Tensor zeros = Tensor::Scalar(DType::kF32, 0).Splat({contraction.depth});
    inputs.push_back(plan.AddConstant(plan.weights().Plain(zeros)));
  }
  site.Finish(GenerateContraction(plan.unit(), contraction, tiling, site.output), inputs,
              2 * site.output.layout.size() * contraction.terms());
}

// Spares a constant the plain copy that its view would need.
View WeightsOf(const KernelSite& site) {
  const Tensor* constant = site.node.input(1).constant();
  return constant ? View{{}, Layout::Dense(constant->sizes())} : site.Input(1);
}

void EmitConvolution(const KernelSite& site) {
  const View images = site.Input(0);
  const View filter = site.plan.Densify(WeightsOf(site));
  const int64_t depth = filter.layout.axes[2].size;
  const int64_t all_columns = filter.layout.columns().size;
  const int64_t groups = images.layout.columns().size / depth;
  const int64_t columns = all_columns / groups;

  Contraction contraction =
      Contraction::Convolution(WindowOver(site.node, images.layout), depth, columns);
  contraction.product_inputs = {{{groups, depth}}};
  contraction.side_by_side = true;
  const Layout matrices{{{groups, columns}, {contraction.terms(), all_columns}, {columns, 1}}};
  Contract(site, contraction, images.address, {filter.address, matrices});
}

View TransposedIf(bool transposed, View matrices) {
  std::vector<Axis>& axes = matrices.layout.axes;
  if (transposed) std::swap(axes.back(), axes[axes.size() - 2]);
  return matrices;
}

void EmitProduct(const KernelSite& site, std::string_view transpose_a,
                 std::string_view transpose_b) {
  View a = TransposedIf(site.node.attr(transpose_a).AsBool(), site.Input(0));
  const View b = TransposedIf(site.node.attr(transpose_b).AsBool(), WeightsOf(site));
  if (!a.layout.has_contiguous_rows()) a = site.plan.Densify(a);

  const Layout rows = a.layout.rows().BroadcastTo(site.output.layout.rows());
  // With one matrix of weights, a batch is only more rows.
  const bool shares_weights = b.layout.Axes(0, b.layout.rank() - 2).size() == 1;
  const int batch_rank = shares_weights ? 0 : rows.rank() - 1;
  Contract(site,
           {.rows = rows.Axes(batch_rank, rows.rank()),
            .depth = a.layout.columns().size,
            .columns = b.layout.columns().size,
            .product_inputs = rows.Axes(0, batch_rank)},
           a.address, b);
}

void EmitMatMul(const KernelSite& site) { EmitProduct(site, "transpose_a", "transpose_b"); }
void EmitBatchMatMul(const KernelSite& site) { EmitProduct(site, "adj_x", "adj_y"); }

bool HasFloatOperands(const Node& node) { return node.input(0).dtype() == node.input(1).dtype(); }

void EmitDepthwise(const KernelSite& site) {
  View images = site.Input(0);
  const View filter = site.plan.Densify(site.Input(1));
  if (const int64_t multiplier = filter.layout.columns().size; multiplier > 1) {
    // With each channel repeated, input and output channels pair up again.
    images.layout.axes.push_back({multiplier, 0});
    images = site.plan.Densify(images);
  }
  const ImageWindow window = WindowOver(site.node, images.layout);
  site.Finish(GenerateDepthwise(site.plan.unit(), window, site.output),
              {images.address, filter.address},
              2 * site.output.layout.size() * window.y.taps * window.x.taps);
}

// Skipping the padding and multiplying by it differ only if a weight is not finite. The reference
// kernel skips it on several groups of one channel each, and otherwise multiplies.
bool IsPaddingHarmless(const Node& node) {
  return !ReadsPadding(node) || IsFiniteConstant(node.input(1));
}
bool HasOneChannel(const Node& node) { return node.input(0).shape().dim(-1) == 1; }

// Lowering supplies the padding to multiply by.
bool AcceptsConvolution(const Node& node) {
  const bool reference_multiplies = node.input(1).shape().dim(2) != 1 || HasOneChannel(node);
  return IsChannelsLast(node) && (reference_multiplies || IsPaddingHarmless(node));
}

bool AcceptsDepthwise(const Node& node) {
  return IsChannelsLast(node) && (!HasOneChannel(node) || IsPaddingHarmless(node));
}

}  // namespace

std::span<const Emitter> ContractionEmitters() {
  static const Emitter kEmitters[] = {
      {"Conv2D", KernelEmitter{EmitConvolution}, AcceptsConvolution},
      {"DepthwiseConv2dNative", KernelEmitter{EmitDepthwise}, AcceptsDepthwise},
      {"MatMul", KernelEmitter{EmitMatMul}},
      {"BatchMatMul", KernelEmitter{EmitBatchMatMul}},
      {"BatchMatMulV2", KernelEmitter{EmitBatchMatMul}},
      {"BatchMatMulV3", KernelEmitter{EmitBatchMatMul}, HasFloatOperands},
  };
  return kEmitters;
}

}  // namespace graphwright::jit
