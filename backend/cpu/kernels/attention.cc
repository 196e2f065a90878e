#include "backend/cpu/kernels/attention.h"

#include <algorithm>
#include <limits>

#include "backend/kernel/vector_math.h"

namespace graphwright::jit {
namespace {

// The highest score starts finite, so that a block of scores that are all -inf gets weights of 0.
constexpr float kLowest = std::numeric_limits<float>::lowest();
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr int kKeysPerBlock = 64;

// One matrix of each operand, in a kernel that is being recorded.
class Head {
 public:
  Head(const Attention& attention, const Output& output, Int index)
      : a_(attention), output_(output), index_(index) {}

  Int queries() const { return RowsOf(a_.query).size; }
  Int keys() const { return RowsOf(a_.key).size; }
  int64_t depth() const { return a_.query.columns().size; }
  int64_t value_depth() const { return a_.value.columns().size; }

  Ptr Query(Int row) const { return Row(0, a_.query, row); }
  Ptr Key(Int row) const { return Row(1, a_.key, row); }
  Ptr Value(Int row) const { return Row(2, a_.value, row); }

  // The scores of `lanes` queries or keys, from this pair on, after the steps.
  Vec Apply(const std::vector<Attention::Step>& steps, Vec scores, Int query, Int key, Int lanes,
            bool along_queries) const {
    for (const Attention::Step& step : steps) {
      Vecs terms;
      for (const auto& [number, input, layout] : step.terms) {
        const Extent stride = (along_queries ? RowsOf(layout) : layout.columns()).stride;
        terms.push_back(
            input ? Load(Row(*input, layout, query) + key * layout.columns().stride, lanes, stride)
                  : Vec(number));
      }
      scores = step.apply(scores, terms);
    }
    return scores;
  }

  void Write(Int query, Int column, int lanes, Vec value) const {
    output_.Write(index_ * queries() + query, column, lanes, value);
  }

 private:
  Ptr Row(int input, const Layout& matrices, Int row) const {
    return output_.KernelInput(input) + BatchOf(matrices).OffsetOf(index_) +
           row * RowsOf(matrices).stride;
  }

  const Attention& a_;
  const Output& output_;
  const Int index_;
};

// Gives each of a tile of queries a lane. All matrices are then transposed: the softmax needs no
// arithmetic across lanes, and the keys and the values are read where they are, one number at a
// time.
class QueryTile {
 public:
  static int64_t ScratchFloats(const Attention& a, int width, int lanes) {
    const int64_t depths = a.query.columns().size + a.value.columns().size;
    return (depths + 2 * lanes + kKeysPerBlock) * width;
  }

  QueryTile(const Attention& attention, const Head& head, Int first_query, int vectors, int rows)
      : a_(attention),
        head_(head),
        first_query_(first_query),
        vectors_(vectors),
        rows_(rows),
        queries_(Scratch()),
        scores_(queries_ + (head.depth() + Lanes()) * width()),
        sums_(scores_ + kKeysPerBlock * width()) {}

  void Compute() const {
    TransposeQueries();
    For(0, head_.value_depth() * vectors_, [&](Int i) { Store(sums_ + i * Lanes(), 0, Lanes()); });
    std::vector<Var> highest = Accumulators(vectors_, kLowest), totals = Accumulators(vectors_, 0);
    For(0, head_.keys(), kKeysPerBlock, [&](Int first_key) {
      const Int count = Min(head_.keys() - first_key, kKeysPerBlock);
      const Vecs before(highest.begin(), highest.end());
      Score(first_key, count, highest);
      Vecs corrections;
      for (int v = 0; v < vectors_; ++v) corrections.push_back(Exp(before[v] - highest[v]));
      const Vecs weights = Weigh(first_key, count, {highest.begin(), highest.end()});
      for (int v = 0; v < vectors_; ++v)
        totals[v].Set(MultiplyAdd(totals[v], corrections[v], weights[v]));
      AddValues(first_key, count, corrections);
    });
    for (int v = 0; v < vectors_; ++v) Store(scores_ + v * Lanes(), 1 / Vec(totals[v]), Lanes());
    WriteResults(/*factors=*/scores_);
  }

 private:
  int width() const { return vectors_ * Lanes(); }
  Ptr At(Ptr matrix, Int row, Int v) const { return matrix + row * width() + v * Lanes(); }

