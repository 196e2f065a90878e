#include "backend/cuda/kernels/reduction.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "backend/kernel/vector_math.h"

namespace graphwright::jit::cuda {
namespace {

// A lane loads this many elements at a time, so that they wait for memory together.
constexpr int kElementsAtOnce = 4;
constexpr int kMostWarps = 16;

// The members of a team are `lanes` neighbouring lanes in each of a block's `warps`.
struct TeamShape {
  // With `are_neighbours`, the elements of neighbouring results lie side by side, and so lanes had
  // better take different results.
  TeamShape(Extent elements, bool are_neighbours) {
    const auto wanted = static_cast<uint64_t>(CeilDiv(elements.typical(), kElementsAtOnce));
    const int64_t members = static_cast<int64_t>(std::bit_ceil(wanted));
    lanes = are_neighbours       ? 1
            : elements.is_open() ? kWarpLanes
                                 : std::min<int64_t>(members, kWarpLanes);
    warps = std::clamp<int64_t>(members / lanes, 1, kMostWarps);
  }

  int members() const { return lanes * warps; }
  int teams_per_block() const { return kWarpLanes / lanes; }

  int lanes;
  int warps;
};

// A term of a total, from an element and its position. `exists` masks any further loads.
using ElementFunction = std::function<Vec(Vec element, Index position, Mask exists)>;

Vec Unchanged(Vec element, Index, Mask) { return element; }

// The lanes that work on one sequence of elements.
class Team {
 public:
  // The sequence has up to `length` elements. A position is that of `elements`, and begins at
  // `first`.
  struct Sequence {
    Index origin;
    Layout elements;
    Mask exists;
    Extent length;
    Index first = 0;
  };

  Team(TeamShape shape, Int task, const Array& input,
       const std::function<Sequence(Index team)>& sequence_of)
      : shape_(shape),
        input_(input),
        warp_(task % shape.warps),
        number_(Index(task / shape.warps) * shape.teams_per_block() + Lane() / shape.lanes),
        member_(warp_ * shape.lanes + Lane() % shape.lanes),
        sequence_(sequence_of(number_)) {}

  Index number() const { return number_; }
  Mask is_leader() const { return InRange(member_, 1); }

  // Reduces `function` of the elements, and gives the total to every member.
  Vec Total(const Reducer& reducer, const ElementFunction& function = Unchanged) const {
    Vec total = Reduce(reducer, Rounds(), [&](Int round) {
      Vec sum = reducer.identity;
      ForElements(round, [&](Vec element, Index position, Mask exists) {
        sum = Select(exists, reducer.combine(sum, function(element, position, exists)), sum);
      });
      return sum;
    });
    for (int bit = 1; bit < shape_.lanes; bit *= 2) {
      total = reducer.combine(total, Exchange(total, bit));
    }
    if (shape_.warps == 1) return total;
    const Ptr parts = SharedFloats(int64_t{shape_.warps} * kWarpLanes);
    StoreEach(parts, warp_ * kWarpLanes + Lane(), {{total}});
    Barrier();
    total = reducer.identity;
    for (int warp = 0; warp < shape_.warps; ++warp) {
      total = reducer.combine(total, LoadShared(parts, Lane() + warp * kWarpLanes, 1)[0]);
    }
    return total;
  }

  // Writes `function` of each element to the team's row of the result.
  void WriteRow(const Epilogue& epilogue, const ElementFunction& function) const {
    For(0, Rounds(), [&](Int round) {
      std::vector<Epilogue::Run> runs;
      ForElements(round, [&](Vec element, Index position, Mask exists) {
        runs.push_back({number_, position, {function(element, position, exists)}});
      });
      epilogue.Write(runs, epilogue.all_rows(), epilogue.all_columns());
    });
  }

  void WriteResult(const Epilogue& epilogue, Vec value) const {
    const Index columns = epilogue.all_columns().size;
    epilogue.Write({number_ / columns, number_ % columns, {value}}, is_leader());
  }

 private:
  // After a single round the elements are in registers, since equal loads are one.
  Int Rounds() const {
    return Ceiling(sequence_.length, int64_t{shape_.members()} * kElementsAtOnce);
  }

  void ForElements(Int round, const std::function<void(Vec, Index, Mask)>& body) const {
    const auto& [origin, elements, has_sequence, length, first] = sequence_;
    for (int i = 0; i < kElementsAtOnce; ++i) {
      const Index own = (Index(round) * kElementsAtOnce + i) * shape_.members() + member_;
      const Mask exists =
          has_sequence & InRange(own, length) & InRange(first + own, elements.size());
      body(input_.At(origin + elements.OffsetOf(first + own), exists), first + own, exists);
    }
  }

