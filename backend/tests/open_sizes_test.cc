// One session is called with many sizes. It must agree with the interpreter, and compile little.
#include <filesystem>

#include "backend/tests/kernel_test.h"

namespace graphwright {
namespace {

using testing::Contains;
using testing::Each;
using testing::Not;
using testing::StartsWith;

constexpr int64_t kOpen = -1;

class OpenSizesTest : public KernelTest {
 protected:
  using Request = std::function<Tensors(int64_t n, int64_t m)>;

  Value Open(const Ints& sizes, DType dtype = DType::kF32) {
    Ints sample = sizes;
    std::ranges::replace(sample, kOpen, 2);
    return Input(Tensor::Scalar(dtype, 0).Splat(sample), Shape::FromSizes(sizes));
  }

  Tensor Whole(const Ints& sizes, int64_t end, DType dtype) {
    const Tensor numbers = Random(sizes, 0, static_cast<double>(end));
    const std::span<const float> elements = numbers.elements<float>();
    return Tensor::FromInts(dtype, sizes, Ints(elements.begin(), elements.end()));
  }

  static std::string CacheOfThisTest() {
    const testing::TestInfo* test = testing::UnitTest::GetInstance()->current_test_info();
    return absl::StrCat(testing::TempDir(), "/", absl::Hex(absl::HashOf(test)));
  }

  std::unique_ptr<Session> OpenWithCache() {
    BackendOptions options = Options();
    std::filesystem::create_directory(options.kernel_cache = CacheOfThisTest());
    return Model::Open(options);
  }

  static int64_t NumKernels() {
    return std::distance(std::filesystem::directory_iterator(CacheOfThisTest()), {});
  }

  // The first request has two different sizes, and its kernels must serve all others above 1.
  std::vector<std::string> Serve(const Request& request) {
    const std::unique_ptr<Session> session = OpenWithCache();
    const std::vector<std::string> kernels = KernelsOf(Compare(*session, request(3, 5)));
    const int64_t compiled = NumKernels();
    for (const auto& [n, m] : {std::pair{2, 2}, {2, 17}, {7, 64}, {33, 3}, {49, 131}}) {
      SCOPED_TRACE(absl::StrCat(n, " and ", m));
      Compare(*session, request(n, m));
    }
    EXPECT_EQ(NumKernels(), compiled);
    for (const auto& [n, m] : {std::pair{1, 9}, {1, 40}, {4, 1}, {1, 1}, {0, 3}, {3, 0}}) {
      SCOPED_TRACE(absl::StrCat(n, " and ", m));
      Compare(*session, request(n, m));
    }
    return kernels;
  }