  // A lane beyond the last query repeats that one.
  void TransposeQueries() const {
    For(0, vectors_, [&](Int v) {
      ForBlocks(head_.depth(), Lanes(), [&](Int column, int lanes) {
        Vecs square;
        for (int i = 0; i < Lanes(); ++i) {
          const Int query = Min(first_query_ + v * Lanes() + i, head_.queries() - 1);
          square.push_back(Load(head_.Query(query) + column, lanes));
        }
        square = Transposed(square);
        for (int i = 0; i < lanes; ++i) Store(At(queries_, column + i, v), square[i], Lanes());
      });
    });
  }

  Vec Apply(const std::vector<Attention::Step>& steps, Vec scores, int v, Int key) const {
    const Int query = first_query_ + v * Lanes();
    return head_.Apply(steps, scores, query, key, head_.queries() - query, /*along_queries=*/true);
  }

  void Score(Int first_key, Int count, std::vector<Var>& highest) const {
    const auto multiply = [&](Int key, int rows) {
      std::vector<Var> sums = Accumulators(static_cast<size_t>(rows) * vectors_, 0);
      std::vector<Ptr> keys;
      for (int r = 0; r < rows; ++r) keys.push_back(head_.Key(first_key + key + r));
      AddOuterProducts(
          sums, vectors_, head_.depth(), [&](int r, Int k) { return keys[r] + k; },
          [&](int v, Int k) { return Load(At(queries_, k, v), Lanes()); });
      for (int i = 0; i < std::ssize(sums); ++i) Store(At(scores_, key, i), sums[i], Lanes());
    };
    const Int whole = count / rows_ * rows_;
    For(0, whole, rows_, [&](Int key) { multiply(key, rows_); });
    For(whole, count, [&](Int key) { multiply(key, 1); });
    For(0, count, [&](Int key) {
      for (int v = 0; v < vectors_; ++v) {
        const Vec score =
            Apply(a_.before_softmax, Load(At(scores_, key, v), Lanes()), v, first_key + key);
        if (!a_.before_softmax.empty()) Store(At(scores_, key, v), score, Lanes());
        highest[v].Set(AtLeast(highest[v], score));
      }
    });
  }

  // Turns the scores into weights, and gives their sums.
  Vecs Weigh(Int first_key, Int count, const Vecs& highest) const {
    std::vector<Var> totals = Accumulators(vectors_, 0);
    For(0, count, [&](Int key) {
      for (int v = 0; v < vectors_; ++v) {
        const Vec weight = ExpOfNegative(Load(At(scores_, key, v), Lanes()) - highest[v]);
        totals[v].Set(totals[v] + weight);
        Store(At(scores_, key, v), Apply(a_.after_softmax, weight, v, first_key + key), Lanes());
      }
    });
    return {totals.begin(), totals.end()};
  }

  void AddValues(Int first_key, Int count, const Vecs& corrections) const {
    const Ptr values = head_.Value(first_key);
    ForBlocks(head_.value_depth(), rows_, [&](Int column, int rows) {
      std::vector<Var> sums;
      for (int i = 0; i < rows * vectors_; ++i) {
        sums.emplace_back(Load(At(sums_, column, i), Lanes()) * corrections[i % vectors_]);
      }
      AddOuterProducts(
          sums, vectors_, count,
          [&](int r, Int key) { return values + column + key * RowsOf(a_.value).stride + r; },
          [&](int v, Int key) { return Load(At(scores_, key, v), Lanes()); });
      for (int i = 0; i < std::ssize(sums); ++i) Store(At(sums_, column, i), sums[i], Lanes());
    });
  }

  void WriteResults(Ptr factors) const {
    For(0, vectors_, [&](Int v) {
      const Int first = first_query_ + v * Lanes();
      const Vec factor = Load(factors + v * Lanes(), Lanes());
      ForBlocks(head_.value_depth(), Lanes(), [&](Int column, int lanes) {
        Vecs square(Lanes(), 0);
        for (int i = 0; i < lanes; ++i)
          square[i] = Load(At(sums_, column + i, v), Lanes()) * factor;
        square = Transposed(square);
        for (int i = 0; i < Lanes(); ++i) Store(queries_ + i * Lanes(), square[i], Lanes());
        For(0, Min(head_.queries() - first, Lanes()), [&](Int i) {
          head_.Write(first + i, column, lanes, Load(queries_ + i * Lanes(), Lanes()));
        });
      });
    });
  }

