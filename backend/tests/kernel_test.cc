// The kernels on floats.
#include "backend/tests/kernel_test.h"

namespace graphwright {
namespace {

using testing::ElementsAre;

GW_INSTANTIATE_FOR_ENGINES(KernelTest);

TEST_P(KernelTest, Convolutions) {
  for (const Sweep& sweep : std::vector<Sweep>{
           {{1, 9, 11, 16}, {3, 3, 16, 64}},
           {{3, 7, 5, 13}, {3, 3, 13, 71}},
           {{2, 17, 18, 3}, {7, 7, 3, 20}, "SAME", {2, 2}},
           {{1, 8, 8, 1}, {2, 4, 1, 1}},
           {{1, 1, 1, 40}, {1, 1, 40, 130}},
           {{2, 1, 1, 9}, {5, 5, 9, 7}},
           {{1, 9, 9, 24}, {1, 1, 24, 33}, "VALID", {2, 2}},
           {{2, 12, 13, 8}, {3, 2, 8, 17}, "VALID", {2, 3}},
           {{1, 12, 13, 10}, {3, 3, 10, 16}, "SAME", {1, 1}, {2, 5}},
           {{1, 12, 13, 10}, {3, 3, 10, 16}, "VALID", {1, 1}, {3, 2}},
           {{2, 4, 3, 8}, {2, 2, 8, 5}, "EXPLICIT", {1, 2}, {1, 1}, {5, 0, 3, 7}},
           {{1, 6, 7, 12}, {1, 7, 12, 48}},
           {{2, 6, 5, 30}, {3, 3, 10, 21}},
           {{1, 6, 5, 12}, {3, 3, 1, 24}},
           {{1, 5, 5, 64}, {1, 1, 32, 96}},
           {{1, 23, 23, 200}, {1, 1, 200, 520}},
           {{1, 5, 5, 130}, {3, 3, 130, 100}},
           {{2, 9, 7, 37}, {3, 3, 37, 1}},
           {{1, 6, 30, 8}, {3, 13, 8, 7}},
           {{1, 4, 5, 100}, {2, 2, 50, 4}, "VALID"},
       }) {
    Output(Slide("Conv2D", sweep));
  }
  Check();
}

TEST_P(KernelTest, ConvolutionsWithFedFilters) {
  for (const Sweep& s :
       std::vector<Sweep>{{{2, 6, 7, 9}, {3, 3, 9, 37}}, {{1, 4, 4, 12}, {2, 2, 4, 9}}}) {
    Output(Op("Conv2D", {Input(s.image), Input(s.filter)}, AttrsOf(s)));
  }
  const Sweep depthwise{{1, 5, 5, 6}, {3, 3, 6, 2}};
  Output(Op("DepthwiseConv2dNative", {Input(depthwise.image), Input(depthwise.filter)},
            AttrsOf(depthwise)));
  Check();
}

TEST_P(KernelTest, DepthwiseConvolutions) {
  for (const Sweep& sweep : std::vector<Sweep>{
           {{1, 30, 41, 32}, {3, 3, 32, 1}},
           {{2, 7, 7, 37}, {5, 5, 37, 1}},
           {{1, 15, 36, 5}, {3, 3, 5, 1}, "SAME", {2, 2}},
           {{1, 9, 9, 3}, {3, 3, 3, 7}, "VALID"},
           {{1, 6, 6, 1}, {3, 3, 1, 4}},
           {{2, 1, 1, 20}, {3, 3, 20, 1}},
           {{1, 9, 20, 16}, {3, 3, 16, 1}, "SAME", {1, 1}, {4, 6}},
           {{1, 4, 30, 9}, {2, 15, 9, 1}},
           {{1, 3, 3, 4}, {2, 2, 4, 1}, "EXPLICIT", {2, 2}, {1, 1}, {5, 4, 6, 120}},
       }) {
    Output(Slide("DepthwiseConv2dNative", sweep));
  }
  Check();
}

TEST_P(KernelTest, Pools) {
  for (const Sweep& sweep : std::vector<Sweep>{
           {{2, 13, 35, 19}, {3, 3}},
           {{1, 12, 12, 32}, {3, 3}, "SAME", {2, 2}},
           {{1, 9, 8, 3}, {2, 2}, "VALID", {2, 2}},
           {{1, 2, 3, 17}, {5, 6}},
           {{1, 20, 20, 8}, {14, 14}, "SAME", {3, 3}},
       }) {
    Output(Slide("MaxPool", sweep));
    Output(Slide("AvgPool", sweep));
  }
  Output(Slide("MaxPool", {{1, 6, 6, 4}, {3, 3}, "EXPLICIT", {2, 2}, {}, {1, 2, 2, 0}}));
  Check();
}

TEST_P(KernelTest, PoolsWithTheirIndices) {
  for (bool counts_batch : {false, true}) {
    AttrMap attrs = AttrsOf({{}, {2, 3}, "VALID", {2, 3}});
    attrs.Set("include_batch_in_index", counts_batch);
    attrs.Set("Targmax", DType::kI32);
    const Value pooled = Op("MaxPoolWithArgmax", {Op("Floor", {NonFinite({2, 7, 9, 5})})}, attrs);
    Output(pooled);
    Output(pooled.node->output(1));
  }
  Check();
}

TEST_P(KernelTest, WinogradUnlessExact) {
  if (IsOnGpu()) GTEST_SKIP() << "This method is the CPU's.";
  const std::vector<Sweep> sweeps = {
      {{2, 37, 30, 33}, {3, 3, 33, 50}},
      {{1, 14, 14, 200}, {3, 3, 200, 130}},
      {{1, 23, 21, 40}, {3, 3, 40, 48}, "VALID"},
      {{1, 18, 19, 48}, {5, 5, 48, 35}},
      {{1, 17, 17, 64}, {1, 7, 64, 64}},
      {{3, 17, 9, 70}, {7, 1, 70, 64}},
      {{1, 20, 22, 64}, {2, 3, 64, 64}, "EXPLICIT", {1, 1}, {1, 1}, {5, 0, 3, 7}}};
  for (const Sweep& sweep : sweeps) {
    const Value y = Slide("Conv2D", sweep);
    const Value residual = Op("Softmax", {Input(y.shape().sizes())});  // The result replaces it.
    Output(Op("Softmax", {Op("AddV2", {Op("Mul", {y, Scalar(0.05, y)}), residual})}));
  }
  const std::string method = "Winograd";
  EXPECT_EQ(std::ranges::count(Run(), method, &KernelProfile::method), sweeps.size());
  EXPECT_EQ(std::ranges::count(Run(/*exact=*/true), method, &KernelProfile::method), 0);
}

// The error of each result, over its own size plus the median's.
double LargestElementError(const Tensor& actual, const Tensor& expected) {
  std::vector<float> sizes;
  for (float wanted : expected.elements<float>()) {
    if (std::isfinite(wanted)) sizes.push_back(std::abs(wanted));
  }
  const auto median = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, median);
  double largest = 0;
  for (int64_t i = 0; i < expected.num_elements(); ++i) {
    const double got = actual.DoubleAt(i), wanted = expected.DoubleAt(i);
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    const double error = std::abs(got - wanted) / (std::abs(wanted) + *median);
    largest = std::isnan(error) ? kInfinity : std::max(largest, error);
  }
  return largest;
}

TEST_P(KernelTest, WinogradKeepsAnOutlierWithinItsWindow) {
  if (IsOnGpu()) GTEST_SKIP() << "This method is the CPU's.";
  const std::vector<Sweep> sweeps = {{{2, 37, 30, 33}, {3, 3, 33, 50}},
                                     {{1, 14, 14, 200}, {3, 3, 200, 130}},
                                     {{1, 18, 19, 48}, {5, 5, 48, 35}, "VALID"},
                                     {{1, 17, 17, 64}, {1, 7, 64, 64}}};
  for (const Sweep& sweep : sweeps) Output(Slide("Conv2D", sweep));
  const auto jit = Open(Options());
  const auto interpreter = Open({.backend = Backend::kInterpreter});
  // The smaller ones lie around the limit at which a tile falls back on the direct method.
  for (double outlier : {300.0, 1e3, 3e3, -9999.0, 1e6, -3.4e38, kInfinity, double{NAN}}) {
    Tensors feeds;
    for (const Sweep& sweep : sweeps) {
      const int64_t count = *CountElements(sweep.image);
      feeds.push_back(WithElements(Random(sweep.image),
                                   {{0, outlier}, {count / 3 + 5, outlier}, {count - 1, outlier}}));
    }
    Profile profile;
    ASSERT_OK_AND_ASSIGN(const Tensors actual, jit->Run(feeds, &profile));
    ASSERT_OK_AND_ASSIGN(const Tensors expected, interpreter->Run(feeds));
    EXPECT_THAT(profile, testing::Each(testing::Field(&KernelProfile::method, "Winograd")));
    for (size_t i = 0; i < sweeps.size(); ++i) {
      EXPECT_LT(LargestElementError(actual[i], expected[i]), 1e-3) << outlier << " in image " << i;
    }
  }
}

TEST_P(KernelTest, TransposedConvolutions) {
  for (const Sweep& s :
       std::vector<Sweep>{{{1, 8, 10, 5}, {2, 2, 5, 19}, "SAME", {2, 2}},
                          {{2, 9, 7, 20}, {3, 3, 20, 6}, "SAME", {2, 2}},
                          {{1, 12, 13, 3}, {4, 5, 3, 8}, "VALID", {3, 2}},
                          {{1, 6, 6, 4}, {3, 3, 4, 4}},
                          {{1, 1, 2, 4}, {3, 3, 4, 4}, "SAME", {3, 3}},
                          {{1, 5, 5, 4}, {2, 2, 4, 3}, "EXPLICIT", {2, 2}, {1, 1}, {5, 0, 3, 7}}}) {
    const Value filter = Weights(s.filter);
    const Ints sizes = Op("Conv2D", {Weights(s.image), filter}, AttrsOf(s)).shape().sizes();
    const Value y =
        Op("Conv2DBackpropInput", {IntVector(s.image), filter, Input(sizes)}, AttrsOf(s));
    Output(Op("Relu", {Op("AddV2", {y, Input(s.image)})}));
  }
  Check();
}

TEST_P(KernelTest, Resizing) {
  for (const char* op : {"ResizeBilinear", "ResizeNearestNeighbor"}) {
    for (const Ints& size : {Ints{11, 4}, Ints{5, 7}}) {
      const Values inputs = {NonFinite({2, 5, 7, 19}), IntVector(size)};
      Output(Op(op, inputs));
      for (const char* mode : {"align_corners", "half_pixel_centers"}) {
        Output(Op(op, inputs, {{mode, true}}));
      }
    }
  }
  Check();
}

TEST_P(KernelTest, FirstExtremum) {
  for (const char* op : {"ArgMax", "ArgMin"}) {
    Output(Op(op, {Op("Floor", {Input(Random({3, 4, 37}, -5, 5))}), Int(-1)}));
    Output(Op(op, {Op("Floor", {NonFinite({3, 27, 7})}), Int(2)}));
    Output(Op(op, {NonFinite({6, 3}), Int(1)}, {{"output_type", DType::kI32}}));
    for (double value : {kInfinity, -kInfinity, double{NAN}}) {
      Output(Op(op, {Input(Tensor::Scalar(DType::kF32, value).Splat({5})), Int(0)}));
    }
  }
  Check();
}

TEST_P(KernelTest, FakeQuantization) {
  const Value x = NonFinite({7, 21});
  Output(Op("FakeQuantWithMinMaxArgs", {x}, {{"min", -0.5}, {"max", 0.75}, {"num_bits", 4}}));
  Output(
      Op("FakeQuantWithMinMaxVars", {x, Scalar(0.1, x), Scalar(0.9, x)}, {{"narrow_range", true}}));
  Output(Op("FakeQuantWithMinMaxVarsPerChannel",
            {x, Constant(Random({21}, -1, 0)), Constant(Random({21}, 0, 1))}));
  Check();
}

TEST_P(KernelTest, DynamicFakeQuantization) {
  const Value x = Op("Mul", {Input(Random({3, 50, 60}, -1, 3)),
                             Constant(Tensor::FromInts(DType::kF32, {3, 1, 1}, Ints{1, 0, -7}))});
  for (bool asymmetric : {false, true}) {
    Output(Op("DynamicFakeQuant", {x}, {{"row_rank", 2}, {"asymmetric", asymmetric}}));
  }
  EXPECT_THAT(KernelsOf(Run()), testing::Not(testing::Contains("(DynamicFakeQuant)")));
}

TEST_P(KernelTest, ChannelsFirst) {
  const AttrMap window = {
      {"data_format", "NCHW"}, {"padding", "SAME"}, {"strides", Ints{1, 1, 2, 1}}};
  AttrMap pool = window;
  pool.Set("ksize", Ints{1, 1, 2, 3});
  Value x = Op("Conv2D", {Input({2, 9, 10, 7}), Weights({3, 2, 9, 18})}, window);
  x = Op("BiasAdd", {x, Weights({18})}, {{"data_format", "NCHW"}});
  x = Op("FusedBatchNormV3",
         {x, Weights({18}), Weights({18}), Weights({18}), Constant(Random({18}, 1, 2))},
         {{"data_format", "NCHW"}, {"is_training", false}});
  Output(Op("AvgPool", {x}, pool));
  Check();
}

TEST_P(KernelTest, MatrixProducts) {
  for (int variant = 0; variant < 8; ++variant) {
    const bool flip_a = variant & 1, flip_b = variant & 2, fed = variant & 4;
    const int64_t m = 1 + 5 * variant, k = 19 + variant, n = 90 - 11 * variant;
    const Ints b = flip_b ? Ints{n, k} : Ints{k, n};
    Output(Op("MatMul", {Input(flip_a ? Ints{k, m} : Ints{m, k}), fed ? Input(b) : Weights(b)},
              {{"transpose_a", flip_a}, {"transpose_b", flip_b}}));
  }
  Output(Op("MatMul", {Input({3, 1}), Input({1, 1})}));
  Output(Op("BatchMatMul", {Input({2, 3, 9, 5}), Input({2, 3, 18, 5})}, {{"adj_y", true}}));
  Output(Op("BatchMatMulV2", {Input({2, 1, 5, 9}), Weights({3, 5, 20})}, {{"adj_x", true}}));
  Output(Op("BatchMatMulV2", {Input({4, 6}), Input({3, 1, 6, 7})}));
  Output(Op("BatchMatMulV2", {Input({3, 5, 6}), Weights({1, 1, 6, 17})}));
  Check();
}

TEST_P(KernelTest, Einsums) {
  const auto einsum = [&](const char* equation, Value a, Value b) {
    return Op("Einsum", {a, b}, {{"equation", equation}});
  };
  const Value heads = einsum("abc,cde->abde", Input({2, 9, 12}), Weights({12, 3, 5}));
  const Value scores = einsum("aecd,abcd->acbe", heads, Input({2, 7, 3, 5}));
  const Value mixed = einsum("acbe,aecd->abcd", Op("Softmax", {scores}), heads);
  Output(einsum("abcd,cde->abe", mixed, Weights({3, 5, 20})));
  Output(einsum("...ij,...kj->k...i", Input({4, 1, 2, 6}), Input({3, 5, 6})));
  Output(einsum("i,j->ji", Input({3}), Input({18})));
  Output(einsum("i,i->", Input({21}), Input({21})));
  Check();
}

TEST_P(KernelTest, ContractionsTakeAnEpilogue) {
  const Value residual = Op("Neg", {Input({2, 5, 5, 37})});
  const Value conv = Slide("Conv2D", {{}, {3, 3, 37, 37}}, residual);
  const Value biased = Op("BiasAdd", {conv, Weights({37})});
  const Value gated =
      Op("Mul", {Op("Relu", {Op("AddV2", {biased, residual})}), Input({2, 1, 1, 37})});
  const Value depthwise = Op("Swish", {Slide("DepthwiseConv2dNative", {{}, {3, 3, 37, 1}}, gated)});
  const Value product = Op("BatchMatMulV2", {depthwise, Weights({37, 21})});
  Output(Op("Tanh", {Op("Mul", {product, Weights({5, 1})})}));
  EXPECT_THAT(Check(), ElementsAre("Neg", "Conv2D+BiasAdd+AddV2+Relu+Mul",
                                   "DepthwiseConv2dNative+Swish", "BatchMatMulV2+Mul+Tanh"));
}

TEST_P(KernelTest, ALargeImageIsMadeAndReadInBands) {
  if (IsOnGpu()) GTEST_SKIP() << "This method is the CPU's.";
  const Value x = Input({2, 61, 67, 5});
  const auto expand = [&] { return Op("Relu", {Slide("Conv2D", {{}, {1, 1, 5, 70}}, x)}); };
  Output(Op("Neg", {Slide("DepthwiseConv2dNative", {{}, {3, 3, 70, 1}}, expand())}));
  Output(Slide("MaxPool", {{}, {3, 3}, "SAME", {2, 2}}, expand()));
  const Value shared = expand();
  Output(Slide("AvgPool", {{}, {2, 2}, "VALID", {2, 2}}, shared));
  Output(shared);
  EXPECT_THAT(Check(), ElementsAre("Conv2D+Relu+DepthwiseConv2dNative+Neg", "Conv2D+Relu+MaxPool",
                                   "Conv2D+Relu", "AvgPool"));
}

TEST_P(KernelTest, ALargeMapIsMadeAsItsProductReadsIt) {
  if (IsOnGpu()) GTEST_SKIP() << "This method is the CPU's.";
  const Value x = Input({1, 211, 139, 37});
  const auto shifted = [&] { return Op("Relu", {Op("AddV2", {x, Weights({37})})}); };
  Output(Op("Neg", {Slide("Conv2D", {{}, {1, 1, 37, 21}}, shifted())}));
  Output(Slide("Conv2D", {{}, {1, 1, 37, 9}, "VALID", {2, 2}}, shifted()));
  Output(Slide("MaxPool", {{}, {2, 2}, "VALID", {2, 2}}, shifted()));
  EXPECT_THAT(Check(),
              ElementsAre("AddV2+Relu+Conv2D+Neg", "AddV2+Relu", "Conv2D", "AddV2+Relu+MaxPool"));
}

TEST_P(KernelTest, TheCopyOfOnePieceIsNotAllOfAConcatenation) {
  const Value x = Input({1, 211, 139, 20});
  const Value joined = Op("ConcatV2", {x, Op("Neg", {x}), Int(3)});
  Output(Slide("Conv2D", {{}, {1, 1, 40, 3}}, joined));
  Check();
}

// 53 rows fit no tile, so the last one overlaps its neighbour while the result replaces `residual`.
TEST_P(KernelTest, ResultsMayReplaceAnOperand) {
  for (const char* activation : {"Relu", "Tanh"}) {
    const Value residual = Op("Softmax", {Input({53, 70})});
    const Value product =
        Op("MatMul", {Input({53, 300}), Constant(Random({300, 70}, -0.01, 0.01))});
    Output(Op("Softmax", {Op(activation, {Op("AddV2", {product, residual})})}));
  }
  Check();
}

TEST_P(KernelTest, Broadcasts) {
  for (const auto& [a, b] : std::vector<std::pair<Ints, Ints>>{{{}, {}},
                                                               {{5000}, {}},
                                                               {{2, 9, 7, 3}, {3}},
                                                               {{3, 1, 21}, {4, 1}},
                                                               {{2, 1, 4, 1}, {3, 1, 35}},
                                                               {{3, 2100}, {3, 1}}}) {
    Output(Op("Sub", {Input(a), Input(b)}));
    Output(Op("Maximum", {Weights(b), Op("Square", {Input(a)})}));
  }
  const Value x = Input({33});
  Output(Op("AddN", {x, Input({33}), x}));
  Output(Op("ClipByValue", {x, Scalar(-0.5, x), Scalar(0.25, x)}));
  Check();
}

TEST_P(KernelTest, AGroupHasNoMoreOperandsThanAKernelTakes) {
  Value sum = Input({5});
  for (int i = 0; i < 20; ++i) {
    Values terms = {sum};
    while (terms.size() < 32) terms.push_back(Input({5}));
    sum = Op("AddN", terms);
  }
  Output(sum);
  EXPECT_EQ(Check().size(), 3);
}

TEST_P(KernelTest, FunctionsAreAccurateInEveryRange) {
  // One input per range, so that each error is measured against values of its own size.
  const std::vector<std::pair<double, double>> ranges = {
      {-1e-6, 1e-6}, {-0.6, 0.6}, {-3, 3}, {-9, -8}, {4, 5}, {8.5, 9}, {-80, -79}, {80, 88}};
  for (const auto& [low, high] : ranges) {
    const Value x = Input(Random({67}, low, high));
    for (const char* op : {"Exp", "Sigmoid", "Tanh", "Erf", "Erfc", "Softplus", "Elu", "Selu",
                           "Gelu", "Swish", "Mish"}) {
      Output(Op(op, {x}));
    }
    Output(Op("Log", {Op("Exp", {x})}));
    Output(Op("Log", {Op("Mul", {x, Scalar(1e-39, x)})}));
  }
  Check();
}

TEST_P(KernelTest, FunctionsKeepNanAndInfinity) {
  const std::vector<double> values = {NAN, kInfinity, -kInfinity, 0,    -0.0, 1,
                                      -1,  0.5,       2.5,        -7.5, 200,  -200};
  const Value x = Input(Tensor::FromDoubles(DType::kF32, {12}, values));
  for (const char* op : {"Relu",  "Relu6",      "LeakyRelu", "Exp",      "Sigmoid", "Tanh",
                         "Erf",   "Erfc",       "Softplus",  "Softsign", "Elu",     "Selu",
                         "Gelu",  "Swish",      "HardSwish", "Mish",     "Sqrt",    "Log",
                         "Rsqrt", "Reciprocal", "Abs",       "Floor",    "Ceil",    "Round"}) {
    Output(Op(op, {x}));
  }
  Output(Op("Gelu", {x}, {{"approximate", true}}));
  const Value column = Op("Reshape", {x, IntVector({12, 1})});
  for (const char* op : {"Maximum", "Minimum", "RealDiv", "SquaredDifference"}) {
    Output(Op(op, {x, column}));
    Output(Op(op, {x, Scalar(NAN, x)}));
    Output(Op(op, {x, Scalar(1, x)}));
  }
  Check();
}

TEST_P(KernelTest, WindowsKeepNanAndInfinity) {
  const Value x = NonFinite({1, 9, 9, 10});
  Output(Op("Relu", {Slide("Conv2D", {{}, {3, 3, 10, 5}}, x)}));
  Output(Op("Relu6", {Slide("DepthwiseConv2dNative", {{}, {3, 3, 10, 1}}, x)}));
  for (const char* op : {"MaxPool", "AvgPool"}) Output(Slide(op, {{}, {3, 3}}, x));
  for (const char* op : {"Max", "Min", "Sum"}) {
    for (int axis : {1, 3}) Output(Op(op, {x, Int(axis)}));
  }
  Output(Op("Softmax", {x}));
  Output(Slide("MaxPool", {{}, {2, 2}},
               Input(Tensor::Scalar(DType::kF32, -kInfinity).Splat({1, 2, 2, 1}))));
  const Sweep s{{1, 5, 5, 10}, {3, 3, 10, 4}};
  const Value filter = Constant(WithElements(Random(s.filter), {{0, kInfinity}}));
  Output(Op("Conv2D", {Input(s.image), filter}, AttrsOf(s)));
  Check();
}

TEST_P(KernelTest, Reductions) {
  for (const auto& [sizes, axes] : std::vector<std::pair<Ints, Ints>>{{{2, 7, 7, 100}, {1, 2}},
                                                                      {{1, 42, 42, 24}, {1, 2}},
                                                                      {{5, 3, 37}, {-1}},
                                                                      {{4, 5, 6, 7}, {0, 2}},
                                                                      {{4, 5, 6, 7}, {1, 3}},
                                                                      {{300, 301}, {0, 1}},
                                                                      {{9, 5, 1}, {1}},
                                                                      {{3, 4}, {}}}) {
    const Value x = Input(Random(sizes, -1, 2));
    Output(Op("Mean", {x, IntVector(axes)}));
    Output(Op("Relu", {Op("Max", {x, IntVector(axes)}, {{"keep_dims", true}})}));
  }
  Output(Op("Sum", {Input(Tensor::Scalar(DType::kF32, 0.1).Splat({1000003})), Int(0)}));
  Check();
}

TEST_P(KernelTest, Normalizations) {
  for (int64_t width : {1, 7, 64, 1001}) {
    const Value x = Input(Random({2, 3, width}, 10, 30));
    Output(Op("Softmax", {x}));
    Output(Op("LayerNorm", {x, Weights({width}), Input({width})}, {{"epsilon", 0.125}}));
  }
  Output(Op("Mul", {Op("Softmax", {NonFinite({5, 15, 2})}), Weights({2})}));
  Output(
      Op("InstanceNorm", {Input({2, 5, 6, 9}), Weights({9}), Weights({9})}, {{"epsilon", 0.125}}));
  Check();
}

TEST_P(KernelTest, Movements) {
  const Value x = Input({3, 18, 5, 35});
  for (const Ints& order : {Ints{0, 3, 1, 2}, Ints{0, 2, 1, 3}, Ints{3, 2, 1, 0}}) {
    Output(Op("Transpose", {x, IntVector(order)}));
  }
  Output(Op("Slice", {x, IntVector({1, 2, 0, 3}), IntVector({2, -1, 4, 20})}));
  Output(Op("StridedSlice",
            {x, IntVector({-1, 0, 0, 99}), IntVector({0, 0, 0, 2}), IntVector({1, 1, 1, -3})},
            {{"shrink_axis_mask", 1}, {"new_axis_mask", 2}, {"ellipsis_mask", 4}}));
  Output(Op("StridedSlice", {x, IntVector({0, -99}), IntVector({0, 9}), IntVector({-1, 2})},
            {{"begin_mask", 1}, {"end_mask", 1}}));
  Output(Op("Pad", {x, IntMatrix({0, 1, 2, 0, 0, 0, 3, 4})}));
  Output(Op("PadV2", {Op("Neg", {x}), IntMatrix({0, 0, 1, 1, 2, 2, 0, 0}), Scalar(7, x)}));
  Output(Op("ReverseV2", {x, IntVector({1, -1})}));
  Output(Op("MirrorPad", {x, IntMatrix({2, 1, 0, 0, 4, 4, 0, 3})}, {{"mode", "REFLECT"}}));
  Output(Op("MirrorPad", {x, IntMatrix({3, 3, 0, 2, 1, 0, 5, 0})}, {{"mode", "SYMMETRIC"}}));
  Output(Op("Pack", {x, Op("Abs", {x})}, {{"axis", -1}}));
  Output(Op("ConcatV2", {x, Weights({3, 2, 5, 35}), x, Int(1)}));
  Output(Op("BroadcastTo", {Input({4, 1}), IntVector({2, 4, 19})}));
  Output(Op("Unpack", {x}, {{"num", 5}, {"axis", 2}}).node->output(3));
  Output(Op("SplitV", {x, IntVector({4, -1, 1}), Int(-1)}, {{"num_split", 3}}).node->output(1));
  const Value deep = Op("SpaceToDepth", {Input({2, 6, 9, 2})}, {{"block_size", 3}});
  Output(deep);
  Output(Op("DepthToSpace", {deep}, {{"block_size", 3}}));
  Check();
}

TEST_P(KernelTest, ConcatenationsAndSlicesNeedNoCopy) {
  Value x = Op("Relu", {Input({2, 6, 6, 12})});
  for (int64_t channels : {12, 21}) {
    x = Op("ConcatV2", {x, Slide("Conv2D", {{}, {3, 3, channels, 9}}, x), Int(3)});
  }
  const Node& halves = *Op("Split", {Int(3), x}, {{"num_split", 2}}).node;
  const Value flipped = Op("Transpose", {halves.output(1), IntVector({0, 2, 1, 3})});
  Output(Slide("DepthwiseConv2dNative", {{}, {3, 3, 15, 1}}, flipped));
  Output(Op("Mean", {halves.output(0), IntVector({1, 2})}));
  Output(Op("BatchMatMulV2", {flipped, Op("Transpose", {x, IntVector({0, 2, 1, 3})})},
            {{"adj_x", true}}));
  EXPECT_THAT(Check(), ElementsAre("Relu", "Conv2D", "Conv2D", "DepthwiseConv2dNative", "Mean",
                                   "BatchMatMulV2"));
}

TEST_P(KernelTest, AnEmptyListAddsNothingToAConcatenation) {
  const Value x = Input(Tensor::Vector(DType::kI32, Ints{1, 2, 3}));
  Output(Op("ConcatV2", {IntVector({}), Op("AddV2", {x, x}), IntVector({}), Int(0)}));
  EXPECT_THAT(Check(), ElementsAre("AddV2"));
}

}  // namespace
}  // namespace graphwright
