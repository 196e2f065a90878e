// Pools, reductions and normalizations.
#include <algorithm>

#include "backend/cpu/cpu_builder.h"
#include "backend/cpu/kernels/reduction.h"
#include "backend/cpu/kernels/stencil.h"
#include "backend/plan/forms.h"

namespace graphwright::jit {
namespace {

void EmitPool(const KernelSite& site) {
  const BufferView images = site.Input(0);
  const ImageWindow window = WindowOver(site.node, images.layout);
  site.Finish(GeneratePool(site.builder.unit(), window, ReducerOf(site.node), site.output),
              {images.address}, site.output.layout.size() * window.y.taps * window.x.taps);
}

// A large reduction with few results is done in two stages, so that threads can share it. Returns
// how many parts the first stage cuts the outermost reduced axis into, or 1 for a single stage.
int64_t PartsOf(const Reduction& reduction, int threads) {
  constexpr int64_t kElementsWorthSharing = 32 << 10;
  const int64_t most_parts = std::max(8, threads);
  if (reduction.kept.is_open() || reduction.reduced.is_open()) return 1;
  const Layout kept = reduction.kept.Merged();
  const Layout reduced = reduction.reduced.Merged();
  if (kept.size() * reduced.size() < kElementsWorthSharing || reduced.size() < 4 * most_parts) {
    return 1;
  }
  if (kept.rank() > 1 || !kept.has_contiguous_rows()) return 1;
  int64_t parts = most_parts;
  while (reduced.axes[0].size % parts != 0) --parts;
  return parts;
}

void EmitReduction(const KernelSite& site) {
  const BufferView input = site.Input(0);
  Reduction reduction = ReductionOf(site.node, input.layout);
  Address source = input.address;
  if (const int64_t parts = PartsOf(reduction, site.builder.unit().threads); parts > 1) {
    Reduction first{reduction.kept, reduction.reduced.Merged(), reduction.reducer};
    Axis& cut = first.reduced.axes[0];
    cut.size = cut.size / parts;
    first.kept.axes.insert(first.kept.axes.begin(), {parts, cut.size * cut.stride});
    const BufferView partials =
        site.builder.NewArray(site.node.type().dtype, {parts, reduction.kept.size()});
    site.builder.AddLaunch(GenerateReduction(site.builder.unit(), first, {partials.layout}),
                           {partials.address, source});
    source = partials.address;
    reduction.kept = partials.layout.Axes(1, 2);
    reduction.reduced = partials.layout.Axes(0, 1);
  }
  site.Finish(GenerateReduction(site.builder.unit(), reduction, site.output), {source},
              input.layout.size());
}

void EmitArgExtremum(const KernelSite& site) {
  const BufferView input = site.Input(0);
  site.Finish(
      GenerateArgExtremum(site.builder.unit(), input.layout, site.node.Is("ArgMax"), site.output),
      {input.address}, input.layout.size());
}

void EmitSoftmax(const KernelSite& site) {
  const BufferView input = site.Input(0);
  site.Finish(GenerateSoftmax(site.builder.unit(), input.layout, site.output), {input.address},
              4 * input.layout.size());
}

void EmitLayerNorm(const KernelSite& site) {
  const BufferView input = site.Input(0);
  const auto epsilon = static_cast<float>(site.node.attr("epsilon").AsFloat());
  site.Finish(GenerateLayerNorm(site.builder.unit(), input.layout, epsilon, site.output),
              {input.address, site.Input(1).address, site.Input(2).address},
              8 * input.layout.size());
}

void EmitRmsNorm(const KernelSite& site) {
  const BufferView input = site.Input(0);
  const auto epsilon = static_cast<float>(site.node.attr("epsilon").AsFloat());
  site.Finish(GenerateRmsNorm(site.builder.unit(), input.layout, epsilon, site.output),
              {input.address, site.Input(1).address}, 4 * input.layout.size());
}

}  // namespace

std::vector<KernelRow> ReductionEmitters() {
  return ReductionRows(EmitPool, EmitReduction, EmitArgExtremum, EmitSoftmax, EmitLayerNorm,
                       EmitRmsNorm);
}

}  // namespace graphwright::jit
