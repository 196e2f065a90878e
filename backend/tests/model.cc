#include "backend/tests/model.h"

#include <cmath>

#include "absl/strings/str_join.h"
#include "ops/ops.h"

namespace graphwright {

// NOLINTNEXTLINE(bugprone-random-generator-seed): a failure must repeat.
Model::Model() : Graph(BuiltinOps()), Builder(static_cast<Graph&>(*this)) {}

Tensor Model::Random(const Ints& sizes, double low, double high) {
  std::vector<double> values(*CountElements(sizes));
  for (double& value : values) value = low + (high - low) * std::ldexp(random_(), -32);
  return Tensor::FromDoubles(DType::kF32, sizes, values);
}

Value Model::Input(const Tensor& feed, const Shape& declared) {
  feeds_.push_back(feed);
  return AddInput(absl::StrCat("input", feeds_.size()), {feed.dtype(), declared});
}

Value Model::IntMatrix(const Ints& pairs) {
  return Constant(Tensor::FromInts(DType::kI32, {std::ssize(pairs) / 2, 2}, pairs));
}

void Model::Output(Value value) {
  ASSERT_OK(status());
  AddOutput(value.name(), value);
}

std::unique_ptr<Session> Model::Open(const BackendOptions& options) {
  return Session::Create(Clone(), options).value();
}

Profile Model::Compare(Session& session, const Tensors& feeds) {
  Profile profile;
  const absl::StatusOr<Tensors> actual = session.Run(feeds, &profile);
  const absl::StatusOr<Tensors> expected = Open({.backend = Backend::kInterpreter})->Run(feeds);
  EXPECT_OK(actual);
  EXPECT_OK(expected);
  for (size_t i = 0; actual.ok() && expected.ok() && i < expected->size(); ++i) {
    const Node& node = *outputs()[i].value.node;
    SCOPED_TRACE(absl::StrCat("output ", i, ", a ", node.op().name, " of ", node.type()));
    ExpectClose(actual->at(i), expected->at(i));
  }
  std::erase_if(profile, [](const KernelProfile& step) { return step.method == kTransfer; });
  return profile;
}

void ExpectClose(const Tensor& actual, const Tensor& expected) {
  ASSERT_EQ(actual.dtype(), expected.dtype());
  ASSERT_EQ(actual.sizes(), expected.sizes());
  ASSERT_FALSE(actual.is_splat());
  if (expected.dtype() != DType::kF32) {
    EXPECT_EQ(actual, expected);
    return;
  }
  const float* got = actual.elements<float>().data();
  const float* wanted = expected.elements<float>().data();
  float largest = 0;
  for (float value : expected.elements<float>()) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  for (int64_t i = 0; i < expected.num_elements(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    if (std::abs(got[i] - wanted[i]) <= 2e-5 * largest) continue;
    FAIL() << "element " << i << " is " << got[i] << ", not " << wanted[i];
  }
}

std::vector<std::string> KernelsOf(const Profile& profile) {
  std::vector<std::string> kernels;
  for (const KernelProfile& kernel : profile) {
    const std::string ops = absl::StrJoin(kernel.ops, "+");
    kernels.push_back(kernel.generated ? ops : absl::StrCat("(", ops, ")"));
  }
  return kernels;
}

Tensor WithElements(const Tensor& tensor, const std::vector<std::pair<int64_t, double>>& changes) {
  std::vector<double> values(tensor.elements<float>().begin(), tensor.elements<float>().end());
  for (const auto& [index, value] : changes) values[index] = value;
  return Tensor::FromDoubles(DType::kF32, tensor.sizes(), values);
}

}  // namespace graphwright
