#include "backend/cpu/kernels/open_gemm.h"

#include <algorithm>

namespace graphwright::jit {
namespace {

constexpr int kTileRows = 6;
// The last tile has a microkernel for each multiple of this, so that it computes at most one idle
// row.
constexpr int kRowStep = 2;
constexpr int64_t kFloatsPerCacheLine = 16;

class OpenGemmGenerator {
 public:
  OpenGemmGenerator(VectorUnit unit, const OpenGemm& gemm, const Output& output)
      : gemm_(gemm),
        output_(output),
        vectors_(gemm.panel_width / unit.lanes),
        tiles_per_block_(
            std::max<int64_t>(ResidentFloats(unit) / (gemm.terms().typical() * kTileRows), 1)) {}

  // The inputs of a block of tiles stay in the cache while the panels of weights stream past them.
  // From the outermost, tasks run over products, blocks, panels, and the tiles of a block.
  void ComputeTask(Int task) const {
    const Int tiles = Ceiling(gemm_.rows.size(), kTileRows);
    if (gemm_.columns.is_open()) {  // Then a task is a whole row of panels.
      return For(0, Ceiling(gemm_.columns, gemm_.panel_width),
                 [&](Int panel) { ComputeTile({task / tiles, task % tiles, panel, 0, 1}); });
    }
    const int64_t panels = CeilDiv(gemm_.columns, gemm_.panel_width);
    const Int product = gemm_.product_inputs.size() == 1 ? 0 : task / (tiles * panels);
    const Int in_product = task - product * tiles * panels;
    const Int first_tile = in_product / (tiles_per_block_ * panels) * tiles_per_block_;
    const Int block_tiles = Min(tiles - first_tile, tiles_per_block_);
    const Int in_block = in_product - first_tile * panels, panel = in_block / block_tiles;
    const Int place = in_block - panel * block_tiles;
    ComputeTile({product, first_tile + place, panel, place, block_tiles});
  }

 private:
  struct Tile {
    Int product;
    Int index;
    Int panel;
    Int place_in_block;
    Int tiles_in_block;
  };

  void ComputeTile(const Tile& tile) const {
    const Int all_rows = gemm_.rows.size(), row = tile.index * kTileRows;
    const Int rows = Min(all_rows - row, kTileRows);
    const Ptr saved = StackFloats(int64_t{kTileRows} * gemm_.panel_width);
    InVectors(tile.panel, gemm_.columns, vectors_, [&](Int column, const std::vector<Int>& lanes) {
      const int vectors = static_cast<int>(lanes.size());
      for (int height = kRowStep; height <= kTileRows; height += kRowStep) {
        If(Ceiling(rows, kRowStep) == Int(height / kRowStep), [&] {
          const std::vector<Var> sums = Multiply(tile, row, rows, height, column, lanes);
          for (int i = 0; i < std::ssize(sums); ++i) Store(saved + i * Lanes(), sums[i], Lanes());
        });
      }
      const Int top = gemm_.side_by_side ? row : tile.product * all_rows + row;
      const Int left = gemm_.side_by_side ? tile.product * gemm_.columns + column : column;
      for (int v = 0; v < vectors && !gemm_.columns.is_open(); ++v) {
        output_.LoadShared(left + v * Lanes(), lanes[v]);
      }
      For(0, rows, [&](Int r) {
        for (int v = 0; v < vectors; ++v) {
          output_.Write(top + r, left + v * Lanes(), lanes[v],
                        Load(saved + (r * vectors + v) * Lanes(), Lanes()));
        }
      });
    });
  }

  // A row beyond the last repeats that one.
  std::vector<Var> Multiply(const Tile& tile, Int row, Int rows, int height, Int column,
                            const std::vector<Int>& lanes) const {
    const int vectors = static_cast<int>(lanes.size());
    const Ptr input = output_.KernelInput(0) + gemm_.product_inputs.OffsetOf(tile.product);
    std::vector<Ptr> origins;
    for (int r = 0; r < height; ++r) {
      origins.push_back(input + gemm_.rows.OffsetOf(row + (r + 1 < height ? r : rows - 1)));
    }
    const bool is_packed = !gemm_.weight_stride;
    const Int stride = gemm_.weight_stride.value_or(vectors * Lanes());
    const Ptr panel = output_.KernelInput(1) + gemm_.product_weights.OffsetOf(tile.product) +
                      (is_packed ? column * gemm_.terms() : column);
    // The tiles of a block share the work of fetching the next panel.
    const Int pace = (tile.tiles_in_block + (gemm_.panel_width - 1)) / tile.tiles_in_block;
    const Ptr ahead = panel + (stride + tile.place_in_block * pace) * gemm_.terms();
    std::vector<Var> sums = Accumulators(height * lanes.size(), 0);
    For(0, gemm_.taps.size(), [&](Int tap) {
      const Int offset = gemm_.taps.OffsetOf(tap);
      const Ptr weights = panel + tap * gemm_.depth * stride,
                next = ahead + tap * gemm_.depth * pace;
      AddOuterProducts(
          sums, vectors, gemm_.depth, [&](int r, Int k) { return origins[r] + offset + k; },
          [&](int v, Int k) {
            if (is_packed && v % 2 == 0) Prefetch(next + k * pace + v / 2 * kFloatsPerCacheLine);
            return Load(weights + k * stride + v * Lanes(), is_packed ? Lanes() : lanes[v]);
          });
    });
    return sums;
  }

  const OpenGemm& gemm_;
  const Output& output_;
  const int vectors_;
  const int64_t tiles_per_block_;
};

}  // namespace

OpenGemm OpenGemm::Convolution(const ImageWindow& window, int64_t depth, int64_t columns) {
  const Gemm gemm = Gemm::Convolution(window, depth, columns);
  return {.rows = gemm.rows, .taps = gemm.taps, .depth = gemm.depth, .columns = columns};
}

// Besides the sums, a step needs registers for its weights and for one input.
int PanelWidthForAnyRows(VectorUnit unit) {
  return (unit.registers - 1) / (kTileRows + 1) * unit.lanes;
}

Kernel GenerateOpenGemm(VectorUnit unit, const OpenGemm& gemm, const Output& output) {
  const OpenGemmGenerator generator(unit, gemm, output);
  const Extent products = gemm.product_inputs.size();
  const int64_t panels = gemm.columns.is_open() ? 1 : CeilDiv(gemm.columns, gemm.panel_width);
  return {Record(unit, [&](Int task) { generator.ComputeTask(task); }),
          {gemm.rows.size(), kTileRows, products * panels},
          {gemm.columns, 2 * unit.lanes,
           products * gemm.rows.size() * (gemm.terms() + output.formula.instructions())}};
}

}  // namespace graphwright::jit
