// What the generators of a GPU's kernels share: arrays that lanes read, and the epilogue.
#pragma once

#include <functional>
#include <vector>

#include "backend/kernel/formula.h"
#include "backend/kernel/warp.h"

namespace graphwright::jit::cuda {

struct Kernel {
  Code code;
  Count tasks;  // Warps.
};

// The most elements that a lane loads or stores at once.
inline constexpr int kLongestRun = 4;

// The longest run, of 4, 2 or 1 elements, that `extent` is a multiple of.
int RunLengthIn(Extent extent);

// How many warps keep a GPU busy.
inline int64_t EnoughWarps(int multiprocessors) { return int64_t{8} * multiprocessors; }

// Records a kernel whose warps do not work together.
Code RecordWarps(const std::function<void(Int task)>& body);
// A kernel with a lane for each run of `run` columns of a matrix. The rows of the last warp's lanes
// may lie beyond the matrix.
Kernel ForEachRun(const Layout& matrix, int run,
                  const std::function<void(Index row, Index column)>& body);

// An argument of a kernel.
struct Array {
  int argument = 0;
  Layout layout;
  int alignment = 1;  // The longest run that may begin at the first element.

  // Each lane touches `count` elements of `along`, which is one of the layout's axes, in as few
  // instructions as their alignment allows. They begin at a multiple of `count` along that axis.
  Vecs Read(Index offset, Axis along, int count, Mask mask,
            Narrowing narrowing = Narrowing::kLowWord) const;
  void Write(Index offset, Axis along, const Vecs& values, Mask mask) const;

  Vec At(Index offset, Mask mask, Narrowing narrowing = Narrowing::kLowWord) const {
    return LoadEach(Argument(argument), offset, 1, mask, narrowing)[0];
  }

 private:
  int RunLength(Axis along, int count) const;
};

// Applies a group's formula to a kernel's values, and stores the results.
class Epilogue {
 public:
  // Some neighbouring values of one row for each lane. `column` is a multiple of their number.
  struct Run {
    Index row;
    Index column;
    Vecs values;
  };
  // The rows or the columns that runs count within. What lies beyond them is not stored.
  struct Range {
    Index first;
    Extent size;
  };

  // `arrays` are the result, and then the operands of the formula.
  Epilogue(Formula formula, std::vector<Array> arrays)
      : formula_(std::move(formula)), arrays_(std::move(arrays)) {}

  const Array& result() const { return arrays_[0]; }
  const Layout& layout() const { return result().layout; }
  Range all_rows() const { return {0, layout().rows().size()}; }
  Range all_columns() const { return {0, layout().columns().size}; }

  // The same on as few axes as possible.
  Epilogue Merged() const;

  // All loads come before the first store, since the GPU could not move them past one.
  void Write(const std::vector<Run>& runs, Range rows, Range columns, Mask mask = kAllLanes) const;
  void Write(const Run& run, Mask mask = kAllLanes) const {
    Write({run}, all_rows(), all_columns(), mask);
  }

 private:
  Formula formula_;
  std::vector<Array> arrays_;
};

}  // namespace graphwright::jit::cuda
