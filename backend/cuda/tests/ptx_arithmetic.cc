#include "backend/cuda/tests/ptx_arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>

#include "Eigen/Core"

namespace graphwright::ptx {
namespace {

using Wide = __int128;

// A u64 does not fit an int64.
Wide WideOf(uint64_t bits, Type type) {
  return type.kind != 's' && type.bits == 64 ? Wide{bits} : Wide{IntegerOf(bits, type)};
}

double Flushed(double x, bool flushes) {
  return flushes && std::abs(x) < std::numeric_limits<float>::min() ? std::copysign(0.0, x) : x;
}

// The register of operand `index`, or the first for one that is absent.
int At(const Instruction& in, size_t index) {
  return in.operands[index < in.operands.size() ? index : 0];
}

Operation OnFloats(const Instruction& in) {
  using Function = double (*)(double, double, double);
  static const std::map<std::string, Function> kFunctions = {
      {"add", [](double a, double b, double) { return a + b; }},
      {"sub", [](double a, double b, double) { return a - b; }},
      {"mul", [](double a, double b, double) { return a * b; }},
      {"div", [](double a, double b, double) { return a / b; }},
      {"fma", [](double a, double b, double c) -> double { return std::fmaf(a, b, c); }},
      {"rcp", [](double a, double, double) { return 1 / a; }},
      {"sqrt", [](double a, double, double) { return std::sqrt(a); }},
      {"neg", [](double a, double, double) { return -a; }},
      {"abs", [](double a, double, double) { return std::abs(a); }},
      {"min", [](double a, double b, double) { return std::fmin(a, b); }},
      {"max", [](double a, double b, double) { return std::fmax(a, b); }},
      {"copysign", [](double sign, double b, double) { return std::copysign(b, sign); }}};
  const auto found = kFunctions.find(in.name);
  if (found == kFunctions.end() || in.Has("approx") || in.Has("full")) return nullptr;
  // Without a rounding mode, the assembler may fuse a product and a sum.
  if ((in.name == "add" || in.name == "sub" || in.name == "mul") && !in.Has("rn")) return nullptr;
  return [function = found->second, type = in.types[0], flushes = in.Has("ftz"),
          keeps_nan = in.Has("NaN"), d = At(in, 0), a = At(in, 1), b = At(in, 2),
          c = At(in, 3)](uint64_t* r) {
    const auto read = [&](int index) { return Flushed(FloatOf(r[index], type), flushes); };
    const double y =
        keeps_nan && std::isunordered(read(a), read(b)) ? NAN : function(read(a), read(b), read(c));
    r[d] = std::isnan(y) ? (1ULL << (type.bits - 1)) - 1 : BitsOf(Flushed(y, flushes), type);
  };
}

Operation OnIntegers(const Instruction& in) {
  using Function = Wide (*)(Wide, Wide, Wide);
  static const std::map<std::string, Function> kFunctions = {
      {"add", [](Wide a, Wide b, Wide) { return a + b; }},
      {"sub", [](Wide a, Wide b, Wide) { return a - b; }},
      {"mul", [](Wide a, Wide b,
                 Wide) { return static_cast<Wide>(static_cast<unsigned __int128>(a) * b); }},
      {"mad", [](Wide a, Wide b, Wide c) { return a * b + c; }},
      {"div", [](Wide a, Wide b, Wide) { return b == 0 ? -1 : a / b; }},
      {"rem", [](Wide a, Wide b, Wide) { return b == 0 ? -1 : a % b; }},
      {"neg", [](Wide a, Wide, Wide) { return -a; }},
      {"abs", [](Wide a, Wide, Wide) { return a < 0 ? -a : a; }},
      {"min", [](Wide a, Wide b, Wide) { return std::min(a, b); }},
      {"max", [](Wide a, Wide b, Wide) { return std::max(a, b); }},
      {"and", [](Wide a, Wide b, Wide) { return a & b; }},
      {"or", [](Wide a, Wide b, Wide) { return a | b; }},
      {"xor", [](Wide a, Wide b, Wide) { return a ^ b; }},
      {"not", [](Wide a, Wide, Wide) { return ~a; }},
      {"shl", [](Wide a, Wide b, Wide) { return a << std::min<uint32_t>(b, 64); }},
      {"shr", [](Wide a, Wide b, Wide) { return a >> std::min<uint32_t>(b, 64); }}};
  const auto found = kFunctions.find(in.name);
  if (found == kFunctions.end() || in.Has("relu") || in.Has("sat")) return nullptr;
  const Type type = in.types[0], addend = {type.kind, type.bits * (in.Has("wide") ? 2 : 1)};
  return [function = found->second, type, addend, shift = in.Has("hi") ? type.bits : 0,
          d = At(in, 0), a = At(in, 1), b = At(in, 2), c = At(in, 3)](uint64_t* r) {
    r[d] = function(WideOf(r[a], type), WideOf(r[b], type), WideOf(r[c], addend)) >> shift;
  };
}

Operation Compare(const Instruction& in) {
  enum { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };
  static const std::map<std::string, int> kOutcomes = {
      {"lt", 1},  {"eq", 2},  {"le", 3},   {"gt", 4},   {"ne", 5},   {"ge", 6},   {"num", 7},
      {"nan", 8}, {"ltu", 9}, {"equ", 10}, {"leu", 11}, {"gtu", 12}, {"neu", 13}, {"geu", 14}};
  if (in.operands.size() != 3 || in.types.empty() || !kOutcomes.contains(in.modifiers[1]))
    return nullptr;
  return [wanted = kOutcomes.at(in.modifiers[1]), type = in.types[0], flushes = in.Has("ftz"),
          d = At(in, 0), a = At(in, 1), b = At(in, 2)](uint64_t* r) {
    const auto outcome = [](auto x, auto y) {
      return x < y ? kLess : x == y ? kEqual : x > y ? kGreater : kUnordered;
    };
    const auto number = [&](int index) { return Flushed(FloatOf(r[index], type), flushes); };
    r[d] = (wanted & (type.kind == 'f' ? outcome(number(a), number(b))
                                       : outcome(WideOf(r[a], type), WideOf(r[b], type)))) != 0;
  };
}

Operation Convert(const Instruction& in) {
  constexpr Type kFloat = {'f', 32}, kHalf = {'f', 16};
  const int d = At(in, 0), a = At(in, 1), b = At(in, 2);
  if (in.Has("tf32")) {
    return [=](uint64_t* r) {
      r[d] = std::isfinite(FloatOf(r[a], kFloat)) ? (r[a] + 0x1000) & ~0x1fff : r[a];
    };
  }
  if (in.Has("f16x2")) {
    return [=](uint64_t* r) {
      r[d] = BitsOf(FloatOf(r[a], kFloat), kHalf) << 16 | BitsOf(FloatOf(r[b], kFloat), kHalf);
    };
  }
  if (in.types.size() != 2 || in.Has("sat")) return nullptr;
  const Type to = in.types[0], from = in.types[1];
  if (from.kind != 'f') {
    return [=](uint64_t* r) {
      const Wide x = WideOf(r[a], from);
      r[d] = to.kind == 'f' ? BitsOf(static_cast<float>(x), to) : IntegerOf(x, to);
    };
  }
  using Rounding = double (*)(double);
  const Rounding round = in.Has("rzi")   ? Rounding{std::trunc}
                         : in.Has("rmi") ? Rounding{std::floor}
                         : in.Has("rpi") ? Rounding{std::ceil}
                         : in.Has("rni") ? Rounding{std::nearbyint}
                                         : [](double x) { return x; };
  return [=, flushes = in.Has("ftz")](uint64_t* r) {
    const double x = round(Flushed(FloatOf(r[a], from), flushes));
    const double end = std::ldexp(1, to.bits - (to.kind == 's'));
    r[d] = to.kind == 'f'  ? BitsOf(x, to)
           : std::isnan(x) ? 0
                           : static_cast<uint64_t>(static_cast<Wide>(
                                 std::clamp(x, to.kind == 's' ? -end : 0, end - 1)));
  };
}

// With braces on one side, it cuts a register into pieces or joins them.
Operation Move(const Instruction& in) {
  const int pieces = static_cast<int>(in.operands.size()) - 1, bits = in.types[0].bits / pieces;
  return [operands = in.operands, cuts = in.first_count > 1, pieces, bits](uint64_t* r) {
    uint64_t whole = cuts ? r[operands[pieces]] : 0;
    for (int i = 0; i < pieces; ++i) {
      if (cuts) r[operands[i]] = whole >> i * bits;
      if (!cuts)
        whole |= static_cast<uint64_t>(IntegerOf(r[operands[i + 1]], {'b', bits})) << i * bits;
    }
    if (!cuts) r[operands[0]] = whole;
  };
}

Operation OnBits(const Instruction& in) {
  const int d = At(in, 0), a = At(in, 1), b = At(in, 2), c = At(in, 3);
  if (in.name == "selp") return [=](uint64_t* r) { r[d] = r[c] & 1 ? r[a] : r[b]; };
  if (in.name == "bfe") {
    return [=, type = in.types[0]](uint64_t* r) {
      r[d] = IntegerOf(IntegerOf(r[a], type) >> r[b], {type.kind, static_cast<int>(r[c])});
    };
  }
  if (in.name != "prmt" || in.modifiers.size() != 2) return nullptr;
  return [=](uint64_t* r) {
    const uint64_t bytes = r[b] << 32 | static_cast<uint32_t>(r[a]), selectors = r[c];
    r[d] = 0;
    for (int i = 0; i < 4; ++i) {
      const uint64_t selector = selectors >> 4 * i, byte = bytes >> 8 * (selector & 7) & 0xff;
      r[d] |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
  };
}

}  // namespace

int64_t IntegerOf(uint64_t bits, Type type) {
  const int unused = 64 - type.bits;
  return type.kind == 's' ? static_cast<int64_t>(bits << unused) >> unused
                          : static_cast<int64_t>(bits << unused >> unused);
}

double FloatOf(uint64_t bits, Type type) {
  if (type.bits == 16)
    return static_cast<float>(std::bit_cast<Eigen::half>(static_cast<uint16_t>(bits)));
  return std::bit_cast<float>(static_cast<uint32_t>(bits));
}

uint64_t BitsOf(double number, Type type) {
  const auto single = static_cast<float>(number);
  return type.bits == 16 ? std::bit_cast<uint16_t>(Eigen::half(single))
                         : std::bit_cast<uint32_t>(single);
}

Operation ArithmeticOf(const Instruction& in) {
  if (in.name == "cvt") return Convert(in);
  if (in.name == "setp") return Compare(in);
  if (in.types.size() != 1) return nullptr;
  if (in.name == "mov" || (in.name == "ld" && in.Has("param"))) return Move(in);
  if (Operation operation = OnBits(in)) return operation;
  return in.types[0].kind == 'f' ? OnFloats(in) : OnIntegers(in);
}

}  // namespace graphwright::ptx
