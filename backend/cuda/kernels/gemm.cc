#include "backend/cuda/kernels/gemm.h"

#include <algorithm>
#include <ranges>

namespace graphwright::jit::cuda {
namespace {

// What a warp loads or stores at once: a run for each lane, which is half a tile.
constexpr int kHalfTileFloats = kWarpLanes * kLongestRun;
constexpr int kTileFloats = kTileSide * kTileSide;

// A step adds the products of 16 terms.
struct Tiling {
  int down = 1;  // The tiles of a warp.
  int across = 1;
  int splits = 1;  // How many warps divide the steps of these tiles among them.
  int steps_at_once = 1;

  int tiles() const { return down * across; }
};

// A warp with more tiles loads less for each product. But a small layer is over before the GPU is
// full, so it takes small tiles and splits the steps, to have as many warps as it can.
Tiling ChooseTiling(int multiprocessors, const Gemm& gemm) {
  constexpr int kMostSplitTiles = 16;  // Their partial sums take 1 KiB of shared memory each.
  constexpr int kMostTilesInFlight = 4;
  const int64_t down = CeilDiv(gemm.all_rows().typical(), kTileSide);
  const int64_t across = CeilDiv(gemm.columns().size.typical(), kTileSide);
  const int64_t steps = CeilDiv(gemm.terms().size.typical(), kTileSide);
  Tiling tiling;
  for (const Tiling& candidate : {Tiling{4, 2}, {2, 2}, {2, 1}, {1, 1}}) {
    // Float32 keeps two sums for each result, which would not fit the registers.
    if (candidate.tiles() > 4 && gemm.precision == Precision::kF32) continue;
    if (candidate.down > down || across % candidate.across != 0) continue;
    tiling = candidate;
    const int64_t warps =
        gemm.product_inputs.size().typical() * CeilDiv(down, tiling.down) * across / tiling.across;
    const auto is_enough = [&] { return warps * tiling.splits >= EnoughWarps(multiprocessors); };
    while (!is_enough() && 2 * tiling.splits * tiling.tiles() <= kMostSplitTiles &&
           4 * tiling.splits <= steps) {
      tiling.splits *= 2;
    }
    if (is_enough()) break;
  }
  // The loads of several steps wait for memory together.
  const auto may_take = [&](int count) {
    return !gemm.terms().size.is_open() && steps % count == 0 && count * tiling.splits <= steps &&
           count * tiling.tiles() <= kMostTilesInFlight;
  };
  while (may_take(2 * tiling.steps_at_once)) tiling.steps_at_once *= 2;
  return tiling;
}

// The tiles that one warp computes.
class WarpTiles {
 public:
  // From the outermost, `number` runs over products, rows and columns.
  WarpTiles(const Gemm& gemm, const Tiling& tiling, const Epilogue& epilogue, Int number, Int panel,
            Int panels)
      : gemm_(gemm),
        tiling_(tiling),
        epilogue_(epilogue),
        bands_(Ceiling(gemm.all_rows(), int64_t{tiling.down} * kTileSide)),
        product_(gemm.product_inputs.size() == 1 ? Index(0) : Index(number) / (panels * bands_)),
        first_row_(Index(number) / panels % bands_ * (tiling.down * kTileSide)),
        first_column_tile_(Index(panel) * tiling.across) {}

  void Compute(Int split) const {
    const std::vector<Tile> tiles = Sum(split);
    if (tiling_.splits > 1) return WriteTotals(tiles, split);
    std::vector<Epilogue::Run> runs;
    for (int i = 0; i < tiling_.tiles() * kRowsPerLane; ++i) {
      runs.push_back(RunOf(i, tiles[i / kRowsPerLane][i % kRowsPerLane]));
    }
    Write(runs);
  }

 private:
  // A position among the inputs, as an offset and as a coordinate along each axis of the window.
  struct Position {
    Index offset = 0;
    std::vector<Index> coordinates;  // From the innermost axis.
    Mask exists = kAllLanes;
  };

