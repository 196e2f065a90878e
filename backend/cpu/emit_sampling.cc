// Resizing, looking up a table, and gathering.
#include "backend/cpu/cpu_builder.h"
#include "backend/cpu/kernels/sampling.h"
#include "backend/plan/forms.h"

namespace graphwright::jit {
namespace {

void EmitResize(const KernelSite& site) {
  const BufferView images = site.Input(0);
  const ResizeTables tables(site.node, images.layout);
  CpuBuilder& builder = site.builder;
  site.Finish(
      GenerateResize(builder.unit(), images.layout.axes[0], tables.blends, site.output),
      {images.address, builder.AddConstant(tables.offsets), builder.AddConstant(tables.fractions)},
      (tables.blends ? 9 : 0) * site.output.layout.size());
}

void EmitLookUp(const KernelSite& site) {
  const BufferView indices = site.Input(1);
  site.Finish(GenerateLookUp(site.builder.unit(), indices.layout, site.output),
              {indices.address, site.Input(0).address}, 0);
}

// This kernel checks no index, so each must be known to lie within the table.
bool LooksUpEveryIndex(const Node& node) {
  const std::optional<IntegerRange> indices = RangeOf(node.input(1));
  const Tensor* table = node.input(0).constant();
  return table && table->rank() == 1 && indices && indices->lowest >= 0 &&
         indices->highest < table->num_elements() && node.attr("batch_dims").AsInt() == 0 &&
         node.input(2).constant();
}

void EmitGather(const KernelSite& site) {
  const BufferView table = site.Input(0), indices = site.Input(1);
  const GatherTable axes = GatherTableOf(site.node, table.layout);
  site.builder.step().index_check = {site.node.Label(), axes.indexed.size};
  site.Finish(GenerateGather(site.builder.unit(), axes, indices.layout, site.output),
              {table.address, indices.address}, 0);
}

}  // namespace

std::vector<KernelRow> SamplingEmitters() {
  std::vector<KernelRow> rows = SamplingRows(EmitResize, EmitGather);
  rows.insert(rows.begin(), {"GatherV2", EmitLookUp, LooksUpEveryIndex, DTypes::kAnyLane});
  return rows;
}

}  // namespace graphwright::jit
