// What is particular to a GPU: the precisions of its products, and the tilings of larger layers.
#include <bit>

#include "backend/tests/kernel_test.h"

namespace graphwright {
namespace {

using testing::ElementsAre;

class TensorCoreTest : public KernelTest {
 protected:
  void SetUp() override {
    if (!IsOnGpu()) GTEST_SKIP();
  }

  // The largest error of any output, over that output's largest value.
  double ErrorAt(Precision precision) {
    BackendOptions options = Options();
    options.precision = precision;
    const Tensors actual = Open(options)->Run(feeds()).value();
    const Tensors expected = Open({.backend = Backend::kInterpreter})->Run(feeds()).value();
    double worst = 0;
    for (size_t i = 0; i < expected.size(); ++i) {
      double error = 0, largest = 0;
      for (int64_t k = 0; k < expected[i].num_elements(); ++k) {
        const double difference = std::abs(actual[i].DoubleAt(k) - expected[i].DoubleAt(k));
        error = std::max(error, std::isnan(difference) ? kInfinity : difference);
        largest = std::max(largest, std::abs(expected[i].DoubleAt(k)));
      }
      worst = std::max(worst, error / largest);
    }
    return worst;
  }
};

GW_INSTANTIATE_FOR_ENGINES(TensorCoreTest);

// Positive terms let an error that has a bias add up.
TEST_P(TensorCoreTest, LongSumsAreAsAccurateAsFloat32) {
  Output(Op("MatMul", {Input(Random({16, 8192}, 0, 1)), Constant(Random({8192, 16}, 0, 1))}));
  Output(Op("MatMul", {Input({20, 3000}), Input({3000, 20})}));
  EXPECT_LT(ErrorAt(Precision::kF32), 1e-6);
}

TEST_P(TensorCoreTest, LowerPrecisionsKeepElevenBits) {
  const Value x = Op("Relu", {Slide("Conv2D", {{2, 9, 8, 20}, {3, 3, 20, 32}})});
  Output(Slide("Conv2D", {{}, {1, 1, 32, 7}}, x));
  Output(Op("BatchMatMulV2", {Input({2, 9, 50}), Input({2, 21, 50})}, {{"adj_y", true}}));
  Output(Op("Attention", {Input({2, 18, 24}), Input({2, 35, 24}), Input({2, 35, 20})}));
  for (Precision precision : {Precision::kTf32, Precision::kF16}) {
    EXPECT_THAT(ErrorAt(precision), testing::AllOf(testing::Gt(1e-5), testing::Lt(2e-3)));
  }
}

TEST_P(TensorCoreTest, LargeLayersTakeLargeTiles) {
  Output(Op("Relu", {Slide("Conv2D", {{1, 47, 45, 8}, {1, 2, 8, 1020}})}));
  Check();
  EXPECT_LT(ErrorAt(Precision::kF16), 2e-3);
}

TEST_P(TensorCoreTest, SplittingAFactorKeepsExtremeNumbers) {
  const float largest = std::numeric_limits<float>::max();
  const std::vector<float> numbers = {largest,   -largest, INFINITY,
                                      -INFINITY, 1.0F / 3, std::bit_cast<float>(0x7f800001)};
  TensorBuffer column = TensorBuffer::Allocate(DType::kF32, {6, 1}).value();
  std::ranges::copy(numbers, column.elements<float>().begin());
  const Value x = Input(std::move(column).Finish());
  const Value factors = Constant(Tensor::FromDoubles(DType::kF32, {1, 4}, {{0.5, 0, -0.3, 1}}));
  Output(Op("MatMul", {x, factors}));
  Output(Op("MatMul", {factors, x}, {{"transpose_a", true}, {"transpose_b", true}}));
  Check();
}

TEST_P(TensorCoreTest, HalvesAreMultipliedAsTheyAre) {
  // Small whole numbers have exact sums.
  const auto halves = [&](const Ints& sizes) {
    const Tensor numbers = Random(sizes, -9, 9);
    const std::span<const float> elements = numbers.elements<float>();
    return Tensor::FromInts(DType::kF16, sizes, Ints(elements.begin(), elements.end()));
  };
  const Sweep sweep = {{1, 6, 7, 40}, {3, 3, 40, 19}};
  Output(
      Op("Conv2D", {Input(halves(sweep.image)), Constant(halves(sweep.filter))}, AttrsOf(sweep)));
  Output(Op("MatMul", {Input(halves({5, 33})), Input(halves({33, 6}))}));
  EXPECT_THAT(Check(), ElementsAre("Conv2D", "MatMul"));
}

TEST_P(TensorCoreTest, AttentionOfEveryDepth) {
  for (const auto& [queries, keys, depth] :
       {std::tuple{1, 70, 64}, {33, 16, 128}, {16, 100, 128}, {20, 9, 1}, {3, 5, 130}}) {
    Output(Op("Attention",
              {Input({2, queries, depth}), Input({2, keys, depth}), Input({2, keys, depth})}));
  }
  EXPECT_THAT(Check(), testing::Contains("Attention").Times(4));
}

}  // namespace
}  // namespace graphwright