  Position PositionOfRow(Index row) const {
    const bool fills_tiles = gemm_.all_rows().IsMultipleOf(int64_t{tiling_.down} * kTileSide);
    Position position{.exists = fills_tiles ? kAllLanes : InRange(row, gemm_.all_rows())};
    for (const SlidingAxis& axis : std::views::reverse(gemm_.window)) {
      position.coordinates.push_back(row % axis.outputs * axis.step + -axis.padding);
      position.offset = position.offset + position.coordinates.back() * axis.input.stride;
      row = row / axis.outputs;
    }
    position.offset =
        position.offset + gemm_.rows.OffsetOf(row) + gemm_.product_inputs.OffsetOf(product_);
    return position;
  }

  // Where a term lies from the first term of its row.
  Position PositionOfTerm(Index step, int column) const {
    const Extent terms = gemm_.terms().size, depth = gemm_.channels.size;
    const Index term = step * kTileSide + TileColumn() + column;
    Position position{.exists = terms.IsMultipleOf(kTileSide) ? kAllLanes : InRange(term, terms)};
    Index tap = 0, channel = term;
    if (terms != depth) {
      // Where a step lies within one tap, the division does not depend on the lane.
      tap = depth.IsMultipleOf(kTileSide) ? step / (depth / kTileSide) : term / depth;
      channel = term + tap * -int64_t{depth};
    }
    position.offset = channel * gemm_.channels.stride;
    for (const SlidingAxis& axis : std::views::reverse(gemm_.window)) {
      position.coordinates.push_back(tap % axis.taps * axis.dilation);
      position.offset = position.offset + position.coordinates.back() * axis.input.stride;
      tap = tap / axis.taps;
    }
    return position;
  }

  Vecs LoadInputs(const Position& row, Index step) const {
    Vecs values;
    for (int column = 0, run = RunLengthIn(gemm_.channels.size); column < kLongestRun;
         column += run) {
      const Position term = PositionOfTerm(step, column);
      Mask exists = row.exists & term.exists;
      for (int i = 0; const SlidingAxis& axis : std::views::reverse(gemm_.window)) {
        const Index coordinate = row.coordinates[i] + term.coordinates[i];
        if (axis.reads_padding()) exists = exists & InRange(coordinate, axis.input.size);
        ++i;
      }
      const Vecs part = gemm_.inputs.Read(row.offset + term.offset, gemm_.channels, run, exists);
      values.insert(values.end(), part.begin(), part.end());
    }
    return values;
  }

  Tile LoadWeights(Index column_tile, Index step) const {
    const Index matrix = gemm_.product_weights.OffsetOf(product_);
    if (!gemm_.is_packed) {
      return LoadTile(gemm_.weights, matrix, gemm_.columns(), gemm_.terms(),
                      column_tile * kTileSide, step * kTileSide);
    }
    const Index tile = column_tile * CeilDiv(gemm_.terms().size, kTileSide) + step;
    const Index offset = matrix + tile * kTileFloats + Lane() * kLongestRun;
    const Ptr packed = Argument(gemm_.weights.argument);
    return {LoadEach(packed, offset, kLongestRun),
            LoadEach(packed, offset + kHalfTileFloats, kLongestRun)};
  }

  // The warp's tiles, row by row, over its share of the steps.
  std::vector<Tile> Sum(Int split) const {
    std::vector<Position> rows;
    for (int i = 0; i < tiling_.down * kRowsPerLane; ++i) {
      rows.push_back(PositionOfRow(first_row_ + i / kRowsPerLane * kTileSide + TileRow(i % 2)));
    }
    std::vector<TileSum> sums;
    for (int i = 0; i < tiling_.tiles(); ++i) sums.emplace_back(gemm_.precision);
    const int at_once = tiling_.steps_at_once;
    const auto add_steps = [&](Int first) {
      std::vector<Tile> inputs, weights;
      for (int i = 0; i < at_once; ++i) {
        const Index step = first + i;
        for (size_t r = 0; r < rows.size(); r += kRowsPerLane) {
          inputs.push_back({LoadInputs(rows[r], step), LoadInputs(rows[r + 1], step)});
        }
        for (int c = 0; c < tiling_.across; ++c) {
          weights.push_back(LoadWeights(first_column_tile_ + c, step));
        }
      }
      for (int i = 0; i < at_once; ++i) {
        for (int tile = 0; tile < tiling_.tiles(); ++tile) {
          const Factor a(inputs[i * tiling_.down + tile / tiling_.across], gemm_.precision);
          const Factor b(weights[i * tiling_.across + tile % tiling_.across], gemm_.precision);
          sums[tile].AddProduct(a, b);
        }
      }
    };
    For(split * at_once, Ceiling(gemm_.terms().size, kTileSide), int64_t{tiling_.splits} * at_once,
        add_steps);
    std::vector<Tile> tiles;
    for (const TileSum& sum : sums) tiles.push_back(sum.Total());
    return tiles;
  }

