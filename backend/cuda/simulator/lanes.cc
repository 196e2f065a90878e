#include "backend/cuda/simulator/lanes.h"

#include <algorithm>

#include "Eigen/Core"

namespace graphwright::jit::cuda {
namespace {

float FromHalf(uint32_t bits) { return std::bit_cast<Eigen::half>(static_cast<uint16_t>(bits)); }

// Tensor cores drop the low bits of a sum, where other instructions round.
float TowardZero(double number) {
  constexpr uint64_t kBitsThatFloatLacks = (uint64_t{1} << 29) - 1;
  return static_cast<float>(
      std::bit_cast<double>(std::bit_cast<uint64_t>(number) & ~kBitsThatFloatLacks));
}

// `kPerWord` numbers lie in each word of a factor. A word of TF32 has 13 bits that count for
// nothing.
template <int kPerWord>
void Multiply(std::span<const Lanes* const, 4> a, std::span<const Lanes* const, 2> b,
              std::span<const Lanes* const, 4> sums, Lanes* results) {
  constexpr int kRows = 16, kColumns = 8, kTerms = 8 * kPerWord;
  const auto number = [](uint32_t word, int place) {
    return kPerWord == 1 ? AsFloat(word & 0xffffe000) : FromHalf(word >> 16 * place);
  };
  double left[kRows][kTerms], right[kTerms][kColumns];
  for (int lane = 0; lane < kWarpLanes; ++lane) {
    const int g = lane / 4, t = lane % 4;
    for (int later : {0, 1}) {
      for (int place = 0; place < kPerWord; ++place) {
        const int term = (t + 4 * later) * kPerWord + place;
        left[g][term] = number((*a[2 * later])[lane], place);
        left[g + 8][term] = number((*a[2 * later + 1])[lane], place);
        right[term][g] = number((*b[later])[lane], place);
      }
    }
  }
  for (int row = 0; row < kRows; ++row) {
    double products[kColumns] = {};
    for (int term = 0; term < kTerms; ++term) {
      for (int column = 0; column < kColumns; ++column) {
        products[column] += left[row][term] * right[term][column];
      }
    }
    for (int column = 0; column < kColumns; ++column) {
      const int word = row / 8 * 2 + column % 2, lane = row % 8 * 4 + column / 2;
      results[word][lane] = BitsOf(TowardZero(products[column] + AsFloat((*sums[word])[lane])));
    }
  }
}

}  // namespace

uint32_t Widened(uint64_t stored, Element element, Narrowing narrowing) {
  const auto whole = static_cast<int64_t>(stored);
  // clang-format off
  switch (element) {
    case Element::kF16: return BitsOf(FromHalf(stored));
    case Element::kBF16: return stored << 16;
    case Element::kI16: return static_cast<int16_t>(stored);
    case Element::kI8: return static_cast<int8_t>(stored);
    case Element::kU8: return static_cast<uint8_t>(stored);
    case Element::kI64:
      if (narrowing == Narrowing::kNearestFloat) return BitsOf(static_cast<float>(whole));
      if (narrowing == Narrowing::kSaturated) return std::clamp<int64_t>(whole, INT32_MIN, INT32_MAX);
      [[fallthrough]];
    default: return stored;
  }
  // clang-format on
}

uint64_t Narrowed(uint32_t lane, Element element) {
  if (element == Element::kF16) return std::bit_cast<uint16_t>(Eigen::half(AsFloat(lane)));
  if (element == Element::kBF16) return std::bit_cast<uint16_t>(Eigen::bfloat16(AsFloat(lane)));
  return static_cast<int64_t>(static_cast<int32_t>(lane));
}

void MultiplyMatrices(MatrixFactors factors, std::span<const Lanes* const, 4> a,
                      std::span<const Lanes* const, 2> b, std::span<const Lanes* const, 4> sums,
                      Lanes* results) {
  (factors == MatrixFactors::kTf32 ? Multiply<1> : Multiply<2>)(a, b, sums, results);
}

}  // namespace graphwright::jit::cuda
