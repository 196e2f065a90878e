#include "backend/cuda/simulator/simulated_warp.h"

#include <atomic>
#include <cmath>
#include <cstring>
#include <functional>

#include "support/status.h"

namespace graphwright::jit::cuda {
namespace {

using enum Opcode;
using Kind = DecodedKernel::Kind;

constexpr int kLongestAccess = 16;

// Applies `function` to each lane, as a `Number`.
template <typename Number, typename Function, typename... Operands>
void Map(Lanes& result, Function function, const Operands&... operands) {
  Lanes computed;
  for (int lane = 0; lane < kWarpLanes; ++lane) {
    const auto value = function(std::bit_cast<Number>(operands[lane])...);
    if constexpr (std::is_same_v<decltype(value), const float>) {
      computed[lane] = BitsOf(value);
    } else {
      computed[lane] = static_cast<uint32_t>(value);
    }
  }
  result = computed;
}

// In two factors, as the generated code does it.
float Scale(float x, float exponent) {
  if (std::isnan(exponent)) return exponent;
  const auto power = [](int n) { return AsFloat(BitsOf(1) + (static_cast<uint32_t>(n) << 23)); };
  const int whole = static_cast<int>(exponent);
  return x * power(whole >> 1) * power(whole - (whole >> 1));
}

uint32_t RoundedToTf32(float x) {
  return std::isfinite(x) ? (BitsOf(x) + 0x1000) & ~0x1fff : BitsOf(x);
}

absl::Status NotOnGpu(Opcode opcode) {
  return Internal("a GPU has no instruction for opcode ", static_cast<int>(opcode));
}

}  // namespace

SimulatedWarp::SimulatedWarp(const BlockContext& block)
    : block_(block),
      kernel_(block.kernel),
      numbers_(kernel_.program.size()),
      registers_(std::max(kernel_.num_slots, 1)) {}

void SimulatedWarp::Start(int64_t task) {
  task_ = task;
  position_ = 0;
}

absl::Status SimulatedWarp::Advance() {
  while ((position_ = kernel_.facts[position_].next) < std::ssize(kernel_.program)) {
    const int id = position_++;
    const Instruction& instruction = kernel_.program[id];
    if (instruction.opcode == kBarrier) break;
    const bool is_number = kernel_.facts[id].kind == Kind::kNumber;
    if (absl::Status status = is_number ? OnNumbers(instruction, id) : OnVectors(instruction, id);
        !status.ok()) {
      return InContext(status, "warp ", task_);
    }
  }
  return absl::OkStatus();
}

const Region& SimulatedWarp::RegionOf(int pointer) const {
  const int region = kernel_.facts[pointer].region;
  return region >= 0 ? block_.arguments[region] : block_.shared[~region];
}

Accessor SimulatedWarp::AccessorFor(int lane) const {
  return {static_cast<int>(task_ % kernel_.warps_per_block) * kWarpLanes + lane, block_.epoch};
}

template <size_t kCount>
std::array<const Lanes*, kCount> SimulatedWarp::BundleAt(int id) {
  const Instruction& bundle = kernel_.program[id];
  const std::array parts = {bundle.a, bundle.b, bundle.c, bundle.d};
  std::array<const Lanes*, kCount> vectors = {};
  for (size_t i = 0; i < kCount && parts[i] != Instruction::kNone; ++i) {
    vectors[i] = &VectorAt(parts[i]);
  }
  return vectors;
}

absl::Status SimulatedWarp::OnNumbers(const Instruction& instruction, int id) {
  const auto number = [&](int operand) { return numbers_[std::max(operand, 0)]; };
  const int64_t a = number(instruction.a), b = number(instruction.b), i = instruction.i;
  const int partner = kernel_.facts[id].partner;
  int64_t& result = numbers_[id];
  // clang-format off
  switch (instruction.opcode) {
    case kInteger: result = i; break;
    case kFirstTask: result = task_; break;
    case kEndTask: result = std::min(task_ + 1, block_.call.tasks); break;
    case kArgument: case kShared: result = 0; break;
    case kSize: result = static_cast<int64_t>(block_.call.arguments[i]); break;
    case kAdd: case kOffset: result = a + b; break;
    case kSubtract: result = a - b; break;
    case kMultiply: result = a * b; break;
    case kDivide: result = static_cast<int64_t>(static_cast<uint64_t>(a) / b); break;
    case kLess: result = a < b; break;
    case kEqual: result = a == b; break;
    case kBelow: result = a >= 0 && a < b; break;
    case kSelect: result = a ? b : number(instruction.c); break;
    case kBoth: result = a & b; break;
    case kEither: result = a | b; break;
    case kUniform: result = static_cast<int32_t>(VectorAt(instruction.a)[0]); break;
    case kReport: std::atomic_ref(*reinterpret_cast<int64_t*>(block_.call.arguments[i])) = a; break;
    case kFor: result = a; if (a >= b) position_ = partner + 1; break;
    case kIf: if (a == 0) position_ = partner + 1; break;
    // clang-format on
    case kEnd:
      if (const Instruction& loop = kernel_.program[partner]; loop.opcode == kFor) {
        numbers_[partner] += loop.i;
        if (numbers_[partner] < numbers_[loop.b]) position_ = partner + 1;
      }
      break;
    case kLoadInteger: {
      const int bytes = BytesOf(kernel_.facts[instruction.a].element);
      RETURN_IF_ERROR(RegionOf(instruction.a).Read(a * bytes, bytes, AccessorFor(0), &result));
      if (bytes == sizeof(int32_t)) result = static_cast<int32_t>(result);
      break;
    }
    default:
      return NotOnGpu(instruction.opcode);
  }
  return absl::OkStatus();
}

absl::Status SimulatedWarp::OnVectors(const Instruction& instruction, int id) {
  const auto vector = [&](int operand) -> Lanes& { return VectorAt(std::max(operand, 0)); };
  const Lanes &a = vector(instruction.a), &b = vector(instruction.b), &c = vector(instruction.c);
  Lanes& y = VectorAt(id);
  const int64_t i = instruction.i;
  const bool on_floats = kernel_.facts[std::max(instruction.a, 0)].kind == Kind::kFloats;
  const auto arithmetic = [&](auto function) {
    on_floats ? Map<float>(y, function, a, b) : Map<uint32_t>(y, function, a, b);
  };
  const auto comparison = [&](auto function) {
    on_floats ? Map<float>(y, function, a, b) : Map<int32_t>(y, function, a, b);
  };
  const auto element = static_cast<Element>(i);
  using U = uint32_t;
  // clang-format off
  switch (instruction.opcode) {
    case kSplat: y.fill(static_cast<U>(i)); break;
    case kSpread: y.fill(static_cast<U>(numbers_[instruction.a])); break;
    case kToVector: y.fill(BitsOf(static_cast<float>(numbers_[instruction.a]))); break;
    case kLaneNumbers: for (int lane = 0; lane < kWarpLanes; ++lane) y[lane] = lane; break;
    case kExchange: for (int lane = 0; lane < kWarpLanes; ++lane) y[lane] = a[lane ^ i]; break;
    case kAdd: arithmetic(std::plus()); break;
    case kSubtract: arithmetic(std::minus()); break;
    case kMultiply: arithmetic(std::multiplies()); break;
    case kDivide: arithmetic(std::divides()); break;
    case kLess: comparison(std::less()); break;
    case kEqual: comparison(std::equal_to()); break;
    case kBelow: Map<U>(y, std::less(), a, b); break;
    case kBoth: Map<U>(y, std::bit_and(), a, b); break;
    case kEither: Map<U>(y, std::bit_or(), a, b); break;
    case kSelect: Map<U>(y, [](U mask, U x, U z) { return mask != 0 ? x : z; }, a, b, c); break;
    case kShiftLeft: Map<U>(y, [](U x, U bits) { return x << bits; }, a, b); break;
    case kShiftRight: Map<int32_t>(y, [](int32_t x, int32_t bits) { return x >> bits; }, a, b); break;
    case kMultiplyAdd: Map<float>(y, [](float x, float w, float z) { return std::fma(x, w, z); }, a, b, c); break;
    case kNegate: Map<float>(y, std::negate(), a); break;
    case kAbs: Map<float>(y, [](float x) { return std::abs(x); }, a); break;
    case kCopySign: Map<float>(y, [](float x, float sign) { return std::copysign(x, sign); }, a, b); break;
    case kSqrt: Map<float>(y, [](float x) { return std::sqrt(x); }, a); break;
    case kFloor: Map<float>(y, [](float x) { return std::floor(x); }, a); break;
    case kCeil: Map<float>(y, [](float x) { return std::ceil(x); }, a); break;
    case kRoundEven: Map<float>(y, [](float x) { return std::nearbyint(x); }, a); break;
    case kScale: Map<float>(y, [](float x, float n) { return Scale(x, n); }, a, b); break;
    case kRoundTo: Map<U>(y, [&](U x) { return Widened(Narrowed(x, element), element); }, a); break;
    case kRoundToTf32: Map<float>(y, [](float x) { return RoundedToTf32(x); }, a); break;
    case kPackHalves: Map<U>(y, [](U low, U high) { return Narrowed(low, Element::kF16) | Narrowed(high, Element::kF16) << 16; }, a, b); break;
    case kToIntegers: Map<float>(y, [](float x) { return std::abs(x) < 0x1p31F ? static_cast<int32_t>(x) : 0; }, a); break;
    case kToFloats: Map<int32_t>(y, [](int32_t x) { return static_cast<float>(x); }, a); break;
    case kVariable: case kGet: y = a; break;
    case kSet: vector(instruction.a) = b; break;
    case kLoadEach: return Load(instruction, &y);
    case kStoreEach: return Store(instruction);
    // clang-format on
    case kMatrixProduct:
      MultiplyMatrices(static_cast<MatrixFactors>(i), BundleAt<4>(instruction.a),
                       BundleAt<2>(instruction.b), BundleAt<4>(instruction.c), &y);
      break;
    default:
      return NotOnGpu(instruction.opcode);
  }
  return absl::OkStatus();
}

absl::Status SimulatedWarp::Load(const Instruction& instruction, Lanes* results) {
  const Element element = kernel_.facts[instruction.a].element;
  const int count = static_cast<int>(instruction.i), bytes = BytesOf(element);
  if (count * bytes > kLongestAccess) return Internal("a lane loads ", count * bytes, " bytes");
  const Region& region = RegionOf(instruction.a);
  const Lanes& offsets = VectorAt(instruction.b);
  const Accessor first = AccessorFor(0);
  for (int lane = 0; lane < kWarpLanes; ++lane) {
    char stored[kLongestAccess + sizeof(uint64_t)] = {};
    if (instruction.c == Instruction::kNone || VectorAt(instruction.c)[lane] != 0) {
      const int64_t offset = numbers_[instruction.a] + static_cast<int32_t>(offsets[lane]);
      RETURN_IF_ERROR(
          region.Read(offset * bytes, count * bytes, {first.thread + lane, first.epoch}, stored));
    }
    for (int i = 0; i < count; ++i) {
      uint64_t bits = 0;
      std::memcpy(&bits, stored + i * bytes, sizeof(bits));
      results[i][lane] = bytes == sizeof(float)
                             ? static_cast<uint32_t>(bits)
                             : Widened(bits, element, static_cast<Narrowing>(instruction.j));
    }
  }
  return absl::OkStatus();
}

absl::Status SimulatedWarp::Store(const Instruction& instruction) {
  const Element element = kernel_.facts[instruction.a].element;
  const int count = static_cast<int>(instruction.i), bytes = BytesOf(element);
  if (count * bytes > kLongestAccess) return Internal("a lane stores ", count * bytes, " bytes");
  const std::array<const Lanes*, 4> values = BundleAt<4>(instruction.d);
  for (int lane = 0; lane < kWarpLanes; ++lane) {
    if (instruction.c != Instruction::kNone && VectorAt(instruction.c)[lane] == 0) continue;
    char stored[kLongestAccess + sizeof(uint64_t)];
    for (int i = 0; i < count; ++i) {
      const uint64_t bits = Narrowed((*values[i])[lane], element);
      std::memcpy(stored + i * bytes, &bits, sizeof(bits));
    }
    const int64_t offset =
        numbers_[instruction.a] + static_cast<int32_t>(VectorAt(instruction.b)[lane]);
    RETURN_IF_ERROR(
        RegionOf(instruction.a).Write(offset * bytes, count * bytes, AccessorFor(lane), stored));
  }
  return absl::OkStatus();
}

}  // namespace graphwright::jit::cuda
