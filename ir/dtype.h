#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace graphwright {

// An element type. The numbers are those of a GraphDef, so a type without a name here (a float8,
// a reference type) still passes through unchanged.
enum class DType : int32_t {
  kUnknown = 0,  // The result of an op that we know nothing about.
  kF32 = 1,
  kF64 = 2,
  kI32 = 3,
  kU8 = 4,
  kI16 = 5,
  kI8 = 6,
  kString = 7,
  kC64 = 8,
  kI64 = 9,
  kBool = 10,
  kQInt8 = 11,
  kQUInt8 = 12,
  kQInt32 = 13,
  kBF16 = 14,
  kQInt16 = 15,
  kQUInt16 = 16,
  kU16 = 17,
  kC128 = 18,
  kF16 = 19,
  kResource = 20,
  kVariant = 21,  // Tensor lists, among others.
  kU32 = 22,
  kU64 = 23,
};

// "f32", "i64", "bool", ...
std::string DTypeName(DType dtype);
std::optional<DType> ParseDType(std::string_view name);

// Bytes per element; 0 for strings, handles and types that we cannot hold.
int ByteWidth(DType dtype);

bool IsFloat(DType dtype);
bool IsInteger(DType dtype);  // Not bool, and not TensorFlow's qint types.
bool IsUnsigned(DType dtype);
bool IsComplex(DType dtype);
bool IsHandle(DType dtype);  // A resource or a variant.
// Whether Tensor::DoubleAt and its kin can read it: floats, integers and bool.
bool IsReal(DType dtype);

// The distance from 1 to the next number of a float type.
double Epsilon(DType dtype);
// Whether a cast of `number` to a real type is defined. Only an integer type can be too narrow.
bool CanHold(DType dtype, double number);

template <typename Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(DTypeName(dtype));
}

}  // namespace graphwright
