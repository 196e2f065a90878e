#include "ir/dtype.h"

#include <cmath>
#include <iterator>

namespace graphwright {
namespace {

enum class Kind { kOther, kFloat, kSigned, kUnsigned, kComplex };

struct Description {
  std::string_view name;
  int bytes = 0;
  Kind kind = Kind::kOther;
  int fraction_bits = 0;
};

// Indexed by the type's number.
constexpr Description kDescriptions[] = {
    {"unknown"},
    {"f32", 4, Kind::kFloat, 23},
    {"f64", 8, Kind::kFloat, 52},
    {"i32", 4, Kind::kSigned},
    {"u8", 1, Kind::kUnsigned},
    {"i16", 2, Kind::kSigned},
    {"i8", 1, Kind::kSigned},
    {"string"},
    {"c64", 8, Kind::kComplex, 23},
    {"i64", 8, Kind::kSigned},
    {"bool", 1},
    {"qint8", 1},
    {"quint8", 1},
    {"qint32", 4},
    {"bf16", 2, Kind::kFloat, 7},
    {"qint16", 2},
    {"quint16", 2},
    {"u16", 2, Kind::kUnsigned},
    {"c128", 16, Kind::kComplex, 52},
    {"f16", 2, Kind::kFloat, 10},
    {"resource"},
    {"variant"},
    {"u32", 4, Kind::kUnsigned},
    {"u64", 8, Kind::kUnsigned},
    {"float8_e5m2", 1},
    {"float8_e4m3fn", 1},
    {"float8_e4m3fnuz", 1},
    {"float8_e4m3b11fnuz", 1},
    {"float8_e5m2fnuz", 1},
    {"i4", 1},
    {"u4", 1},
    {"i2", 1},
    {"u2", 1},
};

Description Describe(DType dtype) {
  const auto number = static_cast<size_t>(dtype);
  return number < std::size(kDescriptions) ? kDescriptions[number] : Description{};
}

}  // namespace

std::string DTypeName(DType dtype) {
  const std::string_view name = Describe(dtype).name;
  return name.empty() ? "dtype" + std::to_string(static_cast<int>(dtype)) : std::string(name);
}

std::optional<DType> ParseDType(std::string_view name) {
  for (size_t number = 0; number < std::size(kDescriptions); ++number) {
    if (kDescriptions[number].name == name) return static_cast<DType>(number);
  }
  return std::nullopt;
}

int ByteWidth(DType dtype) { return Describe(dtype).bytes; }
bool IsFloat(DType dtype) { return Describe(dtype).kind == Kind::kFloat; }
bool IsUnsigned(DType dtype) { return Describe(dtype).kind == Kind::kUnsigned; }
bool IsInteger(DType dtype) { return Describe(dtype).kind == Kind::kSigned || IsUnsigned(dtype); }
bool IsComplex(DType dtype) { return Describe(dtype).kind == Kind::kComplex; }
bool IsHandle(DType dtype) { return dtype == DType::kResource || dtype == DType::kVariant; }
bool IsReal(DType dtype) { return IsFloat(dtype) || IsInteger(dtype) || dtype == DType::kBool; }
double Epsilon(DType dtype) { return std::ldexp(1.0, -Describe(dtype).fraction_bits); }

bool CanHold(DType dtype, double number) {
  if (!IsInteger(dtype)) return true;
  const double count = std::ldexp(1.0, 8 * ByteWidth(dtype));
  const double lowest = IsUnsigned(dtype) ? 0 : -count / 2;
  return std::trunc(number) >= lowest && number < lowest + count;
}

}  // namespace graphwright
