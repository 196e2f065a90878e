#include "backend/cpu/emit_gemm.h"

#include <algorithm>

#include "ops/views/contraction.h"
#include "support/status.h"

namespace graphwright::jit {
namespace {

// Interleaves the weights for a GEMM whose terms are several inputs each (see inputs_per_term).
absl::StatusOr<Weights> Regrouped(const Weights& weights, const Gemm& gemm) {
  const Layout& layout = weights.view.layout;
  const Layout batch = layout.Axes(0, layout.rank() - 2);
  const int64_t inputs = layout.axes[batch.rank()].size,
                input_stride = layout.axes[batch.rank()].stride;
  const int64_t columns = layout.columns().size, column_stride = layout.columns().stride;
  const int64_t matrices = batch.size(), terms = gemm.terms();
  Ints sizes;
  for (const Axis& axis : batch.axes) sizes.push_back(axis.size);
  sizes.insert(sizes.end(), {terms, gemm.columns});
  ASSIGN_OR_RETURN(const Tensor dense, weights.constant.Dense());
  ASSIGN_OR_RETURN(TensorBuffer grouped, TensorBuffer::Zeros(DType::kF32, sizes));
  const int group = gemm.inputs_per_term;
  const auto regroup = [&]<typename From, typename To>(const From* from, To* to) {
    for (int64_t matrix = 0; matrix < matrices; ++matrix, to += terms * columns * group) {
      const From* first = from + batch.OffsetOf(matrix);
      for (int64_t input = 0; input < inputs; ++input) {
        const int64_t k = input % gemm.depth;
        const int64_t term = input / gemm.depth * gemm.terms_per_tap() + k / group;
        for (int64_t column = 0; column < columns; ++column) {
          to[(term * columns + column) * group + k % group] =
              static_cast<To>(first[input * input_stride + column * column_stride]);
        }
      }
    }
  };
  if (gemm.factors == Factors::kBytes) {
    regroup(dense.elements<int32_t>().data(), static_cast<int8_t*>(grouped.data()));
  } else if (gemm.factors == Factors::kPairs) {
    regroup(dense.elements<int32_t>().data(), static_cast<int16_t*>(grouped.data()));
  } else {
    regroup(dense.elements<float>().data(), static_cast<float*>(grouped.data()));
  }
  return Weights{{{}, Layout::Dense(sizes)}, std::move(grouped).Finish()};
}

// With few columns most lanes would idle, so this vectorizes along the depth instead, as dot
// products, if that takes fewer steps.
Gemm InVectorsIfFaster(VectorUnit unit, const Gemm& plain) {
  constexpr int kStepsPerTotal = 4;
  Gemm dots = plain;
  dots.inputs_per_term = unit.lanes;
  dots.columns *= unit.lanes;
  const int64_t steps = plain.columns * (dots.terms() + kStepsPerTotal);
  return plain.columns <= unit.lanes / 2 && 5 * steps < 4 * plain.terms() ? dots : plain;
}

}  // namespace

void EmitGemm(const KernelSite& site, Gemm gemm, Address input, Weights weights) {
  CpuBuilder& builder = site.builder;
  const DType stored = builder.DTypeOf(input);
  if (!IsFloat(stored)) {
    gemm.factors = stored == DType::kU8 ? Factors::kBytes : Factors::kPairs;
    gemm.inputs_per_term = 4 / ByteWidth(stored);
  } else if (weights.constant) {
    gemm = InVectorsIfFaster(builder.unit(), gemm);
  }
  if (gemm.inputs_per_term > 1) {
    absl::StatusOr<Weights> regrouped = Regrouped(weights, gemm);
    if (!regrouped.ok()) return builder.Fail(regrouped.status());
    weights = *std::move(regrouped);
  }
  BufferView& view = weights.view;
  const int batch_rank = view.layout.rank() - 2;
  Tiling tiling;
  Layout batch;
  if (weights.constant) {
    WeightCache& cache = builder.weights();
    tiling = ChooseTiling(builder.unit(), gemm, cache.PanelWidth({weights.constant, view.layout}));
    view.address =
        builder.AddConstant(cache.Packed(weights.constant, view.layout, tiling.panel_width));
    batch = PackedBatch(view.layout.Axes(0, batch_rank),
                        PackedSize(builder.unit(), gemm.terms(), gemm.columns));
  } else {
    if (!view.layout.has_contiguous_rows()) view = builder.Densify(view);
    batch = view.layout.Axes(0, batch_rank);
    gemm.weight_stride = view.layout.axes[batch_rank].stride;
    tiling = ChooseTiling(builder.unit(), gemm, std::nullopt);
  }
  gemm.product_weights = batch.BroadcastTo(gemm.product_inputs);

  std::vector<Address> inputs = {input, view.address};
  if (gemm.padded) {
    inputs.push_back(Zeros(builder, stored, gemm.terms_per_tap() * gemm.inputs_per_term));
  }
  site.Finish(GenerateGemm(builder.unit(), gemm, tiling, site.output), inputs,
              2 * site.output.layout.size() * gemm.taps.size() * gemm.depth);
}

void EmitOpenGemm(const KernelSite& site, OpenGemm gemm, Address input, Weights weights) {
  CpuBuilder& builder = site.builder;
  BufferView& view = weights.view;
  const int batch_rank = view.layout.rank() - 2;
  gemm.panel_width = PanelWidthForAnyRows(builder.unit());
  Layout batch;
  if (weights.constant) {
    view.address = builder.AddConstant(
        builder.weights().Packed(weights.constant, view.layout, gemm.panel_width));
    batch = PackedBatch(view.layout.Axes(0, batch_rank),
                        PackedSize(builder.unit(), gemm.terms(), gemm.columns));
  } else {
    if (!view.layout.has_contiguous_rows()) view = builder.Densify(view);
    batch = view.layout.Axes(0, batch_rank);
    gemm.weight_stride = view.layout.axes[batch_rank].stride;
  }
  gemm.product_weights = batch.BroadcastTo(gemm.product_inputs);
  site.Finish(GenerateOpenGemm(builder.unit(), gemm, site.output), {input, view.address},
              2 * site.output.layout.size() * gemm.terms());
}

BufferView GemmInput(const KernelSite& site, int input) {
  const BufferView view = site.Input(input);
  const Value value = site.node.input(input);
  const DType stored = site.builder.DTypeOf(view.address);
  const DType wanted = NarrowestStorage(site.builder.unit(), value, {{&site.node}});
  return stored == wanted || stored == DType::kI16 ? view : site.builder.Copied(view, wanted);
}

DType NarrowestStorage(VectorUnit unit, Value value, std::span<const Node* const> readers) {
  if (!HoldsOnly<int16_t>(value)) return value.dtype();
  const auto takes_bytes = [](const Node* reader) {
    const std::optional<ContractionForm> form = ContractionOf(*reader);
    return !form || form->is_depthwise || HoldsOnly<int8_t>(reader->input(1));
  };
  const bool as_bytes = unit.multiplies_bytes && HoldsOnly<uint8_t>(value) &&
                        std::ranges::all_of(readers, takes_bytes);
  return as_bytes ? DType::kU8 : DType::kI16;
}

bool HasGemmTypes(const Node& node) {
  const int input = ContractionOf(node)->data;
  const DType dtype = node.type().dtype;
  if (node.input(input).dtype() != dtype || node.input(1).dtype() != dtype) return false;
  return dtype == DType::kF32 ||
         (dtype == DType::kI32 && node.input(1).constant() &&
          HoldsOnly<int16_t>(node.input(input)) && HoldsOnly<int16_t>(node.input(1)));
}

Address Zeros(CpuBuilder& builder, DType dtype, int64_t count) {
  return builder.AddWeights(Tensor::Scalar(dtype, 0).Splat({count}));
}

}  // namespace graphwright::jit
