// Convolutions, products and pools, with what comes before and after them.
#include <cmath>

#include "tests/random/motifs.h"

namespace graphwright::random {
namespace {

// Where the channels of an image are.
struct Format {
  int rank;
  bool channels_first;

  int channel_axis() const { return channels_first ? 1 : rank - 1; }
  const char* name() const {
    if (rank == 5) return channels_first ? "NCDHW" : "NDHWC";
    return channels_first ? "NCHW" : "NHWC";
  }
  // One number for each axis, or two: `spatial`, and `other` for the batch and the channels.
  Ints Spread(Ints spatial, int64_t other) const {
    const size_t width = spatial.size() / (rank - 2);
    spatial.insert(channels_first ? spatial.begin() : spatial.end(), width, other);
    spatial.insert(spatial.begin(), width, other);
    return spatial;
  }
};

// Mostly that of the nearest producer that has one.
Format FormatOf(Sketch& s, Value x) {
  const int rank = s.RankOf(x);
  for (const Node* node = x.node; s.Chance(0.97) && node->num_inputs() > 0;
       node = node->input(0).node) {
    if (const Attr* format = node->attrs().Find("data_format")) {
      return {rank, format->AsString().starts_with("NC")};
    }
  }
  return {rank, s.Chance(0.2)};
}

Ints Several(Sketch& s, int count, int64_t low, int64_t high) {
  Ints numbers(count, s.Between(low, high));
  if (s.Chance(0.3)) {
    for (int64_t& number : numbers) number = s.Between(low, high);
  }
  return numbers;
}

// Sizes around the vector widths, so that kernels have tails.
int64_t Width(Sketch& s) {
  return s.Chance(0.85) ? s.Between(1, 9) : s.OneOf({15, 16, 17, 24, 33, 70});
}

Value Weights(Sketch& s, Value x, const Ints& sizes, int64_t terms) {
  const double bound = IsFloat(x.dtype()) ? 1.5 / std::sqrt(std::max<int64_t>(terms, 1)) : 1;
  return s.Parameter(s.Random(x.dtype(), sizes, {-bound, bound}));
}

AttrMap Window(Sketch& s, Format format, bool may_be_explicit) {
  if (format.rank != 4 && format.rank != 5) throw Unfit();
  const int axes = format.rank - 2;
  AttrMap attrs = {{"data_format", format.name()},
                   {"padding", s.OneOf({"SAME", "VALID"})},
                   {"strides", format.Spread(Several(s, axes, 1, s.OneOf({1, 1, 2, 3})), 1)}};
  if (may_be_explicit && axes == 2 && s.Chance(0.15)) {
    attrs.Set("padding", "EXPLICIT");
    attrs.Set("explicit_paddings", format.Spread(Several(s, 4, 0, 2), 0));
  }
  return attrs;
}

Value PadImage(Sketch& s, Value x, Format format) {
  if (s.Chance(0.25)) return Pad(s, x);
  const Value paddings = s.Pairs(format.Spread(Several(s, 2 * (format.rank - 2), 0, 2), 0));
  if (s.Chance(0.8) || !IsFloat(x.dtype())) return s.Op("Pad", {x, paddings});
  return s.Op("PadV2", {x, paddings, s.Scalar(s.OneOf<double>({0, 1, -INFINITY}), x)});
}

Value Convolve(Sketch& s, Value x, Format format, AttrMap attrs, Ints filter) {
  const int64_t taps = *CountElements(filter), channels = s.SizesOf(x)[format.channel_axis()];
  if (format.rank == 4 && s.Chance(0.3)) {
    const int64_t stride = attrs["strides"].AsInts()[2];  // TensorFlow needs them equal.
    attrs.Set("strides", format.Spread({stride, stride}, 1));
    filter.insert(filter.end(), {channels, s.OneOf({1, 1, 1, 2})});
    return s.Op("DepthwiseConv2dNative", {x, Weights(s, x, filter, taps)}, attrs);
  }
  const int64_t groups = format.rank == 4 && channels % 2 == 0 && s.Chance(0.1) ? 2 : 1;
  filter.insert(filter.end(), {channels / groups, Width(s) * groups});
  return s.Op(format.rank == 4 ? "Conv2D" : "Conv3D", {x, Weights(s, x, filter, taps * channels)},
              attrs);
}

Value Convolution(Sketch& s, Value x) {
  const Format format = FormatOf(s, x);
  AttrMap attrs = Window(s, format, true);
  if (s.Chance(0.1)) attrs.Set("dilations", format.Spread(Several(s, format.rank - 2, 1, 2), 1));
  if (s.Chance(0.3)) x = PadImage(s, x, format);
  return Convolve(s, x, format, attrs, Several(s, format.rank - 2, 1, s.OneOf({1, 3, 3, 5})));
}

Value TransposedConvolution(Sketch& s, Value x) {
  if (s.RankOf(x) != 4) throw Unfit();
  const Format format = FormatOf(s, x);
  const AttrMap attrs = Window(s, format, false);
  const int64_t taps = s.Between(1, 3), width = Width(s);
  Ints sizes = s.SizesOf(x);
  const int64_t channels = sizes[format.channel_axis()];
  for (int axis = 1; axis < 4; ++axis) {
    const int64_t extent = attrs["padding"].AsString() == "SAME" ? 1 : taps;
    const int64_t stride = attrs["strides"].AsInts()[axis];
    sizes[axis] = (sizes[axis] - 1) * stride + extent + s.Between(0, stride - 1);
  }
  sizes[format.channel_axis()] = width;
  const Value filter = Weights(s, x, {taps, taps, width, channels}, taps * channels);
  return s.Op("Conv2DBackpropInput", {s.Vector(sizes), filter, x}, attrs);
}

Value Bias(Sketch& s, Value x) {
  if (s.RankOf(x) < 2) throw Unfit();
  const Format format = FormatOf(s, x);
  const Ints sizes = {s.SizesOf(x)[format.channel_axis()]};
  const Value bias =
      s.Parameter(s.Random(x.dtype(), sizes, s.Chance(0.1) ? Interval{0, 0} : Interval{}));
  return s.Op("BiasAdd", {x, bias}, {{"data_format", format.channels_first ? "NCHW" : "NHWC"}});
}

// As TensorFlow writes one dimension: over an image of height 1.
Value LineConvolution(Sketch& s, Value x) {
  const Format format = {4, false};
  const Value image = s.Op("ExpandDims", {x, s.Int(s.OneOf({1, -3}))});
  const AttrMap attrs = {{"padding", s.OneOf({"VALID", "VALID", "SAME"})},
                         {"strides", Ints{1, 1, 1, 1}}};
  const Value y = Maybe(0.2, Bias, s, Convolve(s, image, format, attrs, {1, s.Between(1, 3)}));
  return s.Op("Squeeze", {y}, {{"squeeze_dims", Ints{s.OneOf({1, -3})}}});
}

// As TensorFlow writes a dilation: over interleaved copies.
Value InterleavedConvolution(Sketch& s, Value x) {
  const int axes = s.RankOf(x) - 2;
  const Ints block = Several(s, axes, 2, 3), sizes = s.SizesOf(x);
  Ints pads, crops;
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t border = s.Between(0, 3);
    const int64_t extra =
        (block[axis] - (sizes[axis + 1] + 2 * border) % block[axis]) % block[axis];
    pads.insert(pads.end(), {border, border + extra});
    crops.insert(crops.end(), {s.Chance(0.1), extra});
  }
  Value y = s.Op("SpaceToBatchND", {x, s.Vector(block), s.Pairs(pads)});
  const AttrMap attrs = {{"padding", s.Chance(0.9) ? "VALID" : "SAME"},
                         {"strides", Ints(axes + 2, 1)}};
  y = axes == 1 ? LineConvolution(s, y)
                : Convolve(s, y, {axes + 2, false}, attrs, Several(s, axes, 1, 2));
  y = Maybe(0.2, Activation, s, Maybe(0.2, Bias, s, y));
  return s.Op("BatchToSpaceND", {y, s.Vector(block), s.Pairs(crops)});
}

Value Product(Sketch& s, Value x) {
  if (s.RankOf(x) != 2 && s.Chance(0.3)) {
    const Ints sizes = s.SizesOf(x = Maybe(0.4, Transpose, s, x));
    if (sizes.empty()) throw Unfit();
    x = s.Op("Reshape", {x, s.Vector(s.Chance(0.6) ? Ints{sizes[0], -1} : Ints{-1, sizes.back()})});
  }
  x = Maybe(0.15, Transpose, s, x);
  const int rank = s.RankOf(x);
  if (rank < 2) throw Unfit();
  const bool flip_x = s.Chance(0.1), flip_w = s.Chance(0.2);
  const int64_t depth = s.SizesOf(x)[rank - 1 - flip_x], width = Width(s);
  if (rank == 3 && !flip_x && s.Chance(0.3)) {
    const bool has_heads = s.Chance(0.5);
    const Value w = Weights(s, x, has_heads ? Ints{depth, 2, width} : Ints{depth, width}, depth);
    return s.Op(
        "Einsum", {x, w},
        {{"equation", has_heads ? s.OneOf({"abc,cde->abde", "abc,cde->adbe"}) : "abc,cd->abd"}});
  }
  const bool with_itself = s.Chance(0.15);
  const Value w = with_itself
                      ? Maybe(0.5, Transpose, s, s.Twin(x))
                      : Weights(s, x, flip_w ? Ints{width, depth} : Ints{depth, width}, depth);
  const bool flip = with_itself ? s.Chance(0.6) : flip_w;
  if (rank == 2 && s.Chance(0.9)) {
    return s.Op("MatMul", {x, w}, {{"transpose_a", flip_x}, {"transpose_b", flip}});
  }
  return s.Op("BatchMatMulV2", {x, w}, {{"adj_x", flip_x}, {"adj_y", flip}});
}

Value Linear(Sketch& s, Value x) {
  const int rank = s.RankOf(x);
  if (rank < 3 || s.Chance(rank == 3 ? 0.6 : 0.12)) return Product(s, x);
  if (s.Chance(0.1)) return InterleavedConvolution(s, x);
  if (rank == 3) return LineConvolution(s, Maybe(0.4, Pad, s, x));
  return s.Chance(0.1) ? TransposedConvolution(s, x) : Convolution(s, x);
}

Value Residual(Sketch& s, Value x) {
  // A twin is often the layer's own product, which keeps the sum from fusing.
  if (s.Chance(0.4)) return s.Commuted("AddV2", x, s.Twin(x));
  Ints sizes = s.SizesOf(x);
  if (!sizes.empty() && s.Chance(0.25)) sizes[s.Between(0, s.RankOf(x) - 1)] = 1;
  return s.Commuted("AddV2", x, s.Input(s.Random(x.dtype(), sizes), s.Chance(0.3) ? 0.3 : 0));
}

}  // namespace

