#include "backend/kernel/extent.h"

#include <algorithm>
#include <utility>

#include "ir/tensor.h"

namespace graphwright::jit {
namespace {

// About the tokens of a sentence.
constexpr int64_t kTypicalSize = 32;

thread_local bool was_misused = false;

}  // namespace

Extent::Extent(Dim added, Dim taken) : added_(added), taken_(taken) {
  if (added.is_unknown() || taken.is_unknown()) {
    *this = Misused();
  } else if (const Dim difference = taken == 0 ? added : added - taken; !difference.is_unknown()) {
    added_ = difference;
    taken_ = 0;
  }
}

std::pair<Dim, Dim> Extent::Parts() const {
  return added_.number() < 0 ? std::pair(taken_, added_ * -1) : std::pair(added_, taken_);
}

Extent operator+(Extent a, Extent b) {
  if (!a.is_open() && !b.is_open()) return Extent(a.added_ + b.added_);
  const auto [a_added, a_taken] = a.Parts();
  const auto [b_added, b_taken] = b.Parts();
  return {a_added + b_added, a_taken + b_taken};
}

Extent operator-(Extent a, Extent b) { return a + Extent(b.taken_, b.added_); }

Extent operator*(Extent a, Extent b) {
  if (!a.is_open() && !b.is_open()) return Extent(a.added_ * b.added_);
  const auto [a_added, a_taken] = a.Parts();
  const auto [b_added, b_taken] = b.Parts();
  return {a_added * b_added + a_taken * b_taken, a_added * b_taken + a_taken * b_added};
}

bool Extent::IsMultipleOf(int64_t factor) const {
  if (!is_open()) return added_.number() % factor == 0;
  const auto divides = [&](const Dim::Term& term) { return term.factor % factor == 0; };
  return std::ranges::all_of(added_.terms(), divides) &&
         std::ranges::all_of(taken_.terms(), divides);
}

int64_t Extent::At(SymbolSizes sizes) const {
  if (!is_open()) return added_.number();
  return Resolved(added_, sizes).number() - Resolved(taken_, sizes).number();
}

absl::Status Extent::CheckAt(SymbolSizes sizes) const {
  const Dim count = Resolved(added_, sizes);  // Unknown if it overflows.
  return CountElements(Ints{count.is_number() ? count.number() : INT64_MAX}).status();
}

int64_t Extent::typical() const {
  const auto typical_size = [](int32_t) { return Dim(kTypicalSize); };
  return added_.Substituted(typical_size).number() - taken_.Substituted(typical_size).number();
}

int64_t Extent::Misused() {
  was_misused = true;
  return kLeastOpenSize;
}

bool Extent::TakeMisuse() { return std::exchange(was_misused, false); }

std::vector<Extent> ExtentsOf(const Shape& shape) {
  std::vector<Extent> extents;
  extents.reserve(shape.dims().size());
  for (Dim dim : shape.dims()) extents.emplace_back(dim);
  return extents;
}

Dim Resolved(Dim dim, SymbolSizes sizes) {
  return dim.Substituted([&](int32_t symbol) {
    return symbol < std::ssize(sizes) && sizes[symbol] >= 0 ? Dim(sizes[symbol]) : Dim();
  });
}

Shape Resolved(const Shape& shape, SymbolSizes sizes) {
  if (!shape.has_rank()) return shape;
  Dims dims = shape.dims();
  for (Dim& dim : dims) dim = Resolved(dim, sizes);
  return Shape(std::move(dims));
}

}  // namespace graphwright::jit
