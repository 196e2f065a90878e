#include "backend/cuda/kernels/attention.h"

#include <limits>

#include "backend/kernel/vector_math.h"

namespace graphwright::jit::cuda {
namespace {

// The highest score starts finite, so that a tile of scores that are all -inf gets weights of 0.
constexpr float kLowest = std::numeric_limits<float>::lowest();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Combines the four lanes that hold one row of a tile.
Vec AcrossRow(Vec value, Vec (*combine)(Vec, Vec)) {
  for (int bit : {1, 2}) value = combine(value, Exchange(value, bit));
  return value;
}

// What a lane knows of one query after some of the keys.
struct RunningRow {
  explicit RunningRow(int64_t value_tiles) : sums(Accumulators(value_tiles * kLongestRun, 0)) {}

  // Turns a run of scores into weights, and rescales the rest if the highest score has risen.
  Vecs Weigh(Vecs scores) {
    const Vec before = highest;
    Vec now = before;
    for (const Vec score : scores) now = AtLeast(now, score);
    now = AcrossRow(now, AtLeast);
    const Vec correction = Exp(before - now);
    Vec sum = total * correction;
    for (Vec& score : scores) {
      score = ExpOfNegative(score - now);
      sum = sum + score;
    }
    highest.Set(now);
    total.Set(sum);
    for (Var& weighted : sums) weighted.Set(weighted * correction);
    return scores;
  }

  Vecs SumsOf(int64_t value_tile) const {
    const auto first = sums.begin() + value_tile * kLongestRun;
    return {first, first + kLongestRun};
  }

  Var highest{kLowest};
  Var total{0};  // Of this lane's weights.
  std::vector<Var> sums;
};

// The 16 queries of one warp, or of the `splits` warps of a block that divide the keys.
class QueryTile {
 public:
  QueryTile(const Attention& attention, const std::vector<Array>& inputs, const Epilogue& epilogue,
            Precision precision, Int number)
      : a_(attention),
        inputs_(inputs),
        epilogue_(epilogue),
        precision_(precision),
        value_tiles_(CeilDiv(a_.value.columns().size, kTileSide)),
        head_(Index(number) / Ceiling(queries(), kTileSide)),
        first_query_(Index(number) % Ceiling(queries(), kTileSide) * kTileSide) {
    for (int half = 0; half < kRowsPerLane; ++half) rows_.emplace_back(value_tiles_);
  }

  void Compute(Int split, int splits) {
    // Equal loads are one, so these keep shallow queries in registers for all keys.
    constexpr int64_t kDeepestHeldQuery = 64;
    const int64_t depth = a_.query.columns().size;
    for (int64_t k = 0; k < depth && depth <= kDeepestHeldQuery; k += kTileSide) {
      Load(0, a_.query, first_query_, k);
    }
    For(split * kTileSide, keys(), int64_t{splits} * kTileSide, [&](Int key) { AddKeys(key); });
    if (splits > 1) return WriteMerged(split, splits);
    std::vector<Epilogue::Run> runs;
    for (int half = 0; half < kRowsPerLane; ++half) {
      const Vec total = AcrossRow(rows_[half].total, Reducer::Sum().combine);
      for (int64_t tile = 0; tile < value_tiles_; ++tile) {
        runs.push_back(RunOf(half, tile, rows_[half].SumsOf(tile), total));
      }
    }
    Write(runs);
  }

 private:
  Extent queries() const { return RowsOf(a_.query).size; }
  Extent keys() const { return RowsOf(a_.key).size; }

  Array InputAs(int input, const Layout& layout) const {
    return {inputs_[input].argument, layout, inputs_[input].alignment};
  }

  Tile Load(int input, const Layout& matrices, Index row, Index column) const {
    return LoadTile(InputAs(input, matrices), BatchOf(matrices).OffsetOf(head_), RowsOf(matrices),
                    matrices.columns(), row, column);
  }

  // Applies the steps. The place of a key beyond the last gets `absent`.
  Tile Apply(const std::vector<Attention::Step>& steps, Tile scores, Index first_key,
             float absent) const {
    for (int half = 0; half < kRowsPerLane; ++half) {
      for (int i = 0; i < kLongestRun; ++i) {
        Vec& score = scores[half][i];
        for (const Attention::Step& step : steps) {
          Vecs terms;
          for (const auto& [number, input, layout] : step.terms) {
            terms.push_back(input ? Load(*input, layout, first_query_, first_key)[half][i]
                                  : number);
          }
          score = step.apply(score, terms);
        }
        if (keys().IsMultipleOf(kTileSide)) continue;
        score = Select(InRange(first_key + TileColumn() + i, keys()), score, absent);
      }
    }
    return scores;
  }

