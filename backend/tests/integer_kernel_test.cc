// The kernels on integers, bools and halves. Integer results must equal the interpreter's.
#include "backend/tests/kernel_test.h"

namespace graphwright {
namespace {

using enum DType;

Tensor RandomInts(Model& m, DType dtype, const Ints& sizes, double low, double high) {
  const Tensor reals = m.Random(sizes, low, high + 1);
  Ints values;
  for (float real : reals.elements<float>()) {
    values.push_back(std::min<double>(std::floor(real), high));
  }
  return Tensor::FromInts(dtype, sizes, values);
}

Tensor Bytes(Model& m, DType dtype, const Ints& sizes) {
  return dtype == kU8 ? RandomInts(m, dtype, sizes, 0, 255)
                      : RandomInts(m, dtype, sizes, -128, 127);
}

Value Widen(Model& m, Value x, int zero_point) {
  return m.Op("Widen", {x}, {{"zero_point", zero_point}});
}

// Adds a bias and scales each channel to a byte.
Value Finish(Model& m, Value sums, int lowest = -128) {
  const Ints channels = {sums.shape().dim(-1).number()};
  const Value bias = m.Constant(RandomInts(m, kI32, channels, -9999, 9999));
  return m.Op("Rescale",
              {m.Op("BiasAdd", {sums, bias}),
               m.Constant(RandomInts(m, kI32, channels, 0x1p30, 0x1p31 - 200)),
               m.Constant(RandomInts(m, kI32, channels, -12, -9))},
              {{"out_type", kI8}, {"zero_point", -3}, {"min", lowest}, {"max", 127}});
}

TEST_P(KernelTest, QuantizedContractions) {
  if (IsOnGpu()) GTEST_SKIP() << "Quantized models stay on the CPU.";
  int turn = 0;  // Every other one fits a signed byte.
  const auto weights = [&](const Ints& sizes) {
    return Widen(*this, Constant(Bytes(*this, kU8, sizes)), turn++ % 2 == 0 ? 77 : 128);
  };
  for (const Sweep& s : std::vector<Sweep>{{{1, 9, 11, 16}, {3, 3, 16, 40}},
                                           {{2, 7, 5, 13}, {3, 3, 13, 71}},
                                           {{1, 12, 13, 3}, {3, 3, 3, 8}, "SAME", {2, 2}},
                                           {{1, 5, 5, 33}, {1, 1, 33, 17}},
                                           {{1, 6, 5, 14}, {2, 2, 7, 6}},
                                           {{1, 8, 19, 21}, {3, 3, 21, 1}},
                                           {{1, 8, 8, 3}, {5, 5, 3, 4}, "VALID", {2, 2}}}) {
    const Value bytes = Input(Bytes(*this, kU8, s.image));
    for (int zero_point : {0, 0, 3, 3}) {
      const Value x = Widen(*this, bytes, zero_point);
      Output(Finish(*this, Op("Conv2D", {x, weights(s.filter)}, AttrsOf(s)), /*lowest=*/-3));
    }
    if (s.filter[2] == s.image[3] && s.filter[3] <= 4) {
      const Value padded = Op("Pad", {Widen(*this, bytes, 0), IntMatrix({0, 0, 1, 2, 0, 1, 0, 0})});
      Output(Finish(*this, Op("DepthwiseConv2dNative", {padded, weights(s.filter)}, AttrsOf(s))));
    }
  }
  const Value rows = Widen(*this, Input(Bytes(*this, kI8, {9, 35})), -100);
  Output(rows);  // So it is stored in 32 bits.
  Output(Op("MatMul", {rows, weights({20, 35})}, {{"transpose_b", true}}));
  Output(Op("MatMul", {rows, weights({9, 5})}, {{"transpose_a", true}}));
  Check();
}

TEST_P(KernelTest, QuantizedLayersFuseAcrossPadding) {
  if (IsOnGpu()) GTEST_SKIP() << "Quantized models stay on the CPU.";
  const Value filter = Widen(*this, Constant(Bytes(*this, kI8, {3, 3, 8, 8})), 0);
  const AttrMap valid = AttrsOf({{}, {3, 3, 8, 8}, "VALID"});
  const Value x = Widen(*this, Input(Bytes(*this, kI8, {1, 9, 9, 8})), 5);
  const Value y = Finish(*this, Op("Conv2D", {x, filter}, valid));
  const Value padded = Op("PadV2", {y, IntMatrix({0, 0, 1, 2, 0, 1, 0, 0}), Scalar(-3, y)});
  Output(Op("Conv2D", {Widen(*this, padded, -3), filter}, valid));
  EXPECT_THAT(Check(),
              testing::ElementsAre("Widen", "Conv2D+AddV2+BiasAdd+Rescale+Widen", "Pad", "Conv2D"));
}

TEST_P(KernelTest, RescalingRoundsAsTheReference) {
  if (IsOnGpu()) GTEST_SKIP() << "Quantized models stay on the CPU.";
  Ints values = {INT32_MIN, INT32_MIN + 1, INT32_MAX, INT32_MAX - 1, 1 << 30, -(1 << 30)};
  for (int value = -40; value <= 40; ++value) values.push_back(value);
  const Value x = Input(Tensor::Vector(kI32, values));
  for (bool once : {false, true}) {
    for (int shift : {-31, -3, 0, once ? -1 : 2}) {
      for (int mantissa : {1 << 30, INT32_MAX}) {
        Output(Op("Rescale", {x, Int(mantissa), Int(shift)},
                  {{"out_type", kI32},
                   {"zero_point", 0},
                   {"min", INT32_MIN},
                   {"max", INT32_MAX},
                   {"round_once", once}}));
      }
    }
  }
  for (double factor : {1.0 / 6, 0.5, std::nextafter(0.5, 0.0), 3.0, 1e-9}) {
    const auto bits = std::bit_cast<int64_t>(factor);
    Output(Op("RescaleInDouble", {x, Int(bits >> 32), Int(static_cast<int32_t>(bits))},
              {{"out_type", kI32}, {"zero_point", 0}, {"min", INT32_MIN}, {"max", INT32_MAX}}));
  }
  const std::vector<double> reals = {NAN,  kInfinity,  -kInfinity, 0.25, -0.25,
                                     0.75, 0.24999999, 70,         -1e9};
  Output(Op("Quantize", {Input(Tensor::FromDoubles(kF32, {9}, reals))},
            {{"out_type", kU8}, {"scale", 0.5}, {"zero_point", 128}, {"min", 1}, {"max", 255}}));
  Check();
}

TEST_P(KernelTest, CastsBetweenAllLaneTypes) {
  const std::vector<double> reals = {NAN,   kInfinity, 0,    -0.0, 0.5, -1.5,
                                     200.7, -300,      2049, 7e4,  -3e9};
  const Value x = Input(Tensor::FromDoubles(kF32, {11}, reals));
  for (DType from : {kF16, kI32, kI16, kI8, kU8, kBool}) {
    const Value stored = Op("Cast", {x}, {{"DstT", from}});
    for (DType to : {kF32, kI32, kI8, kU8, kBool}) Output(Op("Cast", {stored}, {{"DstT", to}}));
    Output(Op("Cast", {Op("Cast", {x}, {{"DstT", from}})}, {{"DstT", kF32}}));  // Never stored.
  }
  Check();
}

TEST_P(KernelTest, ComparisonsAndChoices) {
  const std::vector<double> reals = {NAN, kInfinity, 0, -0.0, 1, -2};
  for (const Tensor& values : {Tensor::FromDoubles(kF32, {6}, reals), Bytes(*this, kU8, {6})}) {
    const Value x = Input(values), column = Input(values.Reshaped({6, 1}));
    for (const char* op : {"Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual"}) {
      Output(Op(op, {x, column}));
    }
    const Value less = Op("Less", {x, column}), small = Op("Less", {x, Scalar(1, x)});
    Output(Op("SelectV2", {Op("LogicalOr", {less, Op("LogicalNot", {small})}), x, column}));
    Output(Op("Select", {Op("LogicalAnd", {small, small}), x, Op("Maximum", {x, Scalar(1, x)})}));
  }
  Check();
}

TEST_P(KernelTest, IntegersMoveAndReduce) {
  const Value x = Input(Bytes(*this, kI8, {2, 18, 5, 35}));
  Output(Op("Transpose", {x, IntVector({0, 3, 1, 2})}));
  Output(Op("ConcatV2", {x, Op("Minimum", {x, Scalar(-7, x)}), Int(-1)}));
  Output(Op("PadV2", {x, IntMatrix({0, 1, 2, 0, 0, 0, 3, 4}), Scalar(-9, x)}));
  Output(Op("ResizeNearestNeighbor", {x, IntVector({7, 11})}));
  Output(Slide("MaxPool", {{}, {3, 3}, "SAME", {2, 2}}, x));
  const Value wide = Widen(*this, x, -128);
  Output(Op("Sum", {Op("Mul", {wide, Op("Sub", {wide, Int(300)})}), IntVector({1, 2})}));
  Output(Op("Sum", {wide, Int(-1)}));
  Output(Op("GatherV2", {Constant(Bytes(*this, kU8, {256})), wide, Int(0)}));
  Check();
}

TEST_P(KernelTest, AnIndexThatMayBeOutOfRangeIsChecked) {
  const Value index = Widen(*this, Input(Tensor::Vector(kU8, Ints{3, 200})), 0);
  Output(Op("GatherV2", {Weights({255}), index, Int(0)}));
  EXPECT_THAT(KernelsOf(Run()), testing::ElementsAre("Widen", "GatherV2"));
  EXPECT_ERROR(Open(Options())->Run(Tensors{Tensor::Vector(kU8, Ints{3, 255})}),
               "index 255 is not in [0, 255)");
}

TEST_P(KernelTest, HalvesAreComputedAsFloats) {
  const auto half = [&](Value value) { return Op("Cast", {value}, {{"DstT", kF16}}); };
  // Sums of these are exact in a float, so no order of the terms rounds differently.
  const auto whole = [&](const Ints& sizes) {
    return Op("Floor", {Input(Random(sizes, -40, 40))});
  };
  const Value product = Op("MatMul", {half(whole({5, 30})), half(whole({30, 19}))});
  Output(Op("Relu", {Op("BiasAdd", {product, half(Weights({19}))})}));
  Check();
}

}  // namespace
}  // namespace graphwright
