// What some kernels are asked to compute, in terms that hold for every device.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backend/kernel/layout.h"
#include "backend/kernel/reducer.h"

namespace graphwright::jit {

// The input's axes, in two sets. `kept` has the result's elements, in order.
struct Reduction {
  Layout kept;
  Layout reduced;
  Reducer reducer;
};

// The axes of a gather's table: those before the one that is indexed, that one, and those after it.
struct GatherTable {
  Layout outer;
  Axis indexed;
  Layout inner;
};

// An attention kernel never stores all scores. It takes the keys block by block, and keeps for each
// query the highest score so far, the sum of the weights, and the weighted sum of the values, which
// it rescales whenever the highest score rises (Milakov and Gimelshein, "Online normalizer
// calculation for softmax", 2018).
struct Attention {
  // An array of matrices, one for each of the result's. Its last two axes are rows and columns.
  using Matrices = Layout;

  // A scale, a mask or a bias: a number, or an input of the kernel with the shape of all scores.
  struct Term {
    float number = 0;
    std::optional<int> input;
    Matrices layout;
  };
  struct Step {
    Vec (*apply)(Vec scores, std::span<const Vec> terms);
    std::vector<Term> terms;
  };

  Matrices query;
  Matrices key;
  Matrices value;
  std::vector<Step> before_softmax;
  std::vector<Step> after_softmax;  // These must be linear, since they precede the division.
};

// The rows and the batch axes of an array of matrices.
inline Axis RowsOf(const Layout& matrices) { return matrices.axes.end()[-2]; }
inline Layout BatchOf(const Layout& matrices) { return matrices.Axes(0, matrices.rank() - 2); }

}  // namespace graphwright::jit