  const Attention& a_;
  const Head& head_;
  const Int first_query_;
  const int vectors_;
  const int rows_;  // Of the microkernels.
  // In the scratch memory, each with a column per query.
  const Ptr queries_;
  const Ptr scores_;
  const Ptr sums_;
};

// Takes as many keys at a time as there are lanes.
void ComputeOneQuery(const Attention& a, const Head& head, Int query) {
  const std::vector<int> query_lanes = VectorLengths(static_cast<int>(head.depth())),
                         value_lanes = VectorLengths(static_cast<int>(head.value_depth()));
  std::vector<Var> sums = Accumulators(value_lanes.size(), 0);
  Var highest(kLowest), total(0);
  const Ptr weights = StackFloats(Lanes());
  For(0, head.keys(), Lanes(), [&](Int first_key) {
    const Int count = Min(head.keys() - first_key, Lanes());
    Vecs products(Lanes(), 0);
    for (int i = 0; i < Lanes(); ++i) {
      const Ptr key = head.Key(Min(first_key + i, head.keys() - 1));
      for (int v = 0; v < std::ssize(query_lanes); ++v) {
        products[i] = MultiplyAdd(LoadConstant(head.Query(query) + v * Lanes(), query_lanes[v]),
                                  Load(key + v * Lanes(), query_lanes[v]), products[i]);
      }
    }
    const Vec scores =
        Select(FirstLanes(count),
               head.Apply(a.before_softmax, TotalOfEach(products), query, first_key, count, false),
               -kInfinity);
    const Vec before = highest, now = AcrossLanes(AtLeast(before, scores), AtLeast);
    const Vec correction = Exp(before - now), powers = ExpOfNegative(scores - now);
    highest.Set(now);
    total.Set(MultiplyAdd(total, correction, powers));
    Store(weights, head.Apply(a.after_softmax, powers, query, first_key, count, false), Lanes());
    for (Var& sum : sums) sum.Set(sum * correction);
    AddOuterProducts(
        sums, static_cast<int>(sums.size()), count, [&](int, Int i) { return weights + i; },
        [&](int v, Int i) {
          return Load(head.Value(first_key + i) + v * Lanes(), value_lanes[v]);
        });
  });
  const Vec factor = 1 / AcrossLanes(total, Reducer::Sum().combine);
  for (int v = 0; v < std::ssize(sums); ++v)
    head.Write(query, v * Lanes(), value_lanes[v], sums[v] * factor);
}

}  // namespace

bool HasLanePerQuery(VectorUnit unit, const Attention& a) {
  constexpr int64_t kMostUnrolledVectors = 32;
  const int64_t deepest = std::max<int64_t>(a.query.columns().size, a.value.columns().size);
  return RowsOf(a.query).size.typical() > unit.lanes / 4 ||
         deepest > kMostUnrolledVectors * unit.lanes;
}

Kernel GenerateAttention(VectorUnit unit, const Attention& a, const Output& output) {
  const Extent heads = BatchOf(a.query).size(), queries = RowsOf(a.query).size;
  const Count cycles(RowsOf(a.key).size * (a.query.columns().size + a.value.columns().size),
                     unit.lanes, heads * queries);
  if (!HasLanePerQuery(unit, a)) {
    const auto compute = [&](Int task) {
      ComputeOneQuery(a, Head(a, output, task / queries), task % queries);
    };
    return {Record(unit, compute), heads * queries, cycles};
  }
  // A wider tile loads less for each product, but has more idle lanes at the end.
  constexpr int64_t kManyQueries = 256;
  const int vectors = queries.typical() >= kManyQueries ? 3 : 2, width = vectors * unit.lanes;
  const auto compute = [&](Int task) {
    const Int tiles = Ceiling(queries, width);
    const Head head(a, output, task / tiles);
    QueryTile(a, head, task % tiles * width, vectors, /*rows=*/unit.registers / 4).Compute();
  };
  return {Record(unit, compute),
          {queries, width, heads},
          cycles,
          QueryTile::ScratchFloats(a, width, unit.lanes)};
}

}  // namespace graphwright::jit