  // The warps of a block add up their sums in a fixed order, so that results repeat.
  void WriteTotals(const std::vector<Tile>& tiles, Int split) const {
    const int halves = tiling_.tiles() * kRowsPerLane;
    const Ptr parts = SharedFloats(int64_t{tiling_.splits} * halves * kHalfTileFloats);
    const auto place = [&](Index warp, Index half) {
      return (warp * halves + half) * kHalfTileFloats + Lane() * kLongestRun;
    };
    for (int i = 0; i < halves; ++i) {
      StoreEach(parts, place(split, i), tiles[i / kRowsPerLane][i % kRowsPerLane]);
    }
    Barrier();
    For(split, halves, tiling_.splits, [&](Int half) {
      Vecs total = LoadShared(parts, place(0, half), kLongestRun);
      for (int warp = 1; warp < tiling_.splits; ++warp) {
        const Vecs part = LoadShared(parts, place(warp, half), kLongestRun);
        for (int i = 0; i < kLongestRun; ++i) total[i] = total[i] + part[i];
      }
      Write({RunOf(half, total)});
    });
  }

  Epilogue::Run RunOf(Index half, Vecs values) const {
    const Index tile = half / kRowsPerLane;
    if (gemm_.has_half_results) {
      for (Vec& value : values) value = RoundTo(Element::kF16, value);
    }
    return {first_row_ + tile / tiling_.across * kTileSide + TileRow(0) + half % kRowsPerLane,
            (first_column_tile_ + tile % tiling_.across) * kTileSide + TileColumn(), values};
  }

  void Write(const std::vector<Epilogue::Run>& runs) const {
    Epilogue::Range rows = {0, gemm_.all_rows()}, columns = {0, gemm_.columns().size};
    Epilogue::Range& of_products = gemm_.side_by_side ? columns : rows;
    of_products.first = product_ * of_products.size;
    epilogue_.Write(runs, rows, columns);
  }

  const Gemm& gemm_;
  const Tiling& tiling_;
  const Epilogue& epilogue_;
  const Int bands_;
  const Index product_;
  const Index first_row_;
  const Index first_column_tile_;
};

}  // namespace

Extent Gemm::all_rows() const {
  Extent count = rows.size();
  for (const SlidingAxis& axis : window) count *= axis.outputs;
  return count;
}

int64_t PackedSize(int64_t terms, int64_t columns) {
  return CeilDiv(terms, kTileSide) * CeilDiv(columns, kTileSide) * kTileFloats;
}

int64_t PackedPlace(int64_t terms, int64_t term, int64_t column) {
  const int64_t tile = column / kTileSide * CeilDiv(terms, kTileSide) + term / kTileSide;
  return tile * kTileFloats + column % 2 * kHalfTileFloats + column % kTileSide / 2 * kTileSide +
         term % kTileSide;
}

Kernel GenerateGemm(int multiprocessors, const Gemm& gemm, const Epilogue& epilogue) {
  const Extent columns = gemm.columns().size;
  Tiling tiling = ChooseTiling(multiprocessors, gemm);
  // A count rounds up only once, so with open columns a warp takes a whole row of tiles.
  if (columns.is_open()) tiling.across = tiling.splits = 1;
  const int64_t panels = columns.is_open() ? 1 : CeilDiv(columns, kTileSide) / tiling.across;
  const auto compute = [&](Int task) {
    const Int number = task / tiling.splits;
    const auto compute_panel = [&](Int panel) {
      WarpTiles(gemm, tiling, epilogue, number, panel, panels).Compute(task % tiling.splits);
    };
    if (columns.is_open()) return For(0, Ceiling(columns, kTileSide), compute_panel);
    compute_panel(number % panels);
  };
  return {tiling.splits > 1 ? RecordBlocks(tiling.splits, compute) : RecordWarps(compute),
          {gemm.all_rows(), int64_t{tiling.down} * kTileSide,
           gemm.product_inputs.size() * (panels * tiling.splits)}};
}

}  // namespace graphwright::jit::cuda
