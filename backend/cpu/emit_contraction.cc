// Convolutions and matrix products.
#include <bit>
#include <utility>

#include "backend/cpu/emit_gemm.h"
#include "backend/cpu/kernels/open_gemm.h"
#include "backend/cpu/kernels/stencil.h"
#include "backend/cpu/kernels/winograd.h"
#include "backend/cpu/packed_matmul.h"
#include "backend/plan/open_windows.h"
#include "ops/views/contraction.h"
#include "ops/views/window.h"

namespace graphwright::jit {
namespace {

void EmitWinograd(const KernelSite& site, const Winograd& winograd, Address images) {
  CpuBuilder& builder = site.builder;
  const VectorUnit unit = builder.unit();
  const Tensor& filter = *site.node.input(1).constant();
  const Tiling tiling = ChooseTiling(
      unit, winograd.Products(unit),
      builder.weights().PanelWidth({filter, {}, {winograd.y_points, winograd.x_points}}));
  const Address weights =
      builder.AddConstant(builder.weights().Transformed(filter, winograd, tiling.panel_width));
  const Address zeros = Zeros(builder, DType::kF32, winograd.depth);
  const Address dense = builder.AddConstant(filter.Dense());
  const int64_t direct_flops =
      2 * site.output.layout.size() * (filter.num_elements() / winograd.columns);
  builder.step().description.method = "Winograd";
  if (winograd.band > 0) {
    site.Finish(GenerateBands(unit, winograd, tiling, site.output), {images, zeros, dense, weights},
                direct_flops);
    return;
  }
  const auto per_tile = [&](int64_t channels) {
    return builder.NewArray(DType::kF32, {winograd.tiles(), winograd.TileStride(channels)}).address;
  };
  const Address values = per_tile(winograd.depth), products = per_tile(winograd.columns);
  builder.AddLaunch(GenerateTileTransform(unit, winograd),
                    {values, products, images, zeros, weights});
  builder.AddLaunch(GenerateTileProducts(unit, winograd, tiling), {products, values, weights});
  site.Finish(GenerateTileResults(unit, winograd, site.output), {images, zeros, dense, products},
              direct_flops);
}

void EmitConvolution(const KernelSite& site) {
  const BufferView images = GemmInput(site, 0);
  const ImageWindow window = WindowOver(site.node, images.layout);
  Weights filter = Weights::Of(site.node.input(1), site.builder);
  if (!filter.constant) filter.view = site.builder.Densify(filter.view);
  const int64_t depth = filter.view.layout.axes[2].size;
  const int64_t all_columns = filter.view.layout.columns().size;
  const int64_t groups = images.layout.columns().size / depth;
  const int64_t columns = all_columns / groups;

  const int64_t terms = window.y.taps * window.x.taps * depth;
  filter.view.layout = {{{groups, columns}, {terms, all_columns}, {columns, 1}}};
  const Layout inputs_of_groups = {{{groups, depth}}};
  if (window.is_open()) {
    OpenGemm gemm = OpenGemm::Convolution(window, depth, columns);
    gemm.product_inputs = inputs_of_groups;
    gemm.side_by_side = true;
    return EmitOpenGemm(site, gemm, images.address, filter);
  }
  const CpuOptions& options = site.builder.options();
  if (!options.exact && groups == 1 && filter.constant.dtype() == DType::kF32) {
    const std::optional<Winograd> winograd = ChooseWinograd(options.unit, window, depth, columns);
    if (winograd && IsFiniteConstant(site.node.input(1))) {
      return EmitWinograd(site, *winograd, images.address);
    }
  }
  Gemm gemm = Gemm::Convolution(window, depth, columns);
  gemm.product_inputs = inputs_of_groups;
  gemm.side_by_side = true;
  EmitGemm(site, gemm, images.address, filter);
}

void EmitTransposedConvolution(const KernelSite& site) {
  const BufferView images = GemmInput(site, 2);
  const absl::StatusOr<std::vector<Phase>> phases = PhasesOf(site.node, images, site.output.layout);
  if (!phases.ok()) return site.builder.Fail(phases.status());
  const int64_t depth = images.layout.columns().size, columns = site.output.layout.columns().size;
  for (const Phase& phase : *phases) {
    EmitGemm(SiteOfPhase(site, phase), Gemm::Convolution(phase.window, depth, columns),
             phase.images, phase.filter);
  }
}

bool AcceptsTransposedConvolution(const Node& node) {
  return HasGemmTypes(node) && HasPhases(node);
}

void EmitProduct(const KernelSite& site) {
  BufferView a = OrientedData(site.node, GemmInput(site, 0));
  if (!a.layout.has_contiguous_rows()) a = site.builder.Densify(a);
  const Weights b = OrientedWeights(site.node, site.builder);
  const auto [products, rows] = RowsOfProduct(a.layout, b.view.layout, site.output.layout);
  const Extent depth = a.layout.columns().size, columns = b.view.layout.columns().size;
  if (a.layout.is_open() || b.view.layout.is_open() || site.output.layout.is_open()) {
    return EmitOpenGemm(
        site, {.rows = rows, .depth = depth, .columns = columns, .product_inputs = products},
        a.address, b);
  }
  EmitGemm(site, {.rows = rows, .depth = depth, .columns = columns, .product_inputs = products},
           a.address, b);
}

void EmitPackedProduct(const KernelSite& site) {
  const BufferView a = site.Input(0);
  const Address packed = site.builder.AddConstant(*site.node.input(1).constant());
  const int64_t depth = site.node.attr("depth").AsInt(),
                columns = site.node.attr("columns").AsInt();
  const int panel_width = static_cast<int>(site.node.attr("panel_width").AsInt());
  const VectorUnit unit = site.builder.unit();
  const Extent flops = 2 * site.output.layout.size() * depth;
  if (a.layout.is_open() || site.output.layout.is_open()) {
    const OpenGemm gemm = {
        .rows = a.layout.rows(), .depth = depth, .columns = columns, .panel_width = panel_width};
    return site.Finish(GenerateOpenGemm(unit, gemm, site.output), {a.address, packed}, flops);
  }
  const Gemm gemm = {.rows = a.layout.rows(), .depth = depth, .columns = columns};
  site.Finish(GenerateGemm(unit, gemm, ChooseTiling(unit, gemm, panel_width), site.output),
              {a.address, packed}, flops);
}

bool HasFixedDepth(const Node& node) { return node.input(0).shape().dim(-1).is_number(); }

// One more axis of rows and of taps is nothing new to a GEMM. Padding is made beforehand.
void EmitVolumeConvolution(const KernelSite& site) {
  const BufferView volumes = site.Input(0);
  Weights filter = Weights::Of(site.node.input(1), site.builder);
  if (!filter.constant) filter.view = site.builder.Densify(filter.view);
  Gemm gemm{.rows = {{volumes.layout.axes[0]}},
            .depth = volumes.layout.columns().size,
            .columns = filter.view.layout.columns().size};
  const Window window = *WindowOf(site.node);
  for (int i = 0; const WindowAxis& axis : window.axes) {
    const Extent stride = volumes.layout.axes[++i].stride;
    gemm.rows.axes.push_back({axis.output.number(), axis.stride * stride});
    gemm.taps.axes.push_back({axis.kernel.number(), axis.dilation * stride});
  }
  filter.view.layout = Layout::Dense(Ints{gemm.terms(), gemm.columns});
  EmitGemm(site, gemm, volumes.address, filter);
}

bool AcceptsVolumeConvolution(const Node& node) {
  return !WindowOf(node)->channels_first && NumGroups(node) == 1;
}

// An integer depthwise convolution multiplies with pmaddwd, which adds the products of the two
// 16-bit halves of each lane. Inputs are sign-extended to 32 bits, so the upper half of each weight
// must be zero for that half's product to vanish.
Address AsLowerHalves(CpuBuilder& builder, const Tensor& filter) {
  absl::StatusOr<TensorBuffer> halves = TensorBuffer::Allocate(DType::kF32, filter.sizes());
  if (!halves.ok()) return builder.AddConstant(halves.status());
  for (int64_t i = 0; float& half : halves->elements<float>()) {
    half = std::bit_cast<float>(static_cast<int32_t>(filter.IntAt(i++) & 0xffff));
  }
  return builder.AddWeights(std::move(*halves).Finish());
}

void EmitDepthwise(const KernelSite& site) {
  BufferView images = site.Input(0);
  const bool in_pairs = !IsFloat(site.node.type().dtype);
  const Address filter = in_pairs ? AsLowerHalves(site.builder, *site.node.input(1).constant())
                                  : site.builder.Densify(site.Input(1)).address;
  if (const int64_t multiplier = site.node.input(1).shape().dim(3).number(); multiplier > 1) {
    // With each channel repeated, input and output channels pair up again.
    images.layout.axes.push_back({multiplier, 0});
    images = site.builder.Densify(images);
  }
  const ImageWindow window = WindowOver(site.node, images.layout);
  site.Finish(GenerateDepthwise(site.builder.unit(), window,
                                in_pairs ? Factors::kPairs : Factors::kFloats, site.output),
              {images.address, filter},
              2 * site.output.layout.size() * window.y.taps * window.x.taps);
}

// The kernels skip the padding. Where a weight may not be finite, that differs from multiplying by
// it, so PadInput (lowering.cc) has written the padding out.
bool AcceptsConvolution(const Node& node) { return IsChannelsLast(node) && HasGemmTypes(node); }

}  // namespace

std::vector<KernelRow> ContractionEmitters() {
  return {
      {"Conv2D", EmitConvolution, AcceptsConvolution, DTypes::kAnyLane, HasOpenWindow},
      {"Conv2DBackpropInput", EmitTransposedConvolution, AcceptsTransposedConvolution,
       DTypes::kAnyLane},
      {"DepthwiseConv2dNative", EmitDepthwise, AcceptsConvolution, DTypes::kAnyLane, HasOpenWindow},
      {"Conv3D", EmitVolumeConvolution, AcceptsVolumeConvolution},
      {kPackedMatMulOp, EmitPackedProduct, nullptr, DTypes::kFloat32, HasFixedDepth},
      {"MatMul", EmitProduct, HasGemmTypes, DTypes::kAnyLane, FactorsAgree},
      {"BatchMatMul", EmitProduct, HasGemmTypes, DTypes::kAnyLane, FactorsAgree},
      {"BatchMatMulV2", EmitProduct, HasGemmTypes, DTypes::kAnyLane, FactorsAgree},
      {"BatchMatMulV3", EmitProduct, HasGemmTypes, DTypes::kAnyLane, FactorsAgree},
  };
}

}  // namespace graphwright::jit
