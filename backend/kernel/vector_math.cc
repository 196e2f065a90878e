// The polynomials are minimax fits of the relative error over the stated ranges.
#include "backend/kernel/vector_math.h"

#include <initializer_list>
#include <limits>
#include <numbers>
#include <span>

namespace graphwright::jit {
namespace {

// The highest power comes first.
Vec Polynomial(Vec x, std::initializer_list<float> coefficients) {
  Vec sum = *coefficients.begin();
  for (float coefficient : std::span(coefficients).subspan(1)) {
    sum = MultiplyAdd(sum, x, coefficient);
  }
  return sum;
}

constexpr int kFractionBits = 23;
constexpr float kLog2E = std::numbers::log2e_v<float>;

// A sum with this has no bits left for a fraction, and its low bits are a float's biased exponent.
constexpr float kRounder = 0x1.8p23f + 127;

// The whole number nearest to a * b, which must be small.
struct RoundedProduct {
  RoundedProduct(Vec a, Vec b) : biased(MultiplyAdd(a, b, kRounder)), whole(biased - kRounder) {}

  // 2^whole, which is 0 for -127 and infinite for 128. No other number beyond these may be given.
  Vec Power() const { return (IntVec::FromBits(biased) << kFractionBits).bits(); }

  Vec biased;
  Vec whole;
};

// Cody and Waite's range reduction: e^x = 2^exponent * (1 + remainder * slope).
struct ExpParts {
  RoundedProduct exponent;
  Vec remainder;  // Within ln(2) / 2 of zero.
  Vec slope;
};

ExpParts SplitExp(Vec x) {
  constexpr float kLn2High = 0x1.63p-1f;  // Short, so that its multiples are exact.
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  const RoundedProduct n(x, kLog2E);
  const Vec r = MultiplyAdd(n.whole, -kLn2Low, MultiplyAdd(n.whole, -kLn2High, x));
  return {n, r,
          Polynomial(
              r, {0.00138888694f, 0.00836909469f, 0.0416671373f, 0.166665062f, 0.49999997f, 1.0f})};
}

// Beyond these, e^x is zero or infinite as a float, since subnormals are flushed. Their exponents
// are -127 and 128.
constexpr float kLowestExpInput = -88;
constexpr float kHighestExpInput = 89;

// 1 + e^-x. Activations spend their time here, so a shorter range reduction and polynomial than
// Exp's trade two bits of accuracy for three instructions.
Vec SigmoidDivisor(Vec x) {
  const Vec bounded = AtMost(AtLeast(x, -kHighestExpInput), -kLowestExpInput);
  const RoundedProduct exponent(bounded, -kLog2E);
  const Vec fraction = MultiplyAdd(bounded, -kLog2E, -exponent.whole);
  const Vec power = Polynomial(
      fraction, {0.00133335334f, 0.00966624543f, 0.0555050038f, 0.240223512f, 0.693147123f, 1.0f});
  return MultiplyAdd(power, exponent.Power(), 1);
}

// erfc(z) for z >= 0, as e^(-z^2) * t * P(t) with t = 2 / (2 + z). Fitted for z up to 10.2.
Vec ErfcOfPositive(Vec z) {
  const Vec t = 2 / (2 + z);
  const Vec p =
      Polynomial(t, {-0.0591245964f, 0.284846991f, -0.487764508f, 0.278714776f, -0.0270730499f,
                     0.202876747f, 0.243055612f, 0.282381952f, 0.282086045f});
  return ExpOfNegative(-z * z) * (t * p);
}

}  // namespace

Vec Maximum(Vec a, Vec b) { return Select(b == b, AtLeast(a, b), b); }  // NOLINT(*-redundant-*)
Vec Minimum(Vec a, Vec b) { return Select(b == b, AtMost(a, b), b); }   // NOLINT(*-redundant-*)
Vec AtLeast(Vec x, Vec bound) { return Select(x < bound, bound, x); }
Vec AtMost(Vec x, Vec bound) { return Select(bound < x, bound, x); }

Vec Exp(Vec x) {
  const ExpParts e = SplitExp(AtMost(AtLeast(x, kLowestExpInput), kHighestExpInput));
  return TimesTwoToThe(MultiplyAdd(e.remainder, e.slope, 1), e.exponent.whole);
}

Vec ExpOfNegative(Vec x) {
  const ExpParts e = SplitExp(AtLeast(x, kLowestExpInput));
  return MultiplyAdd(e.remainder, e.slope, 1) * e.exponent.Power();
}

Vec Expm1(Vec x) {
  const ExpParts e = SplitExp(AtLeast(x, -20));
  const Vec power = e.exponent.Power();
  return MultiplyAdd(e.remainder * e.slope, power, power - 1);
}

// x = m * 2^e with m within a factor sqrt(2) of 1, and log(m) = 2 atanh((m - 1) / (m + 1)).
// Kernels flush subnormals, so one compares equal to zero.
Vec Log(Vec x) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const IntVec bits = IntVec::FromBits(x);
  const IntVec exponent =
      (bits - IntVec::FromBits(std::numbers::sqrt2_v<float> / 2)) >> kFractionBits;
  const Vec m = (bits - (exponent << kFractionBits)).bits();
  const Vec s = (m - 1) / (m + 1);
  const Vec series = s * Polynomial(s * s, {2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2.0F});
  const Vec e = ToFloats(exponent);
  const Vec of_positive =
      Select(x < kInfinity, MultiplyAdd(e, std::numbers::ln2_v<float>, series), x);
  return Select(0 < x, of_positive,
                Select(x == 0, Vec(-kInfinity), Vec(std::numeric_limits<float>::quiet_NaN())));
}

