#include "backend/plan/movement.h"

#include <algorithm>

#include "backend/kernel/emitters.h"
#include "ops/views/permutation.h"
#include "ops/views/slice.h"

namespace graphwright::jit {
namespace {

using Pieces = std::vector<std::optional<BufferView>>;

Ints IntsOf(const Node& node, int input) { return node.input(input).constant()->ToInts(); }
Extent SizeOf(Value value, int axis) { return Extent(value.shape().dim(axis)); }

// One index of an axis, without that axis.
BufferView At(const BufferView& view, int axis, int64_t index) {
  BufferView slice = view.Slice(axis, index, 1);
  slice.layout.axes.erase(slice.layout.axes.begin() + axis);
  return slice;
}

BufferView Transpose(const Node& node, int, const BufferView& input) {
  return {input.address, {Permuted(input.layout.axes, *PermutationOf(node))}};
}

BufferView Broadcast(const Node& node, int, const BufferView& input) {
  return {input.address, input.layout.BroadcastTo(Layout::Dense(node.type().shape))};
}

// Where a slice begins along one axis. Nothing unless it lies within the operand for all sizes.
std::optional<Extent> BeginOf(const Node& node, const SliceAxis& taken, int axis) {
  const Dim size = node.input(0).shape().dim(axis);
  if (size.is_number()) {
    const bool is_fixed = taken.begin.is_number() && taken.count.is_number();
    return is_fixed ? std::optional(Extent(taken.begin)) : std::nullopt;
  }
  const std::optional<Dims>& begins = node.input(1).type().contents;
  if (taken.count == size && taken.step == 1) return Extent(0);
  if (taken.result_axis >= 0 || !begins || !(*begins)[taken.entry].is_number()) return std::nullopt;
  const int64_t index = (*begins)[taken.entry].number();
  if (index >= kLeastOpenSize || index < -kLeastOpenSize) return std::nullopt;
  return index >= 0 ? Extent(index) : Extent(size) + index;
}

bool StaysWithinOperand(const Node& node) {
  const ResolvedSlice slice = *SliceOf(node);
  for (int axis = 0; axis < std::ssize(slice.axes); ++axis) {
    const SliceAxis& taken = slice.axes[axis];
    if (!BeginOf(node, taken, axis) || (node.Is("Slice") && !taken.begin.is_number())) return false;
    if (node.Is("Slice") && !taken.count.is_number() && taken.begin != 0) return false;
  }
  return !slice.axes.empty();
}

// Slice and StridedSlice. Axes of the result that no axis of the input maps to are new.
BufferView Slice(const Node& node, int, const BufferView& input) {
  const ResolvedSlice slice = *SliceOf(node);
  BufferView result{input.address, {std::vector<Axis>(slice.shape.rank())}};
  for (int i = 0; i < std::ssize(slice.axes); ++i) {
    const SliceAxis& axis = slice.axes[i];
    const Extent stride = input.layout.axes[i].stride, count(axis.count);
    result.address.offset += *BeginOf(node, axis, i) * stride;
    if (axis.result_axis < 0) continue;
    result.layout.axes[axis.result_axis] = {count,
                                            count != 1 ? stride * axis.step.number() : stride};
  }
  return result;
}

BufferView Reverse(const Node& node, int, const BufferView& input) {
  BufferView result = input;
  for (int64_t given : IntsOf(node, 1)) {
    const int axis = AxisOf(given, node.output());
    const Extent size = SizeOf(node.output(), axis);
    result = result.Slice(axis, size - 1, size, -1);
  }
  return result;
}

template <int kAxisInput>
BufferView Split(const Node& node, int port, const BufferView& input) {
  const int axis = AxisOf(IntsOf(node, kAxisInput)[0], node.output());
  Extent begin = node.Is("Split") ? SizeOf(node.output(), axis) * port : Extent(0);
  for (int earlier = 0; node.Is("SplitV") && earlier < port; ++earlier) {
    begin += SizeOf(node.output(earlier), axis);
  }
  return input.Slice(axis, begin, SizeOf(node.output(port), axis));
}

BufferView Unpack(const Node& node, int port, const BufferView& input) {
  return At(input, AxisOf(node.attr("axis").AsInt(), node.input(0)), port);
}

Pieces Concatenate(const Node& node, const BufferView& result) {
  const int axis_input = node.Is("Concat") ? 0 : node.num_inputs() - 1;
  const int axis = AxisOf(IntsOf(node, axis_input)[0], node.output());
  Pieces pieces(node.num_inputs());
  Extent begin = 0;
  for (int i = 0; i < node.num_inputs(); ++i) {
    if (i == axis_input) continue;
    pieces[i] = result.Slice(axis, begin, SizeOf(node.input(i), axis));
    begin += SizeOf(node.input(i), axis);
  }
  return pieces;
}

bool JoinsArrays(const Node& node) {
  const Value axis = node.Is("Concat") ? node.input(0) : node.inputs().back();
  return axis.constant() && node.input(node.Is("Concat") ? 1 : 0).shape().rank() > 0;
}

Pieces Pack(const Node& node, const BufferView& result) {
  const int axis = AxisOf(node.attr("axis").AsInt(), node.output());
  Pieces pieces;
  for (int i = 0; i < node.num_inputs(); ++i) pieces.emplace_back(At(result, axis, i));
  return pieces;
}

// The result without the padding of its first `axes` axes.
BufferView Unpadded(const Node& node, BufferView result, int axes) {
  const Ints paddings = IntsOf(node, 1);
  for (int axis = 0; axis < axes; ++axis) {
    result = result.Slice(axis, paddings[2 * axis], SizeOf(node.input(0), axis));
  }
  return result;
}

Pieces Pad(const Node& node, const BufferView& result) {
  Pieces pieces(node.num_inputs());
  pieces[0] = Unpadded(node, result, result.layout.rank());
  return pieces;
}

void FillPadding(const Node& node, const BufferView& result, ScheduleBuilder& builder) {
  const float value = node.num_inputs() > 2 ? LaneOf(*node.input(2).constant()) : 0;
  const auto fill = [&](const BufferView& border) {
    if (border.layout.size() == 0) return;
    builder.EmitMap({border.layout, {.terms = {value}}}, {border.address});
  };
  const Ints paddings = IntsOf(node, 1);
  for (int axis = 0; axis < result.layout.rank(); ++axis) {
    const BufferView rest = Unpadded(node, result, axis);
    const int64_t after = paddings[2 * axis + 1];
    fill(rest.Slice(axis, 0, paddings[2 * axis]));
    fill(rest.Slice(axis, SizeOf(node.output(), axis) - after, after));
  }
}

// Whether every input but the data, which is input `kData`, is a constant.
template <int kData>
bool HasConstantParameters(const Node& node) {
  for (int i = 0; i < node.num_inputs(); ++i) {
    if (i != kData && !node.input(i).constant()) return false;
  }
  return true;
}

// Whether inference knows every input but the first, which is so once the node's result has a
// shape.
bool HasKnownParameters(const Node& node) {
  return std::all_of(node.inputs().begin() + 1, node.inputs().end(), [](Value input) {
    const std::optional<Dims>& contents = input.type().contents;
    return input.constant() || (contents && std::ranges::none_of(*contents, &Dim::is_unknown));
  });
}

bool SlicesWithinOperand(const Node& node) {
  return HasKnownParameters(node) &&
         (node.input(0).shape().rank() == 0 || StaysWithinOperand(node));
}

bool StretchesOnlyOnes(const Node& node) {
  return BroadcastsTo(node.input(0).shape().dims(), node.type().shape.dims());
}

bool CutsFixedAxis(const Node& node) {
  const Tensor* given = node.Is("Unpack") ? nullptr : node.input(2).constant();
  if (!given && !node.Is("Unpack")) return false;
  return node.input(0).shape().dim(given ? given->IntAt(0) : node.attr("axis").AsInt()).is_number();
}

bool PiecesAgree(const Node& node) {
  const auto agrees = [&](Value piece) { return piece.shape() == node.input(0).shape(); };
  if (node.Is("Pack")) return std::ranges::all_of(node.inputs(), agrees);
  const Value given = node.inputs().back();
  if (!given.constant()) return false;
  const int axis = AxisOf(given.constant()->IntAt(0), node.output());
  return std::all_of(node.inputs().begin(), node.inputs().end() - 1, [&](Value piece) {
    Dims dims = piece.shape().dims();
    dims[axis] = node.type().shape.dim(axis);
    return dims == node.type().shape.dims();
  });
}

EmitterRow<SelectionEmitter> Selection(std::string_view op, SelectionEmitter emitter,
                                       NodeTest fits_open,
                                       NodeTest accepts = HasConstantParameters<0>) {
  return {op, emitter, accepts, DTypes::kAnyLane, fits_open};
}

}  // namespace

const SelectionEmitter* SelectionOf(const Node& node) {
  static const auto* const table = new EmitterTable<SelectionEmitter>({{
      Selection("Transpose", {Transpose}, AnySizes),
      Selection("BroadcastTo", {Broadcast}, StretchesOnlyOnes, HasKnownParameters),
      Selection("Slice", {Slice}, AnySizes, SlicesWithinOperand),
      Selection("StridedSlice", {Slice}, AnySizes, SlicesWithinOperand),
      Selection("ReverseV2", {Reverse}, AnySizes),
      Selection("SplitV", {Split<2>}, CutsFixedAxis),
      Selection("Unpack", {Unpack}, CutsFixedAxis),
      Selection("Split", {Split<0>, /*input=*/1}, AnySizes, HasConstantParameters<1>),
  }});
  return table->Find(node);
}

const AssemblyEmitter* AssemblyOf(const Node& node) {
  static const auto* const table = new EmitterTable<AssemblyEmitter>({{
      {"Concat", {Concatenate}, JoinsArrays, DTypes::kAnyLane},
      {"ConcatV2", {Concatenate}, JoinsArrays, DTypes::kAnyLane, PiecesAgree},
      {"Pack", {Pack}, nullptr, DTypes::kAnyLane, PiecesAgree},
      {"Pad", {Pad, FillPadding}, HasConstantParameters<0>, DTypes::kAnyLane, AnySizes},
      {"PadV2", {Pad, FillPadding}, HasConstantParameters<0>, DTypes::kAnyLane, AnySizes},
  }});
  return table->Find(node);
}

}  // namespace graphwright::jit
