#include "backend/kernel/emitters.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>
#include <utility>

#include "ops/views/window.h"

namespace graphwright::jit {
namespace {

bool Holds(DType dtype, DTypes dtypes) {
  using enum DType;
  constexpr DType kLaneTypes[] = {kF32, kF16, kBF16, kI32, kI16, kI8, kU8, kBool};
  if (dtypes == DTypes::kFloat32) return dtype == kF32;
  return std::ranges::count(kLaneTypes, dtype) > 0 ||
         (dtype == kI64 && dtypes == DTypes::kAnyLaneOrInt64);
}

bool HasElements(const Shape& shape) {
  Ints least;
  for (Dim dim : shape.dims()) least.push_back(dim.number());
  return shape.has_rank() && CountElements(least).value_or(0) > 0 &&
         !shape.num_elements().is_unknown();
}

int32_t NewestSymbol(const Type& type) {
  int32_t newest = 0;
  for (Dim dim : type.shape.dims()) newest = std::max(newest, dim.symbol());
  for (Dim dim : type.contents.value_or(Dims())) newest = std::max(newest, dim.symbol());
  return newest;
}

// An elementwise op needs no more than that its operands broadcast. The rules for choosing the
// storage and the kernels of a quantized layer look at fixed sizes.
std::vector<ElementwiseRow> TakingOpenSizes(std::vector<ElementwiseRow> rows) {
  for (ElementwiseRow& row : rows) {
    if (row.op != "Widen") row.fits_open = OperandsBroadcast;
  }
  return rows;
}

}  // namespace

bool Fits(const Node& node, DTypes dtypes, NodeTest fits_open) {
  if (!node.is_understood() || !node.is_pure()) return false;
  int32_t newest_given = 0;
  bool is_open = false;
  for (Value input : node.inputs()) {
    if (IsInteger(input.dtype()) && input.constant()) continue;
    if (!Holds(input.dtype(), dtypes) || !HasElements(input.shape())) return false;
    newest_given = std::max(newest_given, NewestSymbol(input.type()));
    is_open |= !input.shape().is_static();
  }
  for (int port = 0; port < node.num_outputs(); ++port) {
    const Type& type = node.type(port);
    // Any other symbol stands for a size that only running the node can tell.
    if (!Holds(type.dtype, dtypes) || !HasElements(type.shape) ||
        NewestSymbol({.shape = type.shape}) > (newest_given > 0 ? kMostSymbols : 0)) {
      return false;
    }
    is_open |= !type.shape.is_static();
  }
  return !is_open || (fits_open != nullptr && fits_open(node));
}

bool BroadcastsTo(std::span<const Dim> operand, std::span<const Dim> result) {
  return operand.size() <= result.size() &&
         std::ranges::equal(operand, result.last(operand.size()),
                            [](Dim size, Dim whole) { return size == 1 || size == whole; });
}

bool OperandsBroadcast(const Node& node) {
  // These ops take no other shapes than their first operand's.
  const bool is_strict = node.IsOneOf({"AddN", "Select", "ClipByValue"});
  const Shape& result = node.type().shape;
  return std::ranges::all_of(node.inputs(), [&](Value input) {
    if (node.IsOneOf({"BiasAdd", "BiasAddV1"})) return input.shape().dim(-1) == result.dim(-1);
    return is_strict ? input.shape() == result || (input.shape().rank() == 0 && !node.Is("AddN"))
                     : BroadcastsTo(input.shape().dims(), result.dims());
  });
}

const EmitterTable<ElementwiseEmitter>& ElementwiseTable() {
  static const auto* const table = new EmitterTable<ElementwiseEmitter>(
      {TakingOpenSizes(FloatEmitters()), TakingOpenSizes(IntegerEmitters())});
  return *table;
}

int AxisOf(int64_t axis, Value value) { return axis < 0 ? axis + value.shape().rank() : axis; }

bool IsChannelsLast(const Node& node) { return node.attr("data_format").AsString() == "NHWC"; }

bool IsFiniteConstant(Value value) {
  if (value.constant() == nullptr) return false;
  if (!IsFloat(value.dtype())) return true;
  const Tensor& tensor = *value.constant();
  if (tensor.dtype() == DType::kF32) {
    return std::ranges::all_of(tensor.elements<float>(), [](float x) { return std::isfinite(x); });
  }
  return std::ranges::all_of(std::views::iota(int64_t{0}, tensor.num_stored()),
                             [&](int64_t i) { return std::isfinite(tensor.DoubleAt(i)); });
}

float LaneOf(const Tensor& tensor) {
  if (tensor.dtype() == DType::kF32) return tensor.elements<float>()[0];
  return IsFloat(tensor.dtype()) ? static_cast<float>(tensor.DoubleAt(0))
                                 : std::bit_cast<float>(static_cast<int32_t>(tensor.IntAt(0)));
}

std::optional<IntegerRange> RangeOf(Value value) {
  if (value.dtype() != DType::kI32) return std::nullopt;
  bool is_padded = false;
  while (value.node->op().Has(kReshapes) || value.node->IsOneOf({"Pad", "Transpose"})) {
    is_padded |= value.node->Is("Pad");
    value = value.node->input(0);
  }
  IntegerRange range{};
  if (const Tensor* constant = value.constant(); constant && constant->num_elements() > 0) {
    const auto [lowest, highest] = std::ranges::minmax(constant->elements<int32_t>());
    range = {lowest, highest};
  } else if (value.node->Is("Widen") && value.node->attr("shift").AsInt() == 0) {
    const DType stored = value.node->input(0).dtype();
    const int64_t count = int64_t{1} << (8 * ByteWidth(stored));
    const int64_t zero = value.node->attr("zero_point").AsInt();
    if (stored == DType::kI32 || !std::in_range<int16_t>(zero)) return std::nullopt;
    range.lowest = (IsUnsigned(stored) ? 0 : -count / 2) - zero;
    range.highest = range.lowest + count - 1;
  } else {
    return std::nullopt;
  }
  if (is_padded) range = {std::min<int64_t>(range.lowest, 0), std::max<int64_t>(range.highest, 0)};
  return range;
}

bool ReadsPadding(const Node& node) {
  const ImageWindow window = WindowOver(node, Layout::Dense(node.input(0).shape()));
  return window.y.reads_padding() || window.x.reads_padding();
}

std::vector<SlidingAxis> SlidesOver(const Node& node, const Layout& images) {
  const Window window = *WindowOf(node);
  std::vector<SlidingAxis> slides;
  for (const WindowAxis& axis : window.axes) {
    // The node's type may know an open length that inference cannot express (plan/open_windows.h).
    slides.push_back({.input = images.axes[1 + slides.size()],
                      .outputs = Extent(node.Is("Conv2DBackpropInput")
                                            ? axis.output
                                            : node.type().shape.dim(1 + slides.size())),
                      .taps = axis.kernel.number(),
                      .step = axis.stride,
                      .dilation = axis.dilation,
                      .padding = axis.pad_before.number(),
                      .padding_after = axis.pad_after.number()});
  }
  return slides;
}

ImageWindow WindowOver(const Node& node, const Layout& images) {
  const std::vector<SlidingAxis> slides = SlidesOver(node, images);
  return {images.axes[0], slides[0], slides[1]};
}

}  // namespace graphwright::jit
