// A fixture that compares generated kernels with the interpreter, for each vector width and device.
#pragma once

#include <cmath>
#include <limits>

#include "absl/strings/str_replace.h"
#include "backend/tests/model.h"

namespace graphwright {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Sweep {
  Ints image;
  Ints filter;  // Of a pool, the height and width alone.
  std::string padding = "SAME";
  Ints strides = {1, 1};
  Ints dilations = {1, 1};
  Ints pads;
};

// Backends by their names, and CPUs for the JIT. Each test binary defines it.
std::vector<std::string> EnginesUnderTest();

inline BackendOptions OptionsFor(const std::string& engine) {
  // Three threads share most ranges unevenly.
  BackendOptions options = {.threads = 3};
  if (engine.starts_with("cuda")) {
    options.backend = engine == "cuda" ? Backend::kCuda : Backend::kCudaSimulator;
  } else if (engine != "host") {
    options.cpu = engine;
  }
  return options;
}

#define GW_INSTANTIATE_FOR_ENGINES(suite)               \
  INSTANTIATE_TEST_SUITE_P(                             \
      On, suite, testing::ValuesIn(EnginesUnderTest()), \
      [](const auto& info) { return absl::StrReplaceAll(info.param, {{"-", "_"}}); })

class KernelTest : public testing::TestWithParam<std::string>, public Model {
 protected:
  void SetUp() override {
    if (GetParam() == "haswell" && !__builtin_cpu_supports("avx2")) GTEST_SKIP();
  }

  static BackendOptions Options() { return OptionsFor(GetParam()); }
  static bool IsOnGpu() { return Options().backend != Backend::kJit; }

  Profile Run(bool exact = false) {
    BackendOptions options = Options();
    options.exact = exact;
    return Compare(options);
  }

  std::vector<std::string> Check() {
    const Profile profile = Run();
    EXPECT_THAT(profile, testing::Not(testing::IsEmpty()));
    EXPECT_THAT(profile, testing::Each(testing::Field(&KernelProfile::generated, true)))
        << testing::PrintToString(KernelsOf(profile));
    return KernelsOf(profile);
  }

  static AttrMap AttrsOf(const Sweep& s) {
    AttrMap attrs = {{"padding", s.padding}, {"strides", Ints{1, s.strides[0], s.strides[1], 1}}};
    if (s.filter.size() == 2) {
      attrs.Set("ksize", Ints{1, s.filter[0], s.filter[1], 1});
    } else {
      attrs.Set("dilations", Ints{1, s.dilations[0], s.dilations[1], 1});
    }
    if (!s.pads.empty()) {
      attrs.Set("explicit_paddings", Ints{0, 0, s.pads[0], s.pads[1], s.pads[2], s.pads[3], 0, 0});
    }
    return attrs;
  }

  Value Slide(std::string_view op, const Sweep& s, Value x = {}) {
    Values inputs = {x ? x : Input(s.image)};
    if (s.filter.size() == 4) inputs.push_back(Weights(s.filter));
    return Op(op, inputs, AttrsOf(s));
  }

  Value NonFinite(const Ints& sizes) {
    const int64_t count = *CountElements(sizes);
    return Input(
        WithElements(Random(sizes), {{1, NAN}, {count / 2, kInfinity}, {count - 1, -kInfinity}}));
  }
};

}  // namespace graphwright
