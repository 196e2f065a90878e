// Combining many values into one.
#pragma once

#include <functional>
#include <vector>

#include "backend/kernel/code.h"

namespace graphwright::jit {

// An associative way to combine values.
struct Reducer {
  Vec (*combine)(Vec, Vec);
  float identity;
  bool averages = false;  // The total is divided by the number of values.

  static Reducer Sum();
  static Reducer Mean();
  static Reducer Max();
  // As in TensorFlow, a pool's maximum is never below the lowest finite value.
  static Reducer FiniteMax();
  static Reducer Min();
  static Reducer IntSum();
  static Reducer IntMax();
};

std::vector<Var> Accumulators(size_t count, Vec initial);

// Combines the terms from 0 to `count`. Long sums are blocked, so that they stay accurate.
Vec Reduce(const Reducer& reducer, Int count, const std::function<Vec(Int)>& term);
// The same for `width` sequences side by side.
Vecs Reduce(const Reducer& reducer, size_t width, Int count, const std::function<Vecs(Int)>& terms);

}  // namespace graphwright::jit
