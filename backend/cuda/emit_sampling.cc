// Resizing and gathering.
#include "backend/cuda/cuda_builder.h"
#include "backend/cuda/kernels/sampling.h"
#include "backend/plan/forms.h"

namespace graphwright::jit::cuda {
namespace {

void EmitResize(const Site& site) {
  Launcher launcher(site);
  const Array images = launcher.Add(site.Input(0));
  const ResizeTables tables(site.node, images.layout);
  const Array offsets = launcher.Add({site.builder.AddWeights(tables.offsets)});
  const Array fractions = launcher.Add({site.builder.AddWeights(tables.fractions)});
  launcher.Finish(GenerateResize(images, offsets, fractions, tables.blends, launcher.epilogue()),
                  (tables.blends ? 9 : 0) * site.output.layout.size());
}

void EmitGather(const Site& site) {
  Launcher launcher(site);
  const Array table = launcher.Add(site.Input(0)), indices = launcher.Add(site.Input(1));
  const GatherTable axes = GatherTableOf(site.node, table.layout);
  site.builder.step().index_check = {site.node.Label(), axes.indexed.size};
  launcher.Finish(GenerateGather(table, axes, indices, launcher.epilogue()));
}

}  // namespace

std::vector<KernelRow> SamplingEmitters() { return SamplingRows(EmitResize, EmitGather); }

}  // namespace graphwright::jit::cuda
