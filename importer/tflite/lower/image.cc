// Pools, resizes and non-max suppression.
#include "importer/tflite/lowering.h"

namespace graphwright::tflite {
namespace {

Value Pool(Operator& op, std::string_view name, Value x) {
  return op.Op(name, {x},
               {{"ksize", Ints{1, op.option("filter_h"), op.option("filter_w"), 1}},
                {"strides", Ints{1, op.option("stride_h"), op.option("stride_w"), 1}},
                {"padding", op.flag("padding") ? "VALID" : "SAME"}});
}

Lowered MaxPoolInIntegers(Operator& op) {
  const Value pooled = Pool(op, "MaxPool", op.in(0));
  if (op.activation() == Activation::kNone) return pooled;
  const Grid to = op.ActivatedGrid();
  return op.Clamp(op.Annotate(pooled, {{to.scale}, {to.zero_point}}), to.min, to.max);
}

// The mean of the stored integers, with halves away from zero. In f64 a half is exactly one. The
// JIT has kernels only for f32, where a half may be a few bits short, so all means are raised by a
// little more than that. Among bytes in a small window, no other mean is as close to a half.
Lowered AveragePoolInIntegers(Operator& op) {
  constexpr int64_t kLargestWindowForFloats = 1024;
  const Grid to = op.ActivatedGrid();
  const bool fits_floats = ByteWidth(to.dtype) == 1 &&
                           op.option("filter_h") * op.option("filter_w") <= kLargestWindowForFloats;
  const Value means =
      Pool(op, "AvgPool", op.Cast(op.in(0), fits_floats ? DType::kF32 : DType::kF64));
  return Quantize(op, means, {to.dtype, fits_floats ? 1 - 0x1p-20F : 1, 0, to.min, to.max});
}

Lowered L2Pool(Operator& op) {
  return op.Activate(op.Op("Sqrt", {Pool(op, "AvgPool", op.Op("Square", {op.in(0)}))}));
}

Value Resize(Operator& op, std::string_view name) {
  return op.Op(name, op.all_in(), op.Flags({"align_corners", "half_pixel_centers"}));
}

// Signed integers are resized at coordinates with ten bits of fraction.
constexpr int64_t kPixel = 1024;

// Interpolates along the rows or the columns, which multiplies the values by kPixel.
Value InterpolateAxis(Operator& op, Value x, int axis) {
  const Value from = op.Op("GatherV2", {op.Op("Shape", {op.in(0)}), op.Int(axis), op.Int(0)});
  const Value to = op.Op("GatherV2", {op.in(1), op.Int(axis - 1), op.Int(0)});
  const Value corner =
      op.flag("align_corners") ? op.Cast(op.With("Greater", to, 1), DType::kI32) : op.Int(0);
  const Value span = op.With("Mul", op.Op("Sub", {from, corner}), kPixel);
  const Value gaps = op.Op("Sub", {to, corner});
  const Value step = op.Op("Div", {op.Op("AddV2", {span, op.With("Div", gaps, 2)}), gaps});
  Value positions = op.Op("Mul", {op.Op("Range", {op.Int(0), to, op.Int(1)}), step});
  if (op.flag("half_pixel_centers")) {
    positions = op.Op("AddV2", {positions, op.With("Sub", op.With("Div", step, 2), kPixel / 2.0)});
  }
  const auto pixel_at = [&](Value position) {
    return op.Op("Minimum", {op.With("Div", position, kPixel), op.With("Sub", from, 1)});
  };
  const auto share = [&](Value pixels, Value weights) {
    const Value sizes = op.IntVector(axis == 1 ? Ints{-1, 1, 1} : Ints{-1, 1});
    const Value column = op.Op("Reshape", {weights, sizes});
    return op.Op("Mul", {op.Op("GatherV2", {x, pixels, op.Int(axis)}), op.Cast(column, x.dtype())});
  };
  const Value lower = pixel_at(positions),
              upper = pixel_at(op.With("AddV2", positions, kPixel - 1));
  const Value past = op.Op("Sub", {positions, op.With("Mul", lower, kPixel)});
  return op.Op("AddV2", {share(lower, op.Op("Sub", {op.Int(kPixel), past})), share(upper, past)});
}

Lowered ResizeBilinearInIntegers(Operator& op) {
  const Value resized = Resize(op, "ResizeBilinear");
  const Grid stored = Grid::Of(op.result_dtype());
  if (stored.dtype == DType::kU8) return Quantize(op, resized, stored);

  const bool is_narrow = stored.dtype == DType::kI8;
  Value x = Widen(op, op.in(0), stored, 0, is_narrow ? DType::kI32 : DType::kI64);
  for (int axis : {1, 2}) x = InterpolateAxis(op, x, axis);
  Grid to = stored;
  to.scale = kPixel * kPixel;
  return Quantize(op, op.Cast(x, DType::kF64), to);
}

// Version 4 has no sigma and gives no scores.
Lowered Suppression(Operator& op) {
  const bool is_soft = op.info().Is("NON_MAX_SUPPRESSION_V5");
  const Values results =
      op.Results(3, "LiteNonMaxSuppression",
                 {op.in(0), op.in(1), op.scalar_in(2), op.scalar_in(3), op.scalar_in(4),
                  is_soft ? op.scalar_in(5) : op.Scalar(0, DType::kF32)});
  return is_soft ? results : Values{results[0], results[2]};
}

}  // namespace

void AddImageLowerings(Lowerings& table) {
  table["AVERAGE_POOL_2D"] = {
      [](Operator& op) { return op.Activate(Pool(op, "AvgPool", op.in(0))); },
      AveragePoolInIntegers};
  table["MAX_POOL_2D"] = {[](Operator& op) { return op.Activate(Pool(op, "MaxPool", op.in(0))); },
                          MaxPoolInIntegers};
  table["L2_POOL_2D"] = {L2Pool};
  table["RESIZE_BILINEAR"] = {[](Operator& op) { return Resize(op, "ResizeBilinear"); },
                              ResizeBilinearInIntegers};
  table["RESIZE_NEAREST_NEIGHBOR"] =
      Moves([](Operator& op) { return Resize(op, "ResizeNearestNeighbor"); });
  table["NON_MAX_SUPPRESSION_V4"] = table["NON_MAX_SUPPRESSION_V5"] = {Suppression};
}

}  // namespace graphwright::tflite