Value Layer(Sketch& s, Value x) {
  if (s.Chance(0.3)) {
    x = s.Chance(0.25) ? Maybe(1, BatchNorm, s, x) : Maybe(0.6, Shift, s, Maybe(0.7, Scale, s, x));
    x = Maybe(0.35, Activation, s, x);
  }
  x = Maybe(0.1, Reshape, s, Linear(s, x));
  x = Maybe(0.1, Residual, s, Maybe(0.6, Bias, s, x));
  x = s.Chance(0.4) ? Maybe(0.6, BatchNorm, s, x) : Maybe(0.4, Shift, s, Maybe(0.4, Scale, s, x));
  x = Maybe(0.2, Residual, s, x);
  return Maybe(0.6, s.Chance(0.8) ? Activation : Idiom, s, x);
}

Value ResidualLayer(Sketch& s, Value x) {
  return Maybe(0.6, Activation, s, Residual(s, Bias(s, Linear(s, x))));
}

Value Pool(Sketch& s, Value x) {
  const Format format = FormatOf(s, x);
  const bool is_max = s.Chance(0.5);
  AttrMap attrs = Window(s, format, is_max);
  attrs.Set("ksize", format.Spread(Several(s, format.rank - 2, 1, 3), 1));
  if (s.Chance(0.4)) x = PadImage(s, Maybe(0.4, Activation, s, x), format);
  return s.Op(absl::StrCat(is_max ? "MaxPool" : "AvgPool", format.rank == 5 ? "3D" : ""), {x},
              attrs);
}

Value BatchNorm(Sketch& s, Value x) {
  if (s.RankOf(x) < 4) throw Unfit();
  const Format format = FormatOf(s, x);
  const auto vector = [&](Interval interval) {
    return s.Parameter(s.Random(x.dtype(), {s.SizesOf(x)[format.channel_axis()]}, interval));
  };
  return s.Op(
      "FusedBatchNormV3",
      {x, vector({s.OneOf({0.5, -1.0}), 1.5}), vector({}), vector({}), vector({0.2, 2})},
      {{"data_format", format.name()}, {"epsilon", 0.0625}, {"is_training", s.Chance(0.05)}});
}

}  // namespace graphwright::random
