// A recurrent loop whose length changes from run to run.
#include "backend/tests/model.h"
#include "ir/parser/parser.h"
#include "ops/ops.h"

namespace graphwright {
namespace {

constexpr std::string_view kRecurrence = R"(
input x: f32[steps,4]
rows = TensorListFromTensor(x, i32[1]{4})
shape = Shape(x)
count = StridedSlice(shape, i32[1]{0}, i32[1]{1}, i32[1]{1}){shrink_axis_mask=1}
loop = While(i32[]{0}, f32[4]{0, 0, 0, 0}, rows)
  region (i, state, list) {
    more = Less(i, count)
    yield more
  }
  region (i, state, list) {
    row = TensorListGetItem(list, i, i32[1]{4}){element_dtype=f32}
    sum = AddV2(state, row)
    next_state = Tanh(sum)
    next = AddV2(i, i32[]{1})
    yield next, next_state, list
  }
output y = loop:1
)";

TEST(RecurrenceTest, OnlyTheFirstLengthAndOneThatKeepsComingAreUnrolled) {
  const auto open = [](Backend backend) {
    Graph graph =
        ParseGraph(absl::StrCat("graphwright graph 1", kRecurrence), BuiltinOps()).value().Finish();
    return Session::Create(std::move(graph), {.backend = backend}).value();
  };
  const std::unique_ptr<Session> jit = open(Backend::kJit),
                                 interpreter = open(Backend::kInterpreter);
  Model numbers;
  const auto is_unrolled = [&](int64_t steps) {
    const Tensors feeds = {numbers.Random({steps, 4})};
    Profile profile;
    ExpectClose(jit->Run(feeds, &profile).value()[0], interpreter->Run(feeds).value()[0]);
    return std::ranges::count(KernelsOf(profile), "(TensorListGetItem)") == 0;
  };
  EXPECT_TRUE(is_unrolled(5));
  for (int run = 0; run < 40; ++run) EXPECT_FALSE(is_unrolled(6 + run % 2));
  for (int run = 0; run < 20; ++run) is_unrolled(9);
  EXPECT_FALSE(is_unrolled(6));
  EXPECT_TRUE(is_unrolled(9));
  EXPECT_TRUE(is_unrolled(5));
}

}  // namespace
}  // namespace graphwright
