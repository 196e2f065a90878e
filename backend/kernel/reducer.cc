#include "backend/kernel/reducer.h"

#include <bit>
#include <limits>

#include "backend/kernel/vector_math.h"

namespace graphwright::jit {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

template <IntVec (*kFunction)(IntVec, IntVec)>
Vec OnIntegers(Vec a, Vec b) {
  const IntVec first = IntVec::FromBits(a);
  return kFunction(first, IntVec::FromBits(b)).bits();
}

// Sums are blocked into chains of this length, since a longer one loses the low bits of its terms.
constexpr int64_t kLongestChain = 128;

// Reduces over [begin, end), which is at most `count` long.
Vecs ReduceRange(const Reducer& reducer, size_t width, Int begin, Int end, int64_t count,
                 const std::function<Vecs(Int)>& terms) {
  int64_t step = 1;
  while (step * kLongestChain < count) step *= kLongestChain;
  std::vector<Var> totals = Accumulators(width, reducer.identity);
  For(begin, end, step, [&](Int i) {
    const Vecs parts =
        step == 1 ? terms(i) : ReduceRange(reducer, width, i, Min(i + step, end), step, terms);
    for (size_t k = 0; k < width; ++k) totals[k].Set(reducer.combine(totals[k], parts[k]));
  });
  return {totals.begin(), totals.end()};
}

}  // namespace

Reducer Reducer::Sum() { return {operator+, 0}; }
Reducer Reducer::Mean() { return {operator+, 0, /*averages=*/true}; }
Reducer Reducer::Max() { return {Maximum, -kInfinity}; }
Reducer Reducer::FiniteMax() { return {Maximum, std::numeric_limits<float>::lowest()}; }
Reducer Reducer::Min() { return {Minimum, kInfinity}; }
Reducer Reducer::IntSum() { return {OnIntegers<(operator+)>, 0}; }
Reducer Reducer::IntMax() {
  return {OnIntegers<Larger>, std::bit_cast<float>(std::numeric_limits<int32_t>::min())};
}

std::vector<Var> Accumulators(size_t count, Vec initial) {
  std::vector<Var> accumulators;
  for (size_t i = 0; i < count; ++i) accumulators.emplace_back(initial);
  return accumulators;
}

Vec Reduce(const Reducer& reducer, Int count, const std::function<Vec(Int)>& term) {
  return Reduce(reducer, 1, count, [&](Int i) { return Vecs{term(i)}; })[0];
}

Vecs Reduce(const Reducer& reducer, size_t width, Int count,
            const std::function<Vecs(Int)>& terms) {
  constexpr int64_t kBoundOfOpenCount = kLongestChain << 14;
  return ReduceRange(reducer, width, 0, count,
                     count.is_number() ? count.constant : kBoundOfOpenCount, terms);
}

}  // namespace graphwright::jit
