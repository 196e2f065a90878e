#include "backend/cpu/kernels/gemm.h"

#include <algorithm>

#include "backend/kernel/vector_math.h"

namespace graphwright::jit {
namespace {

// A longer epilogue is emitted once, in a loop over the tile's rows, and not once per register.
constexpr int kLongestUnrolledFormula = 8;

constexpr int64_t kFloatsPerCacheLine = 16;
constexpr int64_t kFloatsThatStayCached = 64 << 10;
constexpr int64_t kTermsThatHideAFetch = 64;
constexpr int64_t kWeightsAhead = 96 << 10;
constexpr int64_t kTilesThatAmortizeWeights = 64;

class GemmGenerator {
 public:
  GemmGenerator(const Gemm& gemm, const Tiling& tiling, const Output& output)
      : gemm_(gemm),
        tiling_(tiling),
        output_(output),
        rows_(gemm.rows.size()),
        tiles_(CeilDiv(rows_, tiling.rows)),
        blocks_(CeilDiv(tiles_, tiling.tiles_per_block)),
        panels_(CeilDiv(gemm.columns, tiling.panel_width)) {}

  // A task is a tile. From the outermost: products, blocks, panels, and the tiles of a block.
  Kernel Generate(VectorUnit unit) const {
    const int64_t products = gemm_.product_inputs.size();
    const auto compute_tile = [&](Int task) {
      const Int place_in_block = task % tiling_.tiles_per_block;
      const Int pass = task / tiling_.tiles_per_block;
      const Int index = pass / panels_ % blocks_ * tiling_.tiles_per_block + place_in_block;
      const Int product = products == 1 ? 0 : pass / (panels_ * blocks_);
      If(index < tiles_, [&] {
        InBlock(pass % panels_, gemm_.columns, tiling_.panel_width, [&](Int column, int width) {
          // The last tile is shifted up to be full, and stores only the rows that are new.
          const Int new_row = index * tiling_.rows;
          const Int row = overlap() == 0 ? new_row : Min(new_row, rows_ - tiling_.rows);
          const Tile tile{product, index, row, new_row, column, VectorLengths(width)};
          if (gemm_.in_vectors()) return WriteTotals(tile, Sum(tile));
          PrefetchResults(tile);
          Write(tile, Sum(tile));
        });
      });
    };
    const int64_t vectors = products * rows_ * CeilDiv(gemm_.columns, unit.lanes);
    Kernel kernel = {
        Record(unit, compute_tile), products * blocks_ * panels_ * tiling_.tiles_per_block,
        vectors * (gemm_.terms() + output_.formula.instructions()) * (rows_ == 1 ? 4 : 1) / 2};
    const Layout rows = output_.layout.rows().Merged();
    if (products == 1 && tiling_.tiles_per_block == 1 && rows.rank() == 1) {
      kernel.row_tiles = {rows.columns(), tiling_.rows, panels_};
      const Layout inputs = gemm_.rows.Merged();
      if (gemm_.taps.size() == 1 && !gemm_.padded && inputs.rank() == 1 &&
          gemm_.depth <= inputs.columns().stride) {
        kernel.input_rows = inputs.columns();
      }
    }
    return kernel;
  }

 private:
  struct Tile {
    Int product;
    Int index;  // From the top.
    Int row;
    Int first_new_row;
    Int column;
    std::vector<int> lanes;  // Of each vector.

    int vectors() const { return static_cast<int>(lanes.size()); }
  };
  using Sums = std::vector<Var>;  // Row-major.

  int64_t overlap() const { return tiles_ * tiling_.rows - rows_; }

  Int RowOffset(const Layout& rows, const Tile& tile, int r) const {
    if (!HasEvenTiles(rows, tiling_.rows)) return rows.OffsetOf(tile.row + r);
    return rows.OffsetOf(tile.row) + r * rows.Merged().columns().stride;
  }

  Sums Sum(const Tile& tile) const {
    Sums sums = Accumulators(tiling_.rows * tile.vectors(), 0);
    const Ptr input = output_.KernelInput(0) + gemm_.product_inputs.OffsetOf(tile.product);
    std::vector<Ptr> origins;
    for (int r = 0; r < tiling_.rows; ++r) {
      origins.push_back(input + RowOffset(gemm_.rows, tile, r));
    }
    if (gemm_.padded) {
      AddTapsInside(tile, origins, sums);
      return sums;
    }
    For(0, gemm_.taps.size(), [&](Int tap) {
      const Int offset = gemm_.taps.OffsetOf(tap);
      AddTap(tile, tap, origins, offset, sums);
    });
    return sums;
  }

