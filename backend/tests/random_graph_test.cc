// Random graphs, in which fusion, views, shared buffers and reference kernels meet in ways that no
// one thought to write down.
#include <algorithm>

#include "backend/tests/kernel_test.h"

namespace graphwright {
namespace {

class RandomGraphTest : public testing::TestWithParam<int>, public Model {
 protected:
  int64_t Between(int64_t low, int64_t high) { return low + choices_() % (high - low + 1); }

  // Recent values are the likeliest, so that chains grow long.
  Value Pick() {
    const int64_t last = std::ssize(images_) - 1;
    return images_[Between(0, 2) == 0 ? Between(0, last) : last];
  }

  // One whose sizes are those of `x`, except perhaps along `free_axis`.
  Value PickLike(Value x, int free_axis = -1) {
    Values candidates = images_;
    std::ranges::shuffle(candidates, choices_);
    return *std::ranges::find_if(candidates, [&](Value other) {
      Ints sizes = other.shape().sizes();
      if (free_axis >= 0) sizes[free_axis] = x.shape().sizes()[free_axis];
      return sizes == x.shape().sizes();
    });
  }

  AttrMap Window() {
    return {{"padding", "SAME"}, {"strides", Ints{1, Between(2, 4) / 2, Between(2, 4) / 2, 1}}};
  }

  Value Filter(int64_t inputs, int64_t outputs) {
    return Constant(Random({Between(1, 3), Between(1, 4), inputs, outputs}, -0.2, 0.2));
  }

  Value Pool(std::string_view op, Value x) {
    AttrMap attrs = Window();
    attrs.Set("ksize", Ints{1, Between(1, 3), Between(1, 3), 1});
    return Op(op, {x}, attrs);
  }

  Value Slice(Value x, int axis) {
    Ints begin(4, 0), size(4, -1);
    begin[axis] = Between(0, x.shape().sizes()[axis] / 2);
    return Op("Slice", {x, IntVector(begin), IntVector(size)});
  }

  Value Transpose(Value x, int axis) {
    Ints order = {0, 1, 2, 3};
    std::swap(order[axis], order[axis % 3 + 1]);
    return Op("Transpose", {x, IntVector(order)});
  }

  Value Grow(Value x) {
    const Ints sizes = x.shape().sizes();
    const int axis = Between(1, 3);
    // clang-format off
    switch (Between(0, 15)) {
      case 0: case 1: return Op("Conv2D", {x, Filter(sizes[3], Between(1, 40))}, Window());
      case 2: return Op("DepthwiseConv2dNative", {x, Filter(sizes[3], 1)}, Window());
      case 3: return Pool(axis == 1 ? "MaxPool" : "AvgPool", x);
      case 4: case 5: return Op("AddV2", {x, PickLike(x)});
      case 6: return Op("Tanh", {x});
      case 7: return Op("BiasAdd", {x, Weights({sizes[3]})});
      case 8: return Op("AddV2", {x, Op("Mean", {x, Int(axis)}, {{"keep_dims", true}})});
      case 9: case 10: return Op("ConcatV2", {PickLike(x, axis), x, Int(axis)});
      case 11: return Slice(x, axis);
      case 12: return Transpose(x, axis);
      case 13: return Op("Pad", {x, IntMatrix({0, 0, axis, 0, 0, 1, axis / 3, 0})});
      case 14: return Op("Reshape", {x, IntVector({-1, sizes[2], sizes[1], sizes[3]})});
      default: return Op("Sin", {x});
    }
    // clang-format on
  }

  std::mt19937 choices_{static_cast<uint32_t>(GetParam())};
  Values images_;
};

INSTANTIATE_TEST_SUITE_P(Seed, RandomGraphTest, testing::Range(0, 16));

TEST_P(RandomGraphTest, AgreesWithTheInterpreter) {
  const Ints image = {Between(1, 16), Between(1, 16), Between(1, 24)};
  const auto batch_of = [&](int64_t batch) {
    return Random({batch, image[0], image[1], image[2]});
  };
  images_ = {Input(batch_of(1), {Dim(), image[0], image[1], image[2]})};
  for (int step = 0; step < 24; ++step) {
    images_.push_back(Grow(Pick()));
    ASSERT_OK(status());
  }
  for (Value value : images_) {
    if (value.node->uses().empty()) Output(value);
  }
  for (const std::string& engine : EnginesUnderTest()) {
    if (!OptionsFor(engine).cpu.empty()) continue;  // Placement does not depend on the vectors.
    SCOPED_TRACE(engine);
    const std::unique_ptr<Session> session = Open(OptionsFor(engine));
    for (int64_t batch : {1, 2, 3}) Compare(*session, {batch_of(batch)});
  }
}

}  // namespace
}  // namespace graphwright
