#include "backend/cpu/kernels/map.h"

#include <algorithm>
#include <array>

#include "backend/kernel/vector_math.h"

namespace graphwright::jit {
namespace {

constexpr int kColumnsPerTask = 1024;

// A copy whose source is contiguous along `axis` and whose result is along the last one.
Kernel GenerateTranspose(VectorUnit unit, Layout to, Layout from, int axis) {
  const Count cycles(to.size(), 2);
  const Axis height = to.axes[axis];
  const Axis width = from.columns();
  for (Layout* others : {&to, &from}) others->axes[axis].size = others->axes.back().size = 1;

  const auto copy_square = [&](const Ptr source, const Ptr result, Int rows, Int columns) {
    std::vector<Vec> square(Lanes(), 0);
    for (int i = 0; i < (columns.is_number() ? columns.constant : Lanes()); ++i) {
      const Int column = columns.is_number() ? i : Min(i, columns - 1);
      square[i] = Load(source + column * width.stride, rows);
    }
    square = Transposed(square);
    for (int i = 0; i < (rows.is_number() ? rows.constant : Lanes()); ++i) {
      const auto store = [&] { Store(result + Int(i) * height.stride, square[i], columns); };
      rows.is_number() ? store() : If(Int(i) < rows, store);
    }
  };
  // A task is a row of squares, or one square if their number in a row is fixed.
  const int64_t across = width.size.is_open() ? 1 : CeilDiv(width.size, unit.lanes);
  const auto copy_squares = [&](Int task) {
    const Int down = Ceiling(height.size, Lanes()), plane = task / across / down;
    InVectors(task / across % down, height.size, 1, [&](Int y, const std::vector<Int>& rows) {
      const auto copy = [&](Int x, Int columns) {
        copy_square(Argument(1) + from.OffsetOf(plane) + y + x * width.stride,
                    Argument(0) + to.OffsetOf(plane) + x + y * height.stride, rows[0], columns);
      };
      if (width.size.is_open()) {
        For(0, width.size, Lanes(), [&](Int x) { copy(x, Int(width.size) - x); });
      } else {
        InBlock(task % across, width.size, Lanes(), copy);
      }
    });
  };
  return {Record(unit, copy_squares), {height.size, unit.lanes, to.size() * across}, cycles};
}

}  // namespace

Kernel GenerateMap(VectorUnit unit, Output output) {
  std::vector<Layout>& layouts = output.formula.operands;
  layouts.push_back(output.layout);
  MergeTogether(layouts);
  output.layout = layouts.back();
  layouts.pop_back();

  const Extent columns = output.layout.columns().size, rows = output.layout.rows().size();
  const auto map_stretch = [&](Int task) {
    const Int tasks_per_row = Ceiling(columns, kColumnsPerTask), stretch = task % tasks_per_row;
    const auto map = [&](Int start, Int length) {
      ForVectors(length, [&](Int column, Int lanes) {
        output.Write(task / tasks_per_row, start + column, lanes, 0);
      });
    };
    if (!columns.is_open()) return InBlock(stretch, columns, kColumnsPerTask, map);
    map(stretch * kColumnsPerTask, Min(Int(columns) - stretch * kColumnsPerTask, kColumnsPerTask));
  };
  Kernel kernel = {Record(unit, map_stretch),
                   {columns, kColumnsPerTask, rows},
                   {columns, unit.lanes, rows * (3 + output.formula.instructions() / 2)}};
  if (!output.layout.is_open() && output.layout.rank() == 2 &&
      output.layout.has_contiguous_rows()) {
    kernel.row_tiles = {output.layout.axes[0], 1, CeilDiv(columns, kColumnsPerTask)};
  }
  return kernel;
}

Kernel GenerateCopy(VectorUnit unit, const Layout& to, const Layout& from) {
  std::array merged = {to, from};
  MergeTogether(merged);
  const auto& [result, source] = merged;
  const auto contiguous = std::ranges::find(source.axes, Extent(1), &Axis::stride);
  if (result.has_contiguous_rows() && source.columns().stride.typical() > 1 &&
      contiguous != source.axes.end()) {
    return GenerateTranspose(unit, result, source, contiguous - source.axes.begin());
  }
  return GenerateMap(unit, {to, {.terms = {Formula::Operand{0}}, .operands = {from}}});
}

}  // namespace graphwright::jit
