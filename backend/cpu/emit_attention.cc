// The composite op Attention. Any form that this does not accept is expanded.
#include <utility>

#include "backend/cpu/cpu_builder.h"
#include "backend/cpu/kernels/attention.h"
#include "backend/plan/attention_form.h"

namespace graphwright::jit {
namespace {

// A term that differs along both axes, in memory in which the queries' axis is contiguous.
BufferView AlongQueries(CpuBuilder& builder, BufferView term) {
  const auto swap_axes = [](BufferView& view) {
    std::swap(view.layout.axes.back(), view.layout.axes.end()[-2]);
  };
  if (term.layout.rank() < 2 || term.layout.columns().size == 1 ||
      term.layout.axes.end()[-2].size == 1) {
    return term;
  }
  swap_axes(term);
  term = builder.Densify(term);
  swap_axes(term);
  return term;
}

void EmitAttention(const KernelSite& site) {
  CpuBuilder& builder = site.builder;
  const auto arrange = [&](const Attention& attention, const BufferView& term) {
    return HasLanePerQuery(builder.unit(), attention) ? AlongQueries(builder, term) : term;
  };
  const AttentionForm form(site.node, builder, site.output.layout, arrange);
  site.Finish(GenerateAttention(builder.unit(), form.attention, site.output), form.inputs,
              form.flops);
}

}  // namespace

std::vector<KernelRow> AttentionEmitters() {
  return {{"Attention", EmitAttention, HasAttentionForm, DTypes::kAnyLane, AnySizes}};
}

}  // namespace graphwright::jit
