#include "backend/cpu/kernels/reduction.h"

#include <limits>
#include <numeric>

#include "backend/kernel/vector_math.h"

namespace graphwright::jit {
namespace {

using ElementFunction = std::function<Vec(Vec element, Int column, Int lanes)>;

Vec Unchanged(Vec element, Int, Int) { return element; }

// One row of an array.
struct Row {
  Ptr first;
  Axis columns;

  Vec At(Int column, Int lanes) const {
    return Load(first + column * columns.stride, lanes, columns.stride);
  }

  // Reduces `function` of the elements, and leaves the total in every lane.
  Vec Total(const Reducer& reducer, const ElementFunction& function = Unchanged) const {
    const auto term = [&](Int column, Int lanes) {
      return function(At(column, lanes), column, lanes);
    };
    const Int size = columns.size, rest = size % Lanes();
    Vec total = Reduce(reducer, size / Lanes(),
                       [&](Int vector) { return term(vector * Lanes(), Lanes()); });
    if (!rest.is_number() || rest.constant > 0) {
      const Vec last = term(size - rest, rest);
      total = reducer.combine(total, Select(FirstLanes(rest), last, reducer.identity));
    }
    return AcrossLanes(total, reducer.combine);
  }
};

Vec Finish(const Reduction& reduction, Vec total) {
  return reduction.reducer.averages ? total / ToVec(reduction.reduced.size()) : total;
}

// Each lane reduces a column of its own.
Kernel ReduceDownColumns(VectorUnit unit, const Reduction& reduction, const Output& output) {
  constexpr int kVectors = 4;
  const Extent columns = output.layout.columns().size;
  const auto reduce_block = [&](Int task) {
    const Int blocks = Ceiling(columns, kVectors * Lanes()), row = task / blocks;
    const Int count = reduction.reduced.size();
    InVectors(task % blocks, columns, kVectors, [&](Int column, const std::vector<Int>& lengths) {
      const Ptr first = output.KernelInput(0) + reduction.kept.OffsetOf(row * columns) + column;
      const Vecs totals = Reduce(reduction.reducer, lengths.size(), count, [&](Int i) {
        Vecs vectors;
        for (int v = 0; v < std::ssize(lengths); ++v) {
          vectors.push_back(Load(first + reduction.reduced.OffsetOf(i) + v * Lanes(), lengths[v]));
        }
        return vectors;
      });
      for (int v = 0; v < std::ssize(lengths); ++v) {
        output.Write(row, column + v * Lanes(), lengths[v], Finish(reduction, totals[v]));
      }
    });
  };
  return {Record(unit, reduce_block),
          {columns, kVectors * unit.lanes, output.layout.rows().size()}};
}

// All lanes work on one result.
Kernel ReduceAlongRows(VectorUnit unit, const Reduction& reduction, const Output& output) {
  const Layout reduced = reduction.reduced.Merged();
  const Extent columns = output.layout.columns().size;
  const auto reduce_element = [&](Int element) {
    const Ptr first = output.KernelInput(0) + reduction.kept.OffsetOf(element);
    const Vec total = Reduce(reduction.reducer, reduced.rows().size(), [&](Int row) {
      return Row{first + reduced.rows().OffsetOf(row), reduced.columns()}.Total(reduction.reducer);
    });
    output.Write(element / columns, element % columns, 1, Finish(reduction, total));
  };
  return {Record(unit, reduce_element), output.layout.size()};
}

// Applies to each row the function that `prepare` derives from it.
Kernel NormalizeRows(VectorUnit unit, const Layout& input, const Output& output,
                     const std::function<ElementFunction(const Row&)>& prepare) {
  const auto normalize_row = [&](Int index) {
    const Row row{output.KernelInput(0) + input.rows().OffsetOf(index), input.columns()};
    const ElementFunction normalize = prepare(row);
    ForVectors(row.columns.size, [&](Int column, Int lanes) {
      output.Write(index, column, lanes, normalize(row.At(column, lanes), column, lanes));
    });
  };
  return {Record(unit, normalize_row), input.rows().size(), {input.size() * 8, unit.lanes}};
}

// For rows too short to fill a vector: each row gets a lane, and `body` gets a vector per column.
Kernel ForShortRows(VectorUnit unit, const Layout& input, const Output& output,
                    const std::function<void(Int row, int lanes, const Vecs& columns)>& body) {
  const Axis rows = input.rows().Merged().columns(), columns = input.columns();
  const auto run_block = [&](Int block) {
    InBlock(block, rows.size, Lanes(), [&](Int row, int lanes) {
      Vecs vectors;
      for (int column = 0; column < columns.size; ++column) {
        vectors.push_back(Load(output.KernelInput(0) + row * rows.stride + column * columns.stride,
                               lanes, rows.stride));
      }
      body(row, lanes, vectors);
    });
  };
  return {Record(unit, run_block), CeilDiv(rows.size, unit.lanes), 3 * input.size()};
}

bool HasManyShortRows(VectorUnit unit, const Layout& input, int64_t longest) {
  const Layout rows = input.rows().Merged();
  return !input.is_open() && rows.rank() == 1 && rows.size() >= 4 * unit.lanes &&
         input.columns().size <= longest;
}

}  // namespace

Kernel GenerateReduction(VectorUnit unit, const Reduction& reduction, const Output& output) {
  const Extent columns = output.layout.columns().size;
  const Axis innermost = reduction.kept.Merged().columns();
  const bool columns_are_contiguous = columns != 1 && innermost.stride == 1;
  Kernel kernel = columns_are_contiguous ? ReduceDownColumns(unit, reduction, output)
                                         : ReduceAlongRows(unit, reduction, output);
  kernel.cycles = {reduction.kept.size() * reduction.reduced.size() * 2, unit.lanes};
  return kernel;
}

Kernel GenerateArgExtremum(VectorUnit unit, const Layout& input, bool largest,
                           const Output& output) {
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  if (HasManyShortRows(unit, input, 2 * unit.lanes) && output.formula.operands.empty() &&
      output.layout.Merged().rank() == 1) {
    const Output flat{output.layout.Merged(), output.formula};
    return ForShortRows(unit, input, flat, [&](Int row, int lanes, const Vecs& columns) {
      Vec best = kLowest;
      IntVec first = 0;
      for (int column = 0; column < std::ssize(columns); ++column) {
        const Vec score = largest ? columns[column] : -columns[column];
        first = Select(best < score, IntVec(column), first);
        best = AtLeast(best, score);
      }
      flat.Write(0, row, lanes, first.bits());
    });
  }
  const Extent columns = output.layout.columns().size;
  const auto find_in_row = [&](Int index) {
    const Row row{output.KernelInput(0) + input.rows().OffsetOf(index), input.columns()};
    const auto score = [&](Vec x, Int, Int) {
      return AtLeast(kLowest, largest ? x : -x);
    };  // No NaN.
    const Vec best = row.Total({AtLeast, kLowest}, score);
    const auto none = static_cast<float>(row.columns.size);
    const Vec first = row.Total({AtMost, none}, [&](Vec x, Int column, Int lanes) {
      const Mask is_best = score(x, column, lanes) == best;
      return Select(is_best, ToVec(column) + ToFloats(LaneNumbers()), none);
    });
    output.Write(index / columns, index % columns, 1, Truncate(first).bits());
  };
  const Extent rows = input.rows().size();
  return {Record(unit, find_in_row), rows, {20 * unit.lanes * rows + input.size() * 4, unit.lanes}};
}

Kernel GenerateSoftmax(VectorUnit unit, const Layout& input, const Output& output) {
  if (const std::optional<Output> transposed = output.Transposed();
      transposed && HasManyShortRows(unit, input, unit.lanes / 2)) {
    return ForShortRows(unit, input, output, [&](Int row, int lanes, Vecs columns) {
      const Vec highest = std::accumulate(columns.begin() + 1, columns.end(), columns[0], Maximum);
      for (Vec& x : columns) x = ExpOfNegative(x - highest);
      const Vec scale = 1 / std::accumulate(columns.begin() + 1, columns.end(), columns[0]);
      for (int column = 0; Vec x : columns) transposed->Write(column++, row, lanes, x * scale);
    });
  }
  Kernel kernel = NormalizeRows(unit, input, output, [](const Row& row) {
    const Vec highest = row.Total(Reducer::Max());
    const Vec total = row.Total(Reducer::Sum(), [&](Vec x, Int column, Int) {
      const Vec power = ExpOfNegative(x - highest);
      Store(Scratch() + column, power, Lanes());
      return power;
    });
    return [scale = 1 / total](Vec, Int column, Int) {
      return Load(Scratch() + column, Lanes()) * scale;
    };
  });
  kernel.scratch_floats = input.columns().size + unit.lanes;
  return kernel;
}

Kernel GenerateLayerNorm(VectorUnit unit, const Layout& input, float epsilon,
                         const Output& output) {
  return NormalizeRows(unit, input, output, [&](const Row& row) {
    const Vec count = ToVec(row.columns.size);
    const Vec mean = row.Total(Reducer::Sum()) / count;
    const auto squared_deviation = [&](Vec x, Int, Int) { return (x - mean) * (x - mean); };
    const Vec gain = 1 / Sqrt(row.Total(Reducer::Sum(), squared_deviation) / count + epsilon);
    return [&output, mean, gain](Vec x, Int column, Int lanes) {
      const Vec scale = Load(output.KernelInput(1) + column, lanes);
      return MultiplyAdd((x - mean) * gain, scale, Load(output.KernelInput(2) + column, lanes));
    };
  });
}

Kernel GenerateRmsNorm(VectorUnit unit, const Layout& input, float epsilon, const Output& output) {
  return NormalizeRows(unit, input, output, [&](const Row& row) {
    const Vec power = row.Total(Reducer::Sum(), [](Vec x, Int, Int) { return x * x; });
    const Vec gain = 1 / Sqrt(power / ToVec(row.columns.size) + epsilon);
    return [&output, gain](Vec x, Int column, Int lanes) {
      return x * gain * Load(output.KernelInput(1) + column, lanes);
    };
  });
}

}  // namespace graphwright::jit