  // A row reads zeros in place of the padding. A line of taps that all rows miss is skipped.
  void AddTapsInside(const Tile& tile, const std::vector<Ptr>& origins, Sums& sums) const {
    const SlidingAxis& y = gemm_.padded->y;
    const SlidingAxis& x = gemm_.padded->x;
    // In these layouts, the offset of a row is the y or the x coordinate of its pixel.
    const Layout ys{{{gemm_.padded->batch.size, 0}, {y.outputs, 1}, {x.outputs, 0}}};
    const Layout xs{{{rows_ / x.outputs, 0}, {x.outputs, 1}}};
    const auto y_inside = [&](int r, Int tap) {
      return InRange(y.InputAt(RowOffset(ys, tile, r), tap), y.input.size);
    };
    const auto x_inside = [&](int r, Int tap) {
      return InRange(x.InputAt(RowOffset(xs, tile, r), tap), x.input.size);
    };
    For(0, y.taps, [&](Int y_tap) {
      Bool any_inside = y_inside(0, y_tap);
      for (int r = 1; r < tiling_.rows; ++r) any_inside = any_inside | y_inside(r, y_tap);
      If(any_inside, [&] {
        For(0, x.taps, [&](Int x_tap) {
          const Int offset =
              y.InputAt(0, y_tap) * y.input.stride + x.InputAt(0, x_tap) * x.input.stride;
          std::vector<Ptr> inputs;
          for (int r = 0; r < tiling_.rows; ++r) {
            const Bool inside = y_inside(r, y_tap) & x_inside(r, x_tap);
            inputs.push_back(Select(inside, origins[r] + offset, output_.KernelInput(2)));
          }
          AddTap(tile, y_tap * x.taps + x_tap, inputs, 0, sums);
        });
      });
    });
  }

  // The microkernel's inner loop: loads a row of the weight panel and broadcasts each row's input.
  void AddTap(const Tile& tile, Int tap, const std::vector<Ptr>& inputs, Int offset,
              Sums& sums) const {
    const bool packed = !gemm_.weight_stride;
    const int64_t weight_stride = gemm_.weight_stride.value_or(tile.vectors() * Lanes());
    const Ptr matrix = output_.KernelInput(1) + gemm_.product_weights.OffsetOf(tile.product);
    const Ptr panel = matrix + tile.column * (packed ? gemm_.terms() : 1);
    const auto add_term = [&](Int k, int length) {
      const Int term = tap * gemm_.terms_per_tap() + k;
      if (packed) PrefetchWeights(tile, matrix, term);
      std::vector<Vec> weights;
      for (int v = 0; v < tile.vectors(); ++v) {
        weights.push_back(
            Load(panel + term * weight_stride + v * Lanes(), packed ? Lanes() : tile.lanes[v]));
      }
      for (int r = 0; r < tiling_.rows; ++r) {
        const Ptr first = inputs[r] + (offset + k * gemm_.inputs_per_term);
        const Vec input = gemm_.in_vectors()          ? Load(first, length)
                          : gemm_.inputs_per_term > 1 ? LoadWordSplat(first).bits()
                                                      : LoadSplat(first);
        for (int v = 0; v < tile.vectors(); ++v) {
          AddProduct(sums[r * tile.vectors() + v], input, weights[v], gemm_.factors);
        }
      }
    };
    const int rest = gemm_.in_vectors() ? static_cast<int>(gemm_.depth % Lanes()) : 0;
    For(0, gemm_.terms_per_tap() - (rest > 0), [&](Int k) { add_term(k, Lanes()); });
    if (rest > 0) add_term(gemm_.terms_per_tap() - 1, rest);
  }

  // While several tiles reuse one panel, each prefetches a share of the weights that follow: the
  // next panel or, if all panels stay in the cache, the next matrix or the next layers' weights.
  void PrefetchWeights(const Tile& tile, Ptr matrix, Int term) const {
    const int64_t terms = gemm_.terms();
    const bool is_batch = gemm_.product_weights.Merged().columns().stride > 0;
    const int64_t lines = is_batch ? tile.vectors() : 1;  // Per term, at most.
    const int64_t matrix_floats = PackedSize({Lanes()}, terms, gemm_.columns);
    const auto fetch = [&](Ptr first, int64_t floats, Int share, int64_t shares) {
      const int64_t pace = std::min(CeilDiv(floats, shares * terms), lines * kFloatsPerCacheLine);
      for (int64_t line = 0; line < pace; line += kFloatsPerCacheLine) {
        Prefetch(first + (share * terms + term) * pace + line);
      }
    };
    if (tiling_.tiles_per_block > 1) {
      fetch(matrix + (tile.column + tile.vectors() * Lanes()) * terms, tiling_.panel_width * terms,
            tile.index % tiling_.tiles_per_block, tiling_.tiles_per_block);
    } else if ((tiles_ > 1 || is_batch) && tiles_ < kTilesThatAmortizeWeights) {
      fetch(matrix + matrix_floats, is_batch ? matrix_floats : kWeightsAhead,
            tile.index * panels_ + tile.column / tiling_.panel_width, tiles_ * panels_);
    }
  }