  void ServeGenerated(const Request& request) {
    EXPECT_THAT(Serve(request), Each(Not(StartsWith("("))));
  }
};

GW_INSTANTIATE_FOR_ENGINES(OpenSizesTest);

TEST_P(OpenSizesTest, MapsBroadcastAndMove) {
  const Value x = Open({kOpen, kOpen}), column = Open({kOpen, 1});
  const Value y = Op("Tanh", {Op("Mul", {x, column})});
  Output(Op("Transpose", {y, IntVector({1, 0})}));
  Output(Op("ConcatV2", {y, x, column, Int(1)}));
  Output(Op("Pad", {y, IntMatrix({1, 0, 2, 1})}));
  Output(Op("Pack", {x, y}));
  ServeGenerated([&](int64_t n, int64_t m) { return Tensors{Random({n, m}), Random({n, 1})}; });
}

TEST_P(OpenSizesTest, ReductionsAndNorms) {
  const Value x = Open({kOpen, kOpen, 20});
  for (int axis : {0, 1, 2}) Output(Op("Sum", {x, Int(axis)}));
  Output(Op("Mean", {x, Int(1)}));
  Output(Op("Softmax", {Op("Max", {x, Int(2)})}));
  Output(Op("LayerNorm", {x, Weights({20}), Weights({20})}, {{"epsilon", 1e-3}}));
  Output(Op("RmsNorm", {x, Weights({20})}, {{"epsilon", 1e-3}}));
  ServeGenerated([&](int64_t n, int64_t m) { return Tensors{Random({n, m, 20})}; });
}

TEST_P(OpenSizesTest, Products) {
  const Value x = Open({kOpen, kOpen, 24});
  const Value rows = Op("MatMul", {Op("Reshape", {x, IntVector({-1, 24})}), Weights({24, 70})});
  Output(Op("Relu", {Op("BiasAdd", {rows, Weights({70})})}));
  Output(Op("BatchMatMulV2", {Op("BatchMatMulV2", {x, x}, {{"adj_y", true}}), x}));
  ServeGenerated([&](int64_t n, int64_t m) { return Tensors{Random({n, m, 24})}; });
}

TEST_P(OpenSizesTest, AttentionWithMasksAndAGate) {
  const Value query = Open({2, 3, kOpen, 20}), key = Open({2, 1, kOpen, 20}),
              value = Open({2, 3, kOpen, 9});
  const Value padding = Open({2, 1, 1, kOpen}), bias = Open({kOpen, kOpen});
  const Value keep = Op("Greater", {bias, Constant(Tensor::Scalar(DType::kF32, -0.5))});
  const auto number = [&](double x) { return Constant(Tensor::Scalar(DType::kF32, x)); };
  using Steps = std::vector<std::string>;
  Output(Op("Attention", {query, key, value, number(3), padding},
            {{"steps", Steps{"Mul", "AddV2", "Softmax"}}}));
  Output(Op("Attention", {query, key, value, keep, number(-1e9), bias},
            {{"steps", Steps{"Keep", "Softmax", "Mul"}}}));
  Output(Op("Attention", {query, key, value, keep, number(-kInfinity)},
            {{"steps", Steps{"Drop", "Softmax"}}}));
  const auto request = [&](int64_t n, int64_t m) {
    return Tensors{Random({2, 3, n, 20}), Random({2, 1, m, 20}), Random({2, 3, m, 9}),
                   Random({2, 1, 1, m}), Random({n, m})};
  };
  EXPECT_THAT(Serve(request), Contains("Attention").Times(3));
}

TEST_P(OpenSizesTest, AnEmptyCacheAndTheLastToken) {
  const Value all =
      Op("ConcatV2", {Open({kOpen, 0, 8}), Op("Tanh", {Open({kOpen, kOpen, 8})}), Int(1)});
  Output(all);
  const Value rows = Op("Pad", {all, IntMatrix({0, 0, 0, 0, 0, 1})});
  Output(Op("StridedSlice", {rows, IntVector({0, -1}), IntVector({0, 0}), IntVector({1, 1})},
            {{"begin_mask", 1}, {"end_mask", 1}, {"shrink_axis_mask", 2}}));
  ServeGenerated([&](int64_t n, int64_t m) {
    return Tensors{Random({n, 0, 8}), Random({n, std::max<int64_t>(m, 1), 8})};
  });
}

TEST_P(OpenSizesTest, GathersAndMasksOfInt64) {
  const Value ids = Open({kOpen, kOpen}, DType::kI64);
  const Value mask = Op("Cast", {Op("NotEqual", {ids, Constant(Tensor::Scalar(DType::kI64, 0))})},
                        {{"DstT", DType::kF32}});
  Output(Op("Mul",
            {Op("GatherV2", {Weights({11, 37}), ids, Int(0)}), Op("ExpandDims", {mask, Int(-1)})}));
  Output(Op("GatherV2", {Weights({2, 11}), ids, Int(1)}));
  ServeGenerated([&](int64_t n, int64_t m) { return Tensors{Whole({n, m}, 11, DType::kI64)}; });

  const std::unique_ptr<Session> session = Model::Open(Options());
  for (int64_t index : {int64_t{11}, int64_t{-1}, int64_t{1} << 32}) {
    EXPECT_ERROR(session->Run(Tensors{Tensor::FromInts(DType::kI64, {2, 2}, Ints{1, 2, index, 3})}),
                 absl::StrCat(index));
  }
}

TEST_P(OpenSizesTest, Bfloat16IsStoredAsItIs) {
  const Value x = Op("Cast", {Open({kOpen, kOpen})}, {{"DstT", DType::kBF16}});
  const Value sum = Op("AddV2", {Op("Mul", {x, x}), x});
  Output(sum);
  Output(Op("Cast", {Op("Transpose", {sum, IntVector({1, 0})})}, {{"DstT", DType::kF32}}));
  ServeGenerated([&](int64_t n, int64_t m) { return Tensors{Random({n, m})}; });
}

TEST_P(OpenSizesTest, SizesThatDoNotFitAreAnErrorAfterSizesThatDid) {
  Output(Op("AddV2", {Open({kOpen}), Open({kOpen})}));
  Output(Op("Reshape", {Open({kOpen}), IntVector({-1, 4})}));
  const std::unique_ptr<Session> session = Model::Open(Options());
  Compare(*session, {Random({8}), Random({8}), Random({8})});
  EXPECT_ERROR(session->Run(Tensors{Random({8}), Random({9}), Random({8})}), "node 'AddV2'");
  EXPECT_ERROR(session->Run(Tensors{Random({9}), Random({9}), Random({9})}), "node 'Reshape'");
  Compare(*session, {Random({12}), Random({12}), Random({12})});
}

TEST_P(OpenSizesTest, WindowsAlongASequence) {
  const Value along_x = Open({kOpen, 1, kOpen, 12}), along_y = Open({kOpen, kOpen, 5, 3});
  const Value padded = Op("Pad", {along_x, IntMatrix({0, 0, 0, 0, 9, 11, 0, 0})});
  Output(Op("AddV2", {along_x, Slide("Conv2D", {{}, {1, 4, 12, 12}}, along_x)}));
  Output(Slide("Conv2D", {{}, {1, 3, 4, 69}, "SAME", {1, 1}, {1, 2}}, along_x));
  Output(Slide("Conv2D", {{}, {3, 3, 3, 20}, "SAME", {1, 2}}, along_y));
  Output(Slide("DepthwiseConv2dNative", {{}, {1, 5, 12, 2}}, padded));
  for (const char* op : {"MaxPool", "AvgPool"}) Output(Slide(op, {{}, {3, 2}}, along_y));
  ServeGenerated(
      [&](int64_t n, int64_t m) { return Tensors{Random({n, 1, m, 12}), Random({n, m, 5, 3})}; });
}

// Each layer's length is a symbol of its own, and SAME padding depends on the length.
TEST_P(OpenSizesTest, StridesAlongASequence) {
  Value x = Slide("Conv2D", {{}, {1, 10, 1, 8}, "VALID", {1, 5}}, Open({1, 1, kOpen, 1}));
  x = Op("Tanh", {Slide("Conv2D", {{}, {1, 3, 8, 8}, "SAME", {1, 2}}, x)});
  Output(Slide("MaxPool", {{}, {1, 2}, "SAME", {1, 2}}, x));
  Output(Slide("AvgPool", {{}, {1, 2}, "VALID", {1, 2}}, x));
  const std::unique_ptr<Session> session = OpenWithCache();
  // These lengths have all four kinds of padding.
  for (int64_t length : {100, 105, 110, 115}) Compare(*session, {Random({1, 1, length, 1})});
  const int64_t compiled = NumKernels();
  for (int64_t length = 101; length < 400; length += 23) {
    EXPECT_THAT(KernelsOf(Compare(*session, {Random({1, 1, length, 1})})),
                Each(Not(StartsWith("("))));
  }
  EXPECT_EQ(NumKernels(), compiled);
  for (int64_t length : {30, 20, 10, 7}) Compare(*session, {Random({1, 1, length, 1})});
  EXPECT_ERROR(session->Run({{Random({1, 1, 0, 1})}}), "does not fit");
}

TEST_P(OpenSizesTest, PositionsFollowFromSizes) {
  const auto length = [&](Value x) { return Op("Size", {x}); };
  const Value past = length(Open({kOpen})), added = length(Open({kOpen}));
  Output(Op("GatherV2",
            {Weights({200, 3}), Op("Range", {past, Op("AddV2", {past, added}), Int(1)}), Int(0)}));
  const auto kernels =
      Serve([&](int64_t n, int64_t m) { return Tensors{Random({n}), Random({m})}; });
  EXPECT_EQ(kernels.front(), IsOnGpu() ? "Range" : "(Sizes)");
}

// The product is large enough to be chained to its map, but its epilogue has an open stride.
TEST_P(OpenSizesTest, AFixedProductAddsTheFirstToken) {
  const Value first =
      Op("StridedSlice",
         {Open({4001, kOpen, 8}), IntVector({0, 0}), IntVector({0, 1}), IntVector({1, 1})},
         {{"begin_mask", 1}, {"end_mask", 1}, {"shrink_axis_mask", 2}});
  const Value shifted = Op("Relu", {Op("AddV2", {Input({4001, 200}), Weights({200})})});
  Output(Op("AddV2", {Op("MatMul", {shifted, Weights({200, 8})}), first}));
  Compare(*Model::Open(Options()), {Random({4001, 3, 8}), feeds()[1]});
}

TEST_P(OpenSizesTest, ManyScalarsShareAKernel) {
  const Value x = Input({9});
  for (int i = 0; i < 200; ++i) Output(Op("Mul", {x, Scalar(i + 0.5, x)}));
  Compare(*OpenWithCache(), feeds());
  EXPECT_LT(NumKernels(), 70);
}

TEST_P(OpenSizesTest, ThreeDimensionalConvolutions) {
  const Value x = Input({2, 5, 6, 7, 3});
  for (const char* padding : {"SAME", "VALID"}) {
    Output(Op("Conv3D", {x, Weights({3, 2, 3, 3, 19})},
              {{"padding", padding}, {"strides", Ints{1, 2, 1, 2, 1}}}));
  }
  Check();
}

}  // namespace
}  // namespace graphwright
