// Elementwise ops on integers and bools, conversions, and the arithmetic of quantized models.
#include <algorithm>
#include <limits>

#include "backend/kernel/emitters.h"
#include "backend/kernel/vector_math.h"

namespace graphwright::jit {
namespace {

using Inputs = std::span<const Vec>;

IntVec Ints32(Vec bits) { return IntVec::FromBits(bits); }
int32_t IntAttr(const Node& node, std::string_view name) {
  return static_cast<int32_t>(node.attr(name).AsInt());
}

// A bool is 0 or 1.
Vec AsBool(Mask mask, bool truth = true) {
  return Select(mask, IntVec(truth), IntVec(!truth)).bits();
}
Mask IsFalse(Vec x) { return Ints32(x) == IntVec(0); }

ElementwiseRow OnAny(std::string_view op, Vec (*function)(const Node&, Inputs),
                     int instructions = 1, bool (*accepts)(const Node&) = nullptr) {
  return {op, {function, instructions}, accepts, DTypes::kAnyLane};
}

// Narrower integers would have to wrap around after each step.
bool IsOfInt32(const Node& node) { return node.type().dtype == DType::kI32; }
bool IsOfIntegers(const Node& node) { return !IsFloat(node.type().dtype); }

template <IntVec (*kFunction)(IntVec, IntVec)>
ElementwiseRow Binary(std::string_view op, bool (*accepts)(const Node&)) {
  const auto apply = [](const Node&, Inputs x) {
    const IntVec first = Ints32(x[0]);
    return kFunction(first, Ints32(x[1])).bits();
  };
  return OnAny(op, apply, 1, accepts);
}

bool AddsInt32Bias(const Node& node) { return IsOfInt32(node) && IsChannelsLast(node); }

// Comparisons.

Mask IsLess(const Node& node, Vec a, Vec b) {
  return IsFloat(node.input(0).dtype()) ? a < b : Ints32(a) < Ints32(b);
}
Mask IsEqual(const Node& node, Vec a, Vec b) {
  return IsFloat(node.input(0).dtype()) ? a == b : Ints32(a) == Ints32(b);
}

template <int kSmaller, bool kOrEqual>
Vec Order(const Node& node, Inputs x) {
  const Mask less = IsLess(node, x[kSmaller], x[1 - kSmaller]);
  return AsBool(kOrEqual ? less | IsEqual(node, x[0], x[1]) : less);
}

template <bool kTruth>
Vec Equality(const Node& node, Inputs x) {
  return AsBool(IsEqual(node, x[0], x[1]), kTruth);
}

Vec Not(const Node&, Inputs x) { return AsBool(IsFalse(x[0])); }
Vec Choose(const Node&, Inputs x) { return Select(IsFalse(x[0]), x[2], x[1]); }

// The old Select pairs a vector of conditions with the first axis, not the last.
bool SelectsElements(const Node& node) {
  return node.input(0).shape().rank() == 0 || node.input(0).shape() == node.type().shape;
}

// Conversions.

IntVec WrappedTo(DType dtype, IntVec x) {
  const int unused_bits = 32 - 8 * ByteWidth(dtype);
  if (unused_bits == 0) return x;
  return dtype == DType::kU8 ? x & IntVec(0xff) : x << unused_bits >> unused_bits;
}

IntVec SaturatedTo(DType dtype, IntVec x) {
  if (dtype == DType::kI32) return x;
  const int count = 1 << (8 * ByteWidth(dtype));
  const int lowest = IsUnsigned(dtype) ? 0 : -count / 2;
  return Smaller(Larger(x, lowest), lowest + count - 1);
}

Vec Cast(const Node& node, Inputs x) {
  const DType from = node.input(0).dtype(), to = node.type().dtype;
  if (to == DType::kBool) return AsBool(IsFloat(from) ? x[0] == 0 : IsFalse(x[0]), false);
  if (IsFloat(to)) {
    const Vec value = IsFloat(from) || from == DType::kI64 ? x[0] : ToFloats(Ints32(x[0]));
    if (to == DType::kF32) return value;
    return RoundTo(to == DType::kF16 ? Element::kF16 : Element::kBF16, value);
  }
  if (to == DType::kI64) return x[0];
  if (!IsFloat(from)) return WrappedTo(to, Ints32(x[0])).bits();
  const Mask fits = Abs(x[0]) < 0x1p31F;
  return SaturatedTo(to, Select(fits, Truncate(x[0]), IntVec(std::numeric_limits<int32_t>::min())))
      .bits();
}

// No lane holds an int64. These ops need only what a load can make of one, or what a store can
// extend.

Narrowing NarrowingOfCast(const Node& node) {
  if (node.type().dtype == DType::kBool) return Narrowing::kSaturated;
  return IsFloat(node.type().dtype) ? Narrowing::kNearestFloat : Narrowing::kLowWord;
}

bool CastsInt64(const Node& node) {
  const DType from = node.input(0).dtype(), to = node.type().dtype;
  if (to == DType::kI64) return from != DType::kI64 && !IsFloat(from);
  return from == DType::kI64 && (!IsFloat(to) || to == DType::kF32);
}

// A number that saturates compares rightly with one that lies strictly between the bounds.
bool ComparesWithSmallConstant(const Node& node) {
  return std::ranges::any_of(node.inputs(), [](Value input) {
    const auto is_small = [](int64_t number) { return number > INT32_MIN && number < INT32_MAX; };
    return input.constant() && input.constant()->num_stored() == 1 &&
           is_small(input.constant()->IntAt(0));
  });
}

ElementwiseRow ComparingInt64(std::string_view op, Vec (*function)(const Node&, Inputs)) {
  const auto saturated = [](const Node&) { return Narrowing::kSaturated; };
  return {op, {function, 3, saturated}, ComparesWithSmallConstant, DTypes::kAnyLaneOrInt64};
}

// Quantized arithmetic, as ops/quantized defines it.

Vec Widen(const Node& node, Inputs x) {
  return ((Ints32(x[0]) - IntAttr(node, "zero_point")) << IntAttr(node, "shift")).bits();
}

// Clamps to the result's range and adds the zero point. In this order the sum cannot overflow.
Vec Narrow(const Node& node, IntVec steps) {
  const int32_t zero = IntAttr(node, "zero_point");
  const IntVec raised = Larger(steps, IntAttr(node, "min") - zero);
  return (Smaller(raised, IntAttr(node, "max") - zero) + zero).bits();
}

bool NarrowsWithinInt32(const Node& node) {
  const int64_t zero = node.attr("zero_point").AsInt();
  return std::in_range<int32_t>(zero) && std::in_range<int32_t>(node.attr("min").AsInt() - zero) &&
         std::in_range<int32_t>(node.attr("max").AsInt() - zero);
}

Vec Rescale(const Node& node, Inputs x) {
  IntVec value = Ints32(x[0]);
  const IntVec mantissa = Ints32(x[1]), shift = Ints32(x[2]);
  if (node.attr("round_once").AsBool()) {
    return Narrow(node, ShiftedProduct(value, mantissa, 31 - shift, Halves::kAwayFromZero));
  }
  if (std::ranges::max(node.input(2).constant()->ToInts()) > 0) value = value << Larger(shift, 0);
  // One operand of each quantized sum is merely halved.
  const Tensor& mantissas = *node.input(1).constant();
  const bool halves = mantissas.num_stored() == 1 && mantissas.IntAt(0) == 1 << 30;
  value = halves ? value - (value >> 1) : ShiftedProduct(value, mantissa, 31, Halves::kUp);
  // Divides by 2^bits with halves away from zero. The two roundings are those of gemmlowp's
  // SaturatingRoundingDoublingHighMul and RoundingDivideByPOT (fixedpoint/fixedpoint.h).
  const IntVec bits = Larger(0 - shift, 0);
  const IntVec fraction = (IntVec(1) << bits) - 1;
  IntVec threshold = fraction >> 1;
  // After a ReLU, negative values are clamped anyway, so their rounding does not matter.
  if (IntAttr(node, "min") < IntAttr(node, "zero_point")) threshold = threshold - (value >> 31);
  const Mask rounds_up = threshold < (value & fraction);
  value = value >> bits;
  return Narrow(node, Select(rounds_up, value + 1, value));
}

bool AcceptsRescale(const Node& node) {
  const Tensor *mantissas = node.input(1).constant(), *shifts = node.input(2).constant();
  if (!mantissas || !shifts || !NarrowsWithinInt32(node)) return false;
  const auto [lowest, highest] = std::ranges::minmax(shifts->ToInts());
  return std::ranges::min(mantissas->ToInts()) >= 0 && lowest >= -31 &&
         highest <= (node.attr("round_once").AsBool() ? 0 : 30);
}

Vec RescaleInDouble(const Node& node, Inputs x) {
  const IntVec value = Ints32(x[0]), high_word = Ints32(x[1]), low_word = Ints32(x[2]);
  return Narrow(node, DoubleProduct(value, high_word, low_word));
}

Vec Quantize(const Node& node, Inputs x) {
  constexpr float kBeyondAnyRange = 0x1p20;
  const Vec quotient = x[0] / static_cast<float>(node.attr("scale").AsFloat());
  const Vec steps = Select(-kBeyondAnyRange < quotient, AtMost(quotient, kBeyondAnyRange),
                           -kBeyondAnyRange);  // NaN too.
  const Vec whole = Floor(Abs(steps));
  const Vec rounded = Select(Abs(steps) - whole < 0.5F, whole, whole + 1);
  return Narrow(node, Truncate(CopySign(rounded, steps)));
}

bool AcceptsQuantize(const Node& node) {
  return ByteWidth(node.type().dtype) <= 2 && std::abs(node.attr("zero_point").AsInt()) < 1 << 16;
}

}  // namespace

std::vector<ElementwiseRow> IntegerEmitters() {
  return {
      Binary<(operator+)>("Add", IsOfInt32),
      Binary<(operator+)>("AddV2", IsOfInt32),
      Binary<(operator+)>("BiasAdd", AddsInt32Bias),
      Binary<(operator-)>("Sub", IsOfInt32),
      Binary<(operator*)>("Mul", IsOfInt32),
      Binary<Larger>("Maximum", IsOfIntegers),
      Binary<Smaller>("Minimum", IsOfIntegers),
      Binary<(operator&)>("LogicalAnd", nullptr),
      Binary<(operator|)>("LogicalOr", nullptr),
      OnAny("LogicalNot", Not),
      OnAny("Less", Order<0, false>),
      OnAny("LessEqual", Order<0, true>),
      OnAny("Greater", Order<1, false>),
      OnAny("GreaterEqual", Order<1, true>),
      OnAny("Equal", Equality<true>),
      OnAny("NotEqual", Equality<false>),
      OnAny("Select", Choose, 1, SelectsElements),
      OnAny("SelectV2", Choose),
      OnAny("Cast", Cast, 2),
      {"Cast", {Cast, 3, NarrowingOfCast}, CastsInt64, DTypes::kAnyLaneOrInt64},
      ComparingInt64("Less", Order<0, false>),
      ComparingInt64("LessEqual", Order<0, true>),
      ComparingInt64("Greater", Order<1, false>),
      ComparingInt64("GreaterEqual", Order<1, true>),
      ComparingInt64("Equal", Equality<true>),
      ComparingInt64("NotEqual", Equality<false>),
      OnAny("Widen", Widen),
      OnAny("Rescale", Rescale, 18, AcceptsRescale),
      OnAny("RescaleInDouble", RescaleInDouble, 20, NarrowsWithinInt32),
      OnAny("Quantize", Quantize, 16, AcceptsQuantize),
  };
}

}  // namespace graphwright::jit
