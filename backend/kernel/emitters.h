// Emitters say how a node becomes generated code. They see no empty tensor except a constant list
// of integers, and open sizes only if their row says that they take them.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "backend/kernel/code.h"
#include "backend/kernel/layout.h"
#include "ir/node.h"

namespace graphwright::jit {

// The dtypes that a node's results and inputs may have. Integer constants are always allowed.
enum class DTypes {
  kFloat32,
  kAnyLane,  // What a 32-bit lane can hold: f32, f16, bf16, i32, i16, i8, u8 and bool.
  kAnyLaneOrInt64,
};

using NodeTest = bool (*)(const Node& node);

// Whether the node is pure, and has such dtypes and the shapes that all emitters need. If it has
// open sizes, it must also pass `fits_open`. Inference lets two open sizes pass as equal, and
// kernels check nothing, so that test has to prove that the node is valid for all sizes.
bool Fits(const Node& node, DTypes dtypes, NodeTest fits_open = nullptr);

// Tests for `fits_open`. The first is for an op that is valid whatever its sizes.
inline bool AnySizes(const Node&) { return true; }
bool OperandsBroadcast(const Node& node);
// Whether each axis of `operand` has the size 1 or that of its counterpart in `result`.
bool BroadcastsTo(std::span<const Dim> operand, std::span<const Dim> result);

template <typename Emitter>
struct EmitterRow {
  std::string_view op;
  Emitter emitter;
  NodeTest accepts = nullptr;  // Null if it takes every form of the op.
  DTypes dtypes = DTypes::kFloat32;
  NodeTest fits_open = nullptr;  // Null if it needs fixed sizes.
};

template <typename Emitter>
class EmitterTable {
 public:
  explicit EmitterTable(std::initializer_list<std::vector<EmitterRow<Emitter>>> families) {
    for (const auto& family : families) {
      for (const auto& row : family) rows_[row.op].push_back(row);
    }
  }

  bool Has(std::string_view op) const { return rows_.contains(op); }
  // The emitter in the first row that takes the node, or null.
  const Emitter* Find(const Node& node) const {
    const auto found = rows_.find(node.op().name);
    if (found == rows_.end()) return nullptr;
    for (const auto& row : found->second) {
      if (Fits(node, row.dtypes, row.fits_open) && (!row.accepts || row.accepts(node)))
        return &row.emitter;
    }
    return nullptr;
  }

 private:
  absl::flat_hash_map<std::string_view, std::vector<EmitterRow<Emitter>>> rows_;
};

// An elementwise op, which becomes a term of a Formula.
struct ElementwiseEmitter {
  Vec (*function)(const Node& node, std::span<const Vec> inputs);
  int instructions = 1;  // An estimate, for the cost models.
  // How it reads an int64 input. Null if it takes none.
  Narrowing (*narrowing)(const Node& node) = nullptr;
};

using ElementwiseRow = EmitterRow<ElementwiseEmitter>;
std::vector<ElementwiseRow> FloatEmitters();
std::vector<ElementwiseRow> IntegerEmitters();
const EmitterTable<ElementwiseEmitter>& ElementwiseTable();  // Of both.

// Questions about nodes that several emitters ask.
int AxisOf(int64_t axis, Value value);  // Resolves a negative axis.
bool IsChannelsLast(const Node& node);
bool IsFiniteConstant(Value value);
// The tensor's first element as a lane holds it: a float, or the bits of an integer.
float LaneOf(const Tensor& tensor);
struct IntegerRange {
  int64_t lowest, highest;
};
// The bounds of an int32 value that is a constant or a widened quantized tensor.
std::optional<IntegerRange> RangeOf(Value value);
template <typename Integer>
bool HoldsOnly(Value value) {
  const std::optional<IntegerRange> range = RangeOf(value);
  return range && std::in_range<Integer>(range->lowest) && std::in_range<Integer>(range->highest);
}
bool ReadsPadding(const Node& node);
std::vector<SlidingAxis> SlidesOver(const Node& node, const Layout& images);
ImageWindow WindowOver(const Node& node, const Layout& images);

}  // namespace graphwright::jit
