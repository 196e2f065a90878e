// The runs that one plan serves. Their inputs agree in dtype, rank and fixed sizes, and in which
// open sizes are equal.
#pragma once

#include <array>
#include <functional>
#include <set>
#include <vector>

#include "backend/kernel/extent.h"
#include "backend/plan/route.h"

namespace graphwright::jit {

class SizeClass {
 public:
  // Once all symbols are taken, any further sizes are fixed.
  using Sizes = std::array<int64_t, kMostSymbols + 1>;  // By symbol.

  struct Input {
    Value value;
    Type type;        // With contents if they are sizes.
    Tensor constant;  // Set if the plan has the elements built in.
  };

  SizeClass() { sample_.fill(-1); }

  // Describes one more input of a sample run. A size stays open if the model leaves it open, unless
  // it is among `fixed`. Equal sizes get one symbol.
  const Input& Add(Value value, const LiveValue& live, const std::set<int64_t>& fixed);

  // A size that follows from the symbols so far, but is no polynomial in them.
  using Rule = std::function<int64_t(SymbolSizes)>;
  // Gives that size a dim, as Add does. Pin makes it the same number for the whole class.
  Dim Derive(Rule rule, const std::set<int64_t>& fixed);
  int64_t Pin(Rule rule);

  const std::vector<Input>& inputs() const { return inputs_; }
  const Sizes& sample() const { return sample_; }
  bool is_open() const { return num_symbols_ > 0; }

  // Whether a run with these values is in the class. If so, `sizes` gets its sizes.
  bool Admits(const LiveValues& values, Sizes& sizes) const;

 private:
  Dim DimFor(int64_t size, const std::set<int64_t>& fixed);

  std::vector<Input> inputs_;
  std::vector<std::pair<Rule, Dim>> derived_;
  Sizes sample_;
  int num_symbols_ = 0;
};

// Whether each size follows from those of a class's inputs.
bool FollowsFromInputs(const Dims& dims);
inline bool FollowsFromInputs(const Shape& shape) {
  return shape.has_rank() && FollowsFromInputs(shape.dims());
}

}  // namespace graphwright::jit