  const TeamShape shape_;
  const Array& input_;
  const Index warp_;
  const Index number_;
  const Index member_;
  const Sequence sequence_;
};

Kernel ForTeams(TeamShape shape, Extent teams, const std::function<void(Int task)>& body) {
  return {shape.warps > 1 ? RecordBlocks(shape.warps, body) : RecordWarps(body),
          {teams, shape.teams_per_block(), shape.warps}};
}

Kernel ForEachRow(const Array& input, const std::function<void(const Team&)>& body) {
  const Layout rows = input.layout.rows();
  const Axis columns = input.layout.columns();
  const TeamShape shape(columns.size, /*are_neighbours=*/false);
  return ForTeams(shape, rows.size(), [&](Int task) {
    body(Team(shape, task, input, [&](Index row) {
      return Team::Sequence{
          rows.OffsetOf(row), {{columns}}, InRange(row, rows.size()), columns.size};
    }));
  });
}

TeamShape ShapeFor(const Reduction& reduction, Extent elements) {
  constexpr int64_t kFewestNeighbours = 8;  // They fill a sector of memory.
  const Axis innermost = reduction.kept.Merged().columns();
  return {elements, innermost.stride == 1 && innermost.size.typical() >= kFewestNeighbours};
}

}  // namespace

int64_t PartsOf(int multiprocessors, const Reduction& reduction) {
  constexpr int64_t kRoundsWorthALaunch = 4;
  if (reduction.reduced.size().is_open()) return 1;
  const int64_t elements = reduction.reduced.size();
  const TeamShape shape = ShapeFor(reduction, elements);
  const int64_t blocks = CeilDiv(reduction.kept.size().typical(), shape.teams_per_block());
  const int64_t rounds = CeilDiv(elements, int64_t{shape.members()} * kElementsAtOnce);
  const int64_t parts = std::min(multiprocessors / blocks, rounds);
  return rounds > kRoundsWorthALaunch && parts > 1 ? parts : 1;
}

Kernel GenerateReduction(const Reduction& reduction, int64_t parts, const Array& input,
                         const Epilogue& epilogue) {
  const Extent results = reduction.kept.size(), elements = reduction.reduced.size();
  const Extent length = parts == 1 ? elements : Extent(CeilDiv(elements, parts));
  const TeamShape shape = ShapeFor(reduction, length);
  return ForTeams(shape, results * parts, [&](Int task) {
    const Team team(shape, task, input, [&](Index number) {
      return Team::Sequence{reduction.kept.OffsetOf(parts == 1 ? number : number % results),
                            reduction.reduced, InRange(number, results * parts), length,
                            parts == 1 ? Index(0) : number / results * length};
    });
    const Vec total = team.Total(reduction.reducer);
    team.WriteResult(epilogue, reduction.reducer.averages ? total / ToVec(elements) : total);
  });
}

Kernel GenerateArgExtremum(const Array& input, bool largest, const Epilogue& epilogue) {
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  return ForEachRow(input, [&](const Team& team) {
    // The bound comes first, so that it replaces a NaN.
    const auto score = [&](Vec x, Index, Mask) { return AtLeast(kLowest, largest ? x : -x); };
    const Vec best = team.Total({AtLeast, kLowest}, score);
    const auto none = static_cast<float>(input.layout.columns().size);
    const Vec first = team.Total({AtMost, none}, [&](Vec x, Index column, Mask exists) {
      return Select(score(x, column, exists) == best, ToFloats(column.vector()), none);
    });
    team.WriteResult(epilogue, Truncate(first).bits());
  });
}

Kernel GenerateSoftmax(const Array& input, const Epilogue& epilogue) {
  return ForEachRow(input, [&](const Team& team) {
    const Vec highest = team.Total(Reducer::Max());
    const auto power = [&](Vec x, Index, Mask) { return ExpOfNegative(x - highest); };
    const Vec scale = 1 / team.Total(Reducer::Sum(), power);
    team.WriteRow(epilogue, [&](Vec x, Index column, Mask exists) {
      return power(x, column, exists) * scale;
    });
  });
}

Kernel GenerateLayerNorm(const Array& input, const Array& scale, const Array& offset, float epsilon,
                         const Epilogue& epilogue) {
  return ForEachRow(input, [&](const Team& team) {
    const Vec count = ToVec(input.layout.columns().size);
    const Vec mean = team.Total(Reducer::Sum()) / count;
    const auto squared_deviation = [&](Vec x, Index, Mask) { return (x - mean) * (x - mean); };
    const Vec gain = 1 / Sqrt(team.Total(Reducer::Sum(), squared_deviation) / count + epsilon);
    team.WriteRow(epilogue, [&](Vec x, Index column, Mask exists) {
      const Vec factor = scale.At(column, exists);
      return MultiplyAdd((x - mean) * gain, factor, offset.At(column, exists));
    });
  });
}

Kernel GenerateRmsNorm(const Array& input, const Array& scale, float epsilon,
                       const Epilogue& epilogue) {
  return ForEachRow(input, [&](const Team& team) {
    const Vec power = team.Total(Reducer::Sum(), [](Vec x, Index, Mask) { return x * x; });
    const Vec gain = 1 / Sqrt(power / ToVec(input.layout.columns().size) + epsilon);
    team.WriteRow(epilogue, [&](Vec x, Index column, Mask exists) {
      return x * gain * scale.At(column, exists);
    });
  });
}

}  // namespace graphwright::jit::cuda