  // A tile with many terms has time to prefetch the memory that the next tile will write.
  void PrefetchResults(const Tile& tile) const {
    if (gemm_.terms() < kTermsThatHideAFetch || output_.layout.size() < kFloatsThatStayCached) {
      return;
    }
    for (int r = 0; r < tiling_.rows; ++r) {
      for (int v = 0; v < tile.vectors(); ++v) {
        output_.Prefetch(ResultRow(tile) + tiling_.rows + r, ResultColumn(tile) + v * Lanes());
      }
    }
  }

  Int ResultRow(const Tile& tile) const {
    return gemm_.side_by_side ? tile.row : tile.row + tile.product * rows_;
  }

  Int ResultColumn(const Tile& tile) const {
    return gemm_.side_by_side ? tile.column + tile.product * gemm_.columns : tile.column;
  }

  void Write(const Tile& tile, const Sums& sums) const {
    const auto write_row = [&](Int r, const std::function<Vec(int)>& sum) {
      for (int v = 0; v < tile.vectors(); ++v) {
        output_.Write(ResultRow(tile) + r, ResultColumn(tile) + v * Lanes(), tile.lanes[v], sum(v));
      }
    };

    if (output_.formula.instructions() > kLongestUnrolledFormula) {
      const Ptr saved = StackFloats(std::ssize(sums) * Lanes());
      for (int i = 0; i < std::ssize(sums); ++i) Store(saved + i * Lanes(), sums[i], Lanes());
      for (int v = 0; v < tile.vectors(); ++v) {
        output_.LoadShared(ResultColumn(tile) + v * Lanes(), tile.lanes[v]);
      }
      For(tile.first_new_row - tile.row, tiling_.rows, [&](Int r) {
        write_row(r,
                  [&](int v) { return Load(saved + (r * tile.vectors() + v) * Lanes(), Lanes()); });
      });
      return;
    }
    const auto write_rows = [&](int begin, int end) {
      for (int r = begin; r < end; ++r) {
        write_row(r, [&](int v) -> Vec { return sums[r * tile.vectors() + v]; });
      }
    };
    if (overlap() > 0) If(tile.row == tile.first_new_row, [&] { write_rows(0, overlap()); });
    write_rows(overlap(), tiling_.rows);
  }

  void WriteTotals(const Tile& tile, const Sums& sums) const {
    const Ptr totals = StackFloats(std::ssize(sums) + Lanes());
    for (int first = 0; first < std::ssize(sums); first += Lanes()) {
      const auto end = sums.begin() + std::min<int64_t>(first + Lanes(), std::ssize(sums));
      Store(totals + first, TotalOfEach({sums.begin() + first, end}), Lanes());
    }
    For(tile.first_new_row - tile.row, tiling_.rows, [&](Int r) {
      output_.Write(ResultRow(tile) + r, ResultColumn(tile) / Lanes(), tile.vectors(),
                    Load(totals + r * tile.vectors(), tile.vectors()));
    });
  }

  const Gemm& gemm_;
  const Tiling& tiling_;
  const Output& output_;
  const int64_t rows_;
  const int64_t tiles_;
  const int64_t blocks_;
  const int64_t panels_;
};

}  // namespace

Gemm Gemm::Convolution(const ImageWindow& window, int64_t depth, int64_t columns) {
  const auto outputs = [](const SlidingAxis& s) {
    return Axis{s.outputs, s.step * s.input.stride};
  };
  const auto taps = [](const SlidingAxis& s) { return Axis{s.taps, s.dilation * s.input.stride}; };
  Gemm gemm{.rows = {{window.batch, outputs(window.y), outputs(window.x)}},
            .taps = {{taps(window.y), taps(window.x)}},
            .depth = depth,
            .columns = columns};
  if (window.y.reads_padding() || window.x.reads_padding()) {
    gemm.padded = window;
  } else if (taps(window.x).stride == depth) {
    // The taps of a line follow each other in memory, so they are one long tap.
    gemm.depth *= window.x.taps;
    gemm.taps.axes.pop_back();
  }
  return gemm;
}

Kernel GenerateGemm(VectorUnit unit, const Gemm& gemm, const Tiling& tiling, const Output& output) {
  return GemmGenerator(gemm, tiling, output).Generate(unit);
}

}  // namespace graphwright::jit
