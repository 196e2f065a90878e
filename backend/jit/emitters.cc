#include "backend/jit/emitters.h"

#include <algorithm>
#include <cmath>

#include "ops/window.h"

namespace graphwright::jit {
namespace {

bool IsFloatData(const Type& type) {
  return type.dtype == DType::kF32 && type.shape.is_static() &&
         CountElements(type.shape.sizes()).value_or(0) > 0;
}

absl::flat_hash_map<std::string_view, const Emitter*> IndexEmitters() {
  absl::flat_hash_map<std::string_view, const Emitter*> index;
  for (std::span<const Emitter> family :
       {ElementwiseEmitters(), ContractionEmitters(), ReductionEmitters(), MovementEmitters()}) {
    for (const Emitter& emitter : family) index[emitter.op] = &emitter;
  }
  return index;
}

}  // namespace

void KernelSite::Finish(Kernel kernel, const std::vector<Address>& inputs, int64_t flops) const {
  std::vector<Address> arguments = output_arguments;
  arguments.insert(arguments.end(), inputs.begin(), inputs.end());
  plan.Launch(std::move(kernel), std::move(arguments));
  plan.step().description.flops = flops;
}

bool HasFloatData(const Node& node) {
  for (int port = 0; port < node.num_outputs(); ++port) {
    if (!IsFloatData(node.type(port))) return false;
  }
  return node.is_understood() && node.is_pure() &&
         std::ranges::all_of(node.inputs(), [](Value input) {
           return IsFloatData(input.type()) || (IsInteger(input.dtype()) && input.constant());
         });
}

const Emitter* EmitterOf(const Node& node) {
  static const auto index = IndexEmitters();
  const auto found = index.find(node.op().name);
  if (found == index.end() || !HasFloatData(node)) return nullptr;
  const Emitter* emitter = found->second;
  return emitter->accepts == nullptr || emitter->accepts(node) ? emitter : nullptr;
}

int AxisOf(int64_t axis, Value value) { return axis < 0 ? axis + value.shape().rank() : axis; }

bool IsChannelsLast(const Node& node) { return node.attr("data_format").AsString() == "NHWC"; }

bool IsFiniteConstant(Value value) {
  if (value.constant() == nullptr) return false;
  const auto is_finite = [](float x) { return std::isfinite(x); };
  return std::ranges::all_of(value.constant()->elements<float>(), is_finite);
}

bool ReadsPadding(const Node& node) {
  const ImageWindow window = WindowOver(node, Layout::Dense(node.input(0).shape().sizes()));
  return window.y.reads_padding() || window.x.reads_padding();
}

ImageWindow WindowOver(const Node& node, const Layout& images) {
  const Window window = *WindowOf(node);
  const auto slide = [&](int spatial) {
    const WindowAxis& axis = window.axes[spatial];
    return Slide{.input = images.axes[1 + spatial],
                 .outputs = axis.output.number(),
                 .taps = axis.kernel.number(),
                 .step = axis.stride,
                 .dilation = axis.dilation,
                 .padding = axis.pad_before.number()};
  };
  return {images.axes[0], slide(0), slide(1)};
}

}  // namespace graphwright::jit
