// Lowerings that put a convolution or a matrix product in the form that the CPU's kernels prefer.
#include "backend/cpu/cpu_builder.h"
#include "backend/plan/movement.h"
#include "ir/builder.h"
#include "ops/views/contraction.h"
#include "ops/views/window.h"

namespace graphwright::jit {
namespace {

// The GEMM kernel checks each tap against the image's border and skips the padding. It needs a
// padded copy instead if a weight is not finite, since 0 * inf is NaN. It also gains from one if
// the input has few channels: without the check, a whole row of taps is one inner loop.
bool NeedsPaddedInput(const Node& node) {
  constexpr int64_t kFewChannels = 8;
  if (!ReadsPadding(node)) return false;
  if (!node.input(0).shape().is_static()) return true;  // The GEMM for open sizes checks no tap.
  const int64_t channels = node.input(0).shape().dim(-1).number();
  const bool has_few_results = node.type().shape.dim(-1).number() <= kFewChannels;
  // A lane takes up to four integers at once, and a padded copy of those is small.
  const int64_t steps = IsFloat(node.type().dtype) ? channels : channels / 8;
  return steps < (has_few_results ? 2 : 1) * kFewChannels || !IsFiniteConstant(node.input(1));
}

absl::StatusOr<Values> PadInput(Builder& b, const Node& node) {
  const Window window = *WindowOf(node);
  const int rank = node.type().shape.rank();
  Ints paddings(2 * static_cast<size_t>(rank));
  for (int i = 0; i < rank - 2; ++i) {
    paddings[2 * i + 2] = window.axes[i].pad_before.number();
    paddings[2 * i + 3] = window.axes[i].pad_after.number();
  }
  const Value padded =
      b.Op("Pad", {node.input(0), b.Constant(Tensor::FromInts(DType::kI64, {rank, 2}, paddings))});
  AttrMap unpadded = {{"padding", "VALID"}};
  if (node.Is("Conv2D")) unpadded.Set("explicit_paddings", Ints());
  return Values{b.Like(node, {padded, node.input(1)}, unpadded)};
}

// VNNI multiplies unsigned inputs by signed weights. Without padding, a signed input x can be made
// unsigned: x * w = (x - lowest) * w + lowest * w, and the last term is constant per channel.
absl::StatusOr<Values> MakeInputUnsigned(Builder& b, const Node& node) {
  const Node& widen = *node.input(0).node;
  const int64_t offset = RangeOf(widen.output())->lowest;
  const Value raised =
      b.Like(widen, widen.inputs(), {{"zero_point", widen.attr("zero_point").AsInt() + offset}});
  const Ints summed = ContractionOf(node)->SummedAxes(node.input(1).shape().rank());
  const Value correction =
      b.Op("Mul", {b.Op("Sum", {node.input(1), b.IntVector(summed)}), b.Int(offset)});
  return Values{b.Op("AddV2", {b.Like(node, {raised, node.input(1)}), correction})};
}

bool MultipliesSignedBytes(const Node& node) {
  if (!node.IsOneOf({"Conv2D", "MatMul"}) || !node.input(0).node->Is("Widen")) return false;
  return ByteWidth(node.input(0).node->input(0).dtype()) == 1 &&
         !HoldsOnly<uint8_t>(node.input(0)) && HoldsOnly<int8_t>(node.input(1)) &&
         (node.Is("MatMul") || !ReadsPadding(node));
}

// Merges a Pad of the spatial axes into the depthwise convolution, whose kernel skips padding.
absl::StatusOr<Values> AbsorbPadding(Builder& b, const Node& node) {
  const Node& pad = *node.input(0).node;
  return Values{
      b.Like(node, {pad.input(0), node.input(1)},
             {{"padding", "EXPLICIT"}, {"explicit_paddings", pad.input(1).constant()->ToInts()}})};
}

bool FiltersPaddedIntegers(const Node& node) {
  if (!node.Is("DepthwiseConv2dNative") || node.type().dtype != DType::kI32) return false;
  const Node& pad = *node.input(0).node;
  if (!pad.Is("Pad") || !AssemblyOf(pad) || node.attr("padding").AsString() != "VALID")
    return false;
  const Ints sizes = pad.input(1).constant()->ToInts();
  return sizes[0] + sizes[1] + sizes[6] + sizes[7] == 0;
}

}  // namespace

ExpandFn CpuLoweringOf(const Node& node) {
  if (!KernelTable().Find(node)) return nullptr;
  if (node.Is("Conv2D") && NeedsPaddedInput(node)) return PadInput;
  if (node.Is("DepthwiseConv2dNative") && IsFloat(node.type().dtype) && ReadsPadding(node) &&
      !IsFiniteConstant(node.input(1))) {
    return PadInput;
  }
  if (node.Is("Conv3D") && node.attr("padding") != Attr("VALID")) return PadInput;
  if (MultipliesSignedBytes(node)) return MakeInputUnsigned;
  return FiltersPaddedIntegers(node) ? AbsorbPadding : nullptr;
}

}  // namespace graphwright::jit