  void AddKeys(Index first_key) {
    TileSum products(precision_);
    for (int64_t k = 0; k < a_.query.columns().size; k += kTileSide) {
      const Factor query(Load(0, a_.query, first_query_, k), precision_);
      products.AddProduct(query, Factor(Load(1, a_.key, first_key, k), precision_));
    }
    const Tile scores = Apply(a_.before_softmax, products.Total(), first_key, -kInfinity);
    const Tile powers = {rows_[0].Weigh(scores[0]), rows_[1].Weigh(scores[1])};
    const Factor weights(Apply(a_.after_softmax, powers, first_key, 0), precision_);
    for (int64_t tile = 0; tile < value_tiles_; ++tile) {
      const Tile values =
          LoadTile(InputAs(2, a_.value), BatchOf(a_.value).OffsetOf(head_), a_.value.columns(),
                   RowsOf(a_.value), tile * kTileSide, first_key);
      TileSum weighted(precision_);
      weighted.AddProduct(weights, Factor(values, precision_));
      const Tile added = weighted.Total();
      for (int half = 0; half < kRowsPerLane; ++half) {
        for (int i = 0; i < kLongestRun; ++i) {
          Var& sum = rows_[half].sums[tile * kLongestRun + i];
          sum.Set(sum + added[half][i]);
        }
      }
    }
  }

  // Each warp has weighed its keys against its own highest score, so all are rescaled to the
  // block's.
  void WriteMerged(Int split, int splits) const {
    const int64_t slots = value_tiles_ + 1;  // The last holds the highest score and the total.
    const Ptr parts = SharedFloats(splits * slots * kTileSide * kTileSide);
    const auto place = [&](Index warp, int half, Index slot) {
      return (((warp * kRowsPerLane + half) * slots + slot) * kWarpLanes + Lane()) * kLongestRun;
    };
    for (int half = 0; half < kRowsPerLane; ++half) {
      const RunningRow& row = rows_[half];
      for (int64_t tile = 0; tile < value_tiles_; ++tile) {
        StoreEach(parts, place(split, half, tile), row.SumsOf(tile));
      }
      StoreEach(parts, place(split, half, value_tiles_),
                Vecs{row.highest, AcrossRow(row.total, Reducer::Sum().combine)});
    }
    Barrier();
    For(split, value_tiles_, splits, [&](Int tile) {
      std::vector<Epilogue::Run> runs;
      for (int half = 0; half < kRowsPerLane; ++half) {
        std::vector<Vecs> highest_and_total;
        Vec highest = kLowest, total = 0;
        for (int warp = 0; warp < splits; ++warp) {
          highest_and_total.push_back(LoadShared(parts, place(warp, half, value_tiles_), 2));
          highest = AtLeast(highest, highest_and_total.back()[0]);
        }
        Vecs sums(kLongestRun, 0);
        for (int warp = 0; warp < splits; ++warp) {
          const Vec correction = Exp(highest_and_total[warp][0] - highest);
          total = MultiplyAdd(highest_and_total[warp][1], correction, total);
          const Vecs part = LoadShared(parts, place(warp, half, tile), kLongestRun);
          for (int i = 0; i < kLongestRun; ++i) sums[i] = MultiplyAdd(part[i], correction, sums[i]);
        }
        runs.push_back(RunOf(half, tile, sums, total));
      }
      Write(runs);
    });
  }

  Epilogue::Run RunOf(int half, Index value_tile, Vecs sums, Vec total) const {
    for (Vec& sum : sums) sum = sum * (1 / total);
    return {first_query_ + TileRow(half), value_tile * kTileSide + TileColumn(), sums};
  }

  void Write(const std::vector<Epilogue::Run>& runs) const {
    epilogue_.Write(runs, {head_ * queries(), queries()}, epilogue_.all_columns());
  }

  const Attention& a_;
  const std::vector<Array>& inputs_;
  const Epilogue& epilogue_;
  const Precision precision_;
  const int64_t value_tiles_;
  const Index head_;
  const Index first_query_;
  std::vector<RunningRow> rows_;
};

}  // namespace

Kernel GenerateAttention(int multiprocessors, Precision precision, const Attention& attention,
                         const std::vector<Array>& inputs, const Epilogue& epilogue) {
  constexpr int kMostSplits = 4;
  const Extent heads = BatchOf(attention.query).size(), queries = RowsOf(attention.query).size;
  const int64_t warps = heads.typical() * CeilDiv(queries.typical(), kTileSide);
  const bool has_many_keys = RowsOf(attention.key).size.typical() > kTileSide;
  const int splits = has_many_keys && warps < EnoughWarps(multiprocessors) ? kMostSplits : 1;
  const auto compute = [&](Int task) {
    QueryTile(attention, inputs, epilogue, precision, task / splits).Compute(task % splits, splits);
  };
  return {splits > 1 ? RecordBlocks(splits, compute) : RecordWarps(compute),
          {queries, kTileSide, heads * splits}};
}

}  // namespace graphwright::jit::cuda
