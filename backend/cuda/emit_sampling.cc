// Resizing, gathering and counting.
#include <algorithm>

#include "backend/cuda/cuda_builder.h"
#include "backend/cuda/kernels/map.h"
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

// Positions that follow from the run's sizes would otherwise be all that a decoder makes on the
// host.
void EmitRange(const Site& site) {
  const auto operand = [&](int input) {
    return Extent(site.node.input(input).type().contents->front());
  };
  Launcher launcher(site);
  launcher.Finish(GenerateRange(operand(0), operand(2), launcher.epilogue()));
}

bool CountsFromKnownStart(const Node& node) {
  return node.type().dtype == DType::kI32 && std::ranges::all_of(node.inputs(), [](Value input) {
           return input.type().contents && FollowsFromInputs(*input.type().contents);
         });
}

}  // namespace

std::vector<KernelRow> SamplingEmitters() {
  std::vector<KernelRow> rows = SamplingRows(EmitResize, EmitGather);
  rows.push_back({"Range", EmitRange, CountsFromKnownStart, DTypes::kAnyLane, AnySizes});
  return rows;
}

}  // namespace graphwright::jit::cuda