Vec Sigmoid(Vec x) { return 1 / SigmoidDivisor(x); }
Vec Swish(Vec x) { return x / SigmoidDivisor(x); }

Vec Softplus(Vec x) {
  // max(x, 0) + log(1 + u) with u = e^-|x|; the logarithm is 2 atanh(s) with s at most 1/3.
  const Vec u = ExpOfNegative(-Abs(x));
  const Vec s = u / (2 + u);
  const Vec p = Polynomial(s * s, {0.281783253f, 0.279606044f, 0.400249094f, 0.66666317f, 2.0f});
  return MultiplyAdd(s, p, AtLeast(x, 0));
}

Vec Tanh(Vec x) {
  // With e = e^2|x| - 1: e / (e + 2) is exact near 0, and 1 - 2 / (e + 2) rounds well near 1.
  const Vec e = Expm1(2 * AtMost(Abs(x), 10));
  const Mask near_zero = e < 2;
  const Vec quotient = Select(near_zero, e, 2) / (e + 2);
  return CopySign(Select(near_zero, quotient, 1 - quotient), x);
}

Vec Erf(Vec x) {
  const Vec near_zero = x * Polynomial(x * x, {-0.00056314189f, 0.00491755083f, -0.0267113112f,
                                               0.112801798f, -0.37612325f, 1.12837911f});
  return Select(Abs(x) < 1, near_zero, CopySign(1 - ErfcOfPositive(Abs(x)), x));
}

Vec Erfc(Vec x) {
  const Vec tail = ErfcOfPositive(Abs(x));
  return Select(x < 0, 2 - tail, tail);
}

Vec AcrossLanes(Vec x, Vec (*combine)(Vec, Vec)) {
  for (int distinct = Lanes(); distinct > 1; distinct /= 2) {
    const Vec low = ZipLow(x, x);
    x = combine(low, ZipHigh(x, x));
  }
  return x;
}

Vec TotalOfEach(std::vector<Vec> vectors) {
  vectors.resize(Lanes(), 0);
  for (int half = Lanes() / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; ++i) {
      const Vec low = ZipLow(vectors[i], vectors[i + half]);
      vectors[i] = low + ZipHigh(vectors[i], vectors[i + half]);
    }
  }
  return vectors[0];
}

// Each round of zips moves one bit of the index between the axes.
std::vector<Vec> Transposed(std::vector<Vec> vectors) {
  const int half = Lanes() / 2;
  for (int round = 1; round < Lanes(); round *= 2) {
    std::vector<Vec> zipped;
    for (int i = 0; i < half; ++i) {
      zipped.push_back(ZipLow(vectors[i], vectors[i + half]));
      zipped.push_back(ZipHigh(vectors[i], vectors[i + half]));
    }
    vectors = std::move(zipped);
  }
  return vectors;
}

}  // namespace graphwright::jit
