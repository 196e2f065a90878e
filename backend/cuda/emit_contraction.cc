// Convolutions, matrix products and attention.
#include <algorithm>

#include "backend/cuda/cuda_builder.h"
#include "backend/cuda/kernels/attention.h"
#include "backend/cuda/kernels/gemm.h"
#include "backend/cuda/kernels/stencil.h"
#include "backend/plan/attention_form.h"
#include "backend/plan/contraction_forms.h"
#include "backend/plan/open_windows.h"
#include "ops/views/contraction.h"
#include "ops/views/window.h"

namespace graphwright::jit::cuda {
namespace {

// Completes the GEMM with its operands, packs constant weights, and launches it.
void EmitGemm(const Site& site, Gemm gemm, const BufferView& inputs, Weights weights) {
  CudaBuilder& builder = site.builder;
  gemm.has_half_results = site.node.type().dtype == DType::kF16;
  gemm.precision = gemm.has_half_results ? Precision::kF16 : builder.options().precision;
  const Layout& layout = weights.view.layout;
  const Extent terms = layout.axes.end()[-2].size;
  Layout batch = layout.Axes(0, layout.rank() - 2);
  if (weights.constant) {
    const DType stored = gemm.precision == Precision::kF16 ? DType::kF16 : DType::kF32;
    weights.view.address =
        builder.AddConstant(builder.weights().Packed(weights.constant, layout, stored));
    batch = PackedBatch(batch, PackedSize(terms, layout.columns().size));
    gemm.is_packed = true;
  }
  gemm.product_weights = batch.BroadcastTo(gemm.product_inputs);
  Launcher launcher(site);
  gemm.inputs = launcher.Add(inputs);
  gemm.weights = launcher.Add(weights.view);
  launcher.Finish(GenerateGemm(builder.options().multiprocessors, gemm, launcher.epilogue()),
                  2 * site.output.layout.size() * terms);
}

void EmitProduct(const Site& site) {
  const BufferView data = OrientedData(site.node, site.Input(0));
  const Weights weights = OrientedWeights(site.node, site.builder);
  const auto [products, rows] = RowsOfProduct(data.layout, weights.view.layout, site.output.layout);
  EmitGemm(site, {.rows = rows, .channels = data.layout.columns(), .product_inputs = products},
           data, weights);
}

// In two dimensions or three.
void EmitConvolution(const Site& site) {
  const BufferView images = site.Input(0);
  Weights filter = Weights::Of(site.node.input(1), site.builder);
  if (!filter.constant) filter.view = site.builder.Densify(filter.view);
  Layout& layout = filter.view.layout;
  const int64_t depth = layout.axes.end()[-2].size, all_columns = layout.columns().size;
  const int64_t groups = images.layout.columns().size / depth, columns = all_columns / groups;
  layout = {{{groups, columns}, {layout.rows().size(), all_columns}, {columns, 1}}};
  EmitGemm(site,
           {.rows = images.layout.Axes(0, 1),
            .window = SlidesOver(site.node, images.layout),
            .channels = {depth, 1},
            .product_inputs = {{{groups, depth}}},
            .side_by_side = true},
           images, filter);
}

void EmitTransposedConvolution(const Site& site) {
  const BufferView images = site.Input(2);
  const absl::StatusOr<std::vector<Phase>> phases = PhasesOf(site.node, images, site.output.layout);
  if (!phases.ok()) return site.builder.Fail(phases.status());
  for (const Phase& phase : *phases) {
    EmitGemm(SiteOfPhase(site, phase),
             {.rows = {{phase.window.batch}},
              .window = {phase.window.y, phase.window.x},
              .channels = {images.layout.columns().size, 1}},
             {phase.images, images.layout}, phase.filter);
  }
}

void EmitDepthwise(const Site& site) {
  const BufferView images = site.Input(0);
  const ImageWindow window = WindowOver(site.node, images.layout);
  const int64_t taps = window.y.taps * window.x.taps;
  const BufferView filter = {site.builder.Densify(site.Input(1)).address,
                             Layout::Dense(Ints{taps, site.output.layout.columns().size})};
  Launcher launcher(site);
  const Array inputs = launcher.Add(images), weights = launcher.Add(filter);
  launcher.Finish(GenerateDepthwise(window, inputs, weights, launcher.epilogue()),
                  2 * site.output.layout.size() * taps);
}

void EmitAttention(const Site& site) {
  const AttentionForm form(site.node, site.builder, site.output.layout);
  Launcher launcher(site);
  std::vector<Array> inputs;
  for (const Address& input : form.inputs) inputs.push_back(launcher.Add({input}));
  const CudaOptions& options = site.builder.options();
  launcher.Finish(GenerateAttention(options.multiprocessors, options.precision, form.attention,
                                    inputs, launcher.epilogue()),
                  form.flops);
}

bool IsShallowAttention(const Node& node) {
  return HasAttentionForm(node) && node.input(0).shape().dim(-1).number() <= kDeepestAttention &&
         node.type().shape.dim(-1).number() <= kDeepestAttention;
}

bool HasFloatFactors(const Node& node) {
  const DType dtype = node.type().dtype;
  return (dtype == DType::kF32 || dtype == DType::kF16) && node.input(1).dtype() == dtype &&
         node.input(ContractionOf(node)->data).dtype() == dtype;
}

bool AcceptsConvolution(const Node& node) {
  return HasFloatFactors(node) && !WindowOf(node)->channels_first;
}

bool AcceptsTransposedConvolution(const Node& node) {
  return HasFloatFactors(node) && HasPhases(node);
}

}  // namespace

bool MultipliesOnTensorCores(const Node& node, Value value) {
  const std::optional<ContractionForm> form = ContractionOf(node);
  return form && !form->is_depthwise && KernelTable().Find(node) && node.input(form->data) == value;
}

std::vector<KernelRow> ContractionEmitters() {
  constexpr DTypes kAny = DTypes::kAnyLane;
  return {
      {"Conv2D", EmitConvolution, AcceptsConvolution, kAny, HasOpenWindow},
      {"Conv3D", EmitConvolution, AcceptsConvolution, kAny},
      {"Conv2DBackpropInput", EmitTransposedConvolution, AcceptsTransposedConvolution, kAny},
      {"DepthwiseConv2dNative", EmitDepthwise, IsChannelsLast, DTypes::kFloat32, HasOpenWindow},
      {"MatMul", EmitProduct, HasFloatFactors, kAny, FactorsAgree},
      {"BatchMatMul", EmitProduct, HasFloatFactors, kAny, FactorsAgree},
      {"BatchMatMulV2", EmitProduct, HasFloatFactors, kAny, FactorsAgree},
      {"BatchMatMulV3", EmitProduct, HasFloatFactors, kAny, FactorsAgree},
      {"Attention", EmitAttention, IsShallowAttention, kAny, AnySizes},
  };
}

}  // namespace graphwright::jit::cuda
