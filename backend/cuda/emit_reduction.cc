// Pools, reductions and normalizations.
#include "backend/cuda/cuda_builder.h"
#include "backend/cuda/kernels/reduction.h"
#include "backend/cuda/kernels/stencil.h"
#include "backend/plan/forms.h"

namespace graphwright::jit::cuda {
namespace {

void EmitPool(const Site& site) {
  Launcher launcher(site);
  const Array images = launcher.Add(site.Input(0));
  const ImageWindow window = WindowOver(site.node, images.layout);
  launcher.Finish(GeneratePool(window, ReducerOf(site.node), images, launcher.epilogue()),
                  site.output.layout.size() * window.y.taps * window.x.taps);
}

void EmitReduction(const Site& site) {
  BufferView input = site.Input(0);
  const Extent flops = input.layout.size();
  Reduction reduction = ReductionOf(site.node, input.layout);
  if (const int64_t parts = PartsOf(site.builder.options().multiprocessors, reduction); parts > 1) {
    const BufferView partials =
        site.builder.NewArray(site.node.type().dtype, {parts, reduction.kept.size()});
    Launcher first(site.builder, {partials.layout}, {partials.address});
    first.Finish(GenerateReduction(reduction, parts, first.Add(input), first.epilogue()));
    input = partials;
    reduction.kept = partials.layout.Axes(1, 2);
    reduction.reduced = partials.layout.Axes(0, 1);
    reduction.reducer.averages = false;
  }
  Launcher launcher(site);
  launcher.Finish(GenerateReduction(reduction, 1, launcher.Add(input), launcher.epilogue()), flops);
}

void EmitArgExtremum(const Site& site) {
  Launcher launcher(site);
  const Array input = launcher.Add(site.Input(0));
  launcher.Finish(GenerateArgExtremum(input, site.node.Is("ArgMax"), launcher.epilogue()),
                  input.layout.size());
}

void EmitSoftmax(const Site& site) {
  Launcher launcher(site);
  const Array input = launcher.Add(site.Input(0));
  launcher.Finish(GenerateSoftmax(input, launcher.epilogue()), 4 * input.layout.size());
}

void EmitLayerNorm(const Site& site) {
  Launcher launcher(site);
  const Array input = launcher.Add(site.Input(0)), scale = launcher.Add(site.Input(1)),
              offset = launcher.Add(site.Input(2));
  const auto epsilon = static_cast<float>(site.node.attr("epsilon").AsFloat());
  launcher.Finish(GenerateLayerNorm(input, scale, offset, epsilon, launcher.epilogue()),
                  8 * input.layout.size());
}

void EmitRmsNorm(const Site& site) {
  Launcher launcher(site);
  const Array input = launcher.Add(site.Input(0)), scale = launcher.Add(site.Input(1));
  const auto epsilon = static_cast<float>(site.node.attr("epsilon").AsFloat());
  launcher.Finish(GenerateRmsNorm(input, scale, epsilon, launcher.epilogue()),
                  4 * input.layout.size());
}

}  // namespace

std::vector<KernelRow> ReductionEmitters() {
  return ReductionRows(EmitPool, EmitReduction, EmitArgExtremum, EmitSoftmax, EmitLayerNorm,
                       EmitRmsNorm);
}

}  // namespace graphwright::jit::cuda
