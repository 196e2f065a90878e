#include "backend/cuda/kernels/kernel.h"

#include <algorithm>

namespace graphwright::jit::cuda {
namespace {

// The place of a run in an array, and which lanes have one.
struct Place {
  Index row;
  Index column;
  Mask has_row;
  Mask has_column;

  Index OffsetIn(const Layout& layout) const {
    return layout.rows().OffsetOf(row) + column * layout.columns().stride;
  }

  // A bias needs no mask for the rows, and so is loaded once for all of them.
  Mask MaskFor(const Layout& layout) const {
    return layout.is_same_in_each_row() ? has_column : has_row & has_column;
  }
};

}  // namespace

int RunLengthIn(Extent extent) {
  int run = kLongestRun;
  while (!extent.IsMultipleOf(run)) run /= 2;
  return run;
}

Code RecordWarps(const std::function<void(Int task)>& body) {
  constexpr int kWarpsPerBlock = 4;
  return RecordBlocks(kWarpsPerBlock, body);
}

Kernel ForEachRun(const Layout& matrix, int run,
                  const std::function<void(Index row, Index column)>& body) {
  const auto compute = [&](Int task) {
    const Index element = (Index(task) * kWarpLanes + Lane()) * run;
    const Index columns = matrix.columns().size;
    body(element / columns, element % columns);
  };
  return {RecordWarps(compute), {matrix.size(), int64_t{kWarpLanes} * run}};
}

int Array::RunLength(Axis along, int count) const {
  if (along.stride != 1) return 1;
  int run = std::min(alignment, count);
  for (const Axis& axis : layout.axes) {
    if (axis.size != 1 && axis.stride != 1) run = std::min(run, RunLengthIn(axis.stride));
  }
  return run;
}

Vecs Array::Read(Index offset, Axis along, int count, Mask mask, Narrowing narrowing) const {
  Vecs values;
  for (int i = 0, run = RunLength(along, count); i < count; i += run) {
    const Vecs part =
        LoadEach(Argument(argument), offset + Index(i) * along.stride, run, mask, narrowing);
    values.insert(values.end(), part.begin(), part.end());
  }
  return values;
}

void Array::Write(Index offset, Axis along, const Vecs& values, Mask mask) const {
  const int count = static_cast<int>(values.size());
  for (int i = 0, run = RunLength(along, count); i < count; i += run) {
    StoreEach(Argument(argument), offset + Index(i) * along.stride,
              std::span(values).subspan(i, run), mask);
  }
}

Epilogue Epilogue::Merged() const {
  std::vector<Layout> layouts;
  for (const Array& array : arrays_) layouts.push_back(array.layout);
  MergeTogether(layouts);
  Epilogue merged = *this;
  for (size_t i = 0; i < layouts.size(); ++i) merged.arrays_[i].layout = layouts[i];
  return merged;
}

void Epilogue::Write(const std::vector<Run>& runs, Range rows, Range columns, Mask mask) const {
  std::vector<std::pair<Place, Vecs>> results;
  for (const auto& [row, column, values] : runs) {
    // A run that may straddle the last column is cut, so that each piece has one mask.
    const int count = std::min(static_cast<int>(values.size()), RunLengthIn(columns.size));
    for (int first = 0; first < std::ssize(values); first += count) {
      const Place place = {rows.first + row, columns.first + column + first,
                           InRange(row, rows.size) & mask, InRange(column + first, columns.size)};
      Vecs& computed = results.emplace_back(place, Vecs()).second;
      for (int i = 0; i < count; ++i) {
        computed.push_back(formula_.Evaluate(values[first + i], [&](Formula::Operand operand) {
          const Array& array = arrays_[1 + operand.index];
          return array.Read(place.OffsetIn(array.layout), array.layout.columns(), count,
                            place.MaskFor(array.layout), operand.narrowing)[i];
        }));
      }
    }
  }
  for (const auto& [place, values] : results) {
    arrays_[0].Write(place.OffsetIn(layout()), layout().columns(), values,
                     place.has_row & place.has_column);
  }
}

}  // namespace graphwright::jit::cuda
