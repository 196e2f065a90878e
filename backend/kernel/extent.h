// Sizes that change from run to run. One plan, and one kernel, serves all of their values.
#pragma once

#include <concepts>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "ir/shape.h"

namespace graphwright::jit {

// The sizes of one run, by symbol. An entry is negative for a symbol that no input has.
using SymbolSizes = std::span<const int64_t>;

// The symbols from 1 up to this follow from a run's inputs. A later one depends on its data.
inline constexpr int kMostSymbols = 15;

// An open size is at least this. Smaller ones are fixed: 0 needs no kernel, and 1 broadcasts.
inline constexpr int64_t kLeastOpenSize = 2;

// A size, a stride or an offset. It is fixed, or it is open and follows from a run's sizes.
class Extent {
 public:
  Extent() = default;
  template <std::integral T>
  Extent(T number) : added_(static_cast<int64_t>(number)) {}  // Implicit: numbers are extents.
  explicit Extent(Dim dim) : Extent(dim, 0) {}

  bool is_open() const { return !added_.is_number() || taken_ != 0; }
  int64_t At(SymbolSizes sizes) const;
  // Fails if that is more elements than a tensor can have.
  absl::Status CheckAt(SymbolSizes sizes) const;
  // Whether that is so for all sizes of the symbols.
  bool IsMultipleOf(int64_t factor) const;
  // What a cost model should assume.
  int64_t typical() const;

  // Code that needs a number may simply use a fixed extent as one. If it gets an open one instead,
  // it goes on with a harmless number, and its result is void: see TakeMisuse.
  operator int64_t() const { return is_open() ? Misused() : added_.number(); }
  // Whether this thread has needed the number of an open extent since the last call.
  static bool TakeMisuse();

  // Equal for all sizes of the symbols.
  friend bool operator==(Extent a, Extent b) {
    return a.added_ == b.added_ && a.taken_ == b.taken_;
  }
  friend Extent operator+(Extent a, Extent b);
  friend Extent operator-(Extent a, Extent b);
  friend Extent operator*(Extent a, Extent b);
  Extent& operator+=(Extent other) { return *this = *this + other; }
  Extent& operator*=(Extent other) { return *this = *this * other; }

 private:
  Extent(Dim added, Dim taken);
  static int64_t Misused();
  // The two parts, of which neither is negative.
  std::pair<Dim, Dim> Parts() const;

  // The terms of a Dim have one sign, so an offset such as (n - 1) * 8 needs two.
  Dim added_ = 0;
  Dim taken_ = 0;
};

// These are better matches than the conversion to a number, and so keep an extent open.
bool operator==(Extent a, std::integral auto b) { return a == Extent(b); }
Extent operator+(Extent a, std::integral auto b) { return a + Extent(b); }
Extent operator+(std::integral auto a, Extent b) { return Extent(a) + b; }
Extent operator-(Extent a, std::integral auto b) { return a - Extent(b); }
Extent operator-(std::integral auto a, Extent b) { return Extent(a) - b; }
Extent operator*(Extent a, std::integral auto b) { return a * Extent(b); }
Extent operator*(std::integral auto a, Extent b) { return Extent(a) * b; }

std::vector<Extent> ExtentsOf(const Shape& shape);

// A dim for these sizes of the symbols. Unknown if it has a symbol that they lack.
Dim Resolved(Dim dim, SymbolSizes sizes);
Shape Resolved(const Shape& shape, SymbolSizes sizes);

// How many tasks or cycles a kernel has: `groups` times `items` over `per_count`, rounded up.
struct Count {
  Count() = default;
  template <std::integral T>
  Count(T number) : items(number) {}  // Implicit, as is the next one.
  Count(Extent items) : items(items) {}
  Count(Extent items, int64_t per_count, Extent groups = 1)
      : items(items), per_count(per_count), groups(groups) {}

  int64_t At(SymbolSizes sizes) const {
    return groups.At(sizes) * ((items.At(sizes) + per_count - 1) / per_count);
  }
  int64_t fixed() const { return int64_t{groups} * ((int64_t{items} + per_count - 1) / per_count); }

  Extent items;
  int64_t per_count = 1;
  Extent groups = 1;
};

}  // namespace graphwright::jit
