// Arithmetic kernels are written for a few wide C++ types. Narrower dtypes are widened on the way
// in and rounded or wrapped on the way out, which keeps the number of instantiations small.
#pragma once

#include <cmath>
#include <complex>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <type_traits>

#include "absl/functional/function_ref.h"
#include "ir/op_def.h"
#include "support/status.h"

namespace graphwright {

using KernelResult = absl::StatusOr<Tensors>;
using Complex = std::complex<double>;

template <typename T>
inline constexpr DType kDTypeOf = std::is_same_v<T, float>      ? DType::kF32
                                  : std::is_same_v<T, double>   ? DType::kF64
                                  : std::is_same_v<T, int64_t>  ? DType::kI64
                                  : std::is_same_v<T, uint64_t> ? DType::kU64
                                  : std::is_same_v<T, Complex>  ? DType::kC128
                                  : std::is_same_v<T, bool>     ? DType::kBool
                                                                : DType::kUnknown;

// The types that a kernel is compiled for. A dtype runs as the first that holds it.
template <typename... T>
struct Types {};
using Floats = Types<float, double>;
using Integers = Types<int64_t, uint64_t>;
using Reals = Types<float, double, int64_t, uint64_t>;
using Fields = Types<float, double, Complex>;
using Numbers = Types<float, double, int64_t, uint64_t, Complex>;
// For kernels that accumulate or only compare, where float would gain nothing.
using WideReals = Types<double, int64_t, uint64_t>;
using WideNumbers = Types<double, int64_t, uint64_t, Complex>;

// Whether `wide` is of the same kind as `dtype` and has all its values. i64 holds bool.
bool Holds(DType wide, DType dtype);

// Calls `visit` with a zero of the type that `dtype` runs as. False if there is none.
template <typename... T, typename Visitor>
bool VisitAs(Types<T...>, DType dtype, const Visitor& visit) {
  return ((Holds(kDTypeOf<T>, dtype) && (visit(T()), true)) || ...);
}

absl::Status UnsupportedDType(DType dtype);

// What a Cast gives. Shares the elements if the dtype stays.
absl::StatusOr<Tensor> Convert(const Tensor& tensor, DType dtype);

// The finite extremes of a real dtype, as scalars.
Tensor LowestOf(DType dtype);
Tensor HighestOf(DType dtype);

// An element of a real tensor.
template <typename T>
T ElementAs(const Tensor& tensor, int64_t index = 0) {
  if constexpr (std::is_integral_v<T>) return static_cast<T>(tensor.IntAt(index));
  return static_cast<T>(tensor.DoubleAt(index));
}

// Maximum and minimum that keep a NaN, as TensorFlow's do.
template <typename T>
T Larger(T x, T y) {
  return x < y || std::isnan(y) ? y : x;
}
template <typename T>
T Smaller(T x, T y) {
  return y < x || std::isnan(y) ? y : x;
}

// The product of sizes [begin, end), or of those from `begin` on.
int64_t Product(const Ints& sizes, int begin = 0, int end = -1);

inline Ints ResultSizes(const KernelCall& call, int port = 0) {
  return call.results[port].shape.sizes();
}

KernelResult OneResult(absl::StatusOr<Tensor> tensor);
KernelResult OneResult(TensorBuffer buffer);

// The same call on other inputs.
inline KernelCall WithInputs(const KernelCall& call, std::span<const Tensor> inputs) {
  return {call.op, call.attrs, inputs, call.results, call.state};
}

// The first result of another op, never a splat.
absl::StatusOr<Tensor> RunOp(std::string_view op, std::initializer_list<Tensor> inputs,
                             AttrMap attrs = {});

// All inputs and results of a call, converted to T. The results start as zeros.
template <typename T>
struct Arrays {
  std::span<const Tensor> inputs;
  std::span<TensorBuffer> results;

  const T* in(int input) const { return static_cast<const T*>(inputs[input].data()); }
  T* out(int port = 0) const { return static_cast<T*>(results[port].data()); }
};

KernelResult ComputeInDType(const KernelCall& call, DType dtype,
                            absl::FunctionRef<void(Arrays<void>)> body);

// Runs `body(Arrays<T>)`, unless every result is empty. The results' shapes must be static.
template <typename T, typename Body>
KernelResult ComputeAs(const KernelCall& call, const Body& body) {
  return ComputeInDType(call, kDTypeOf<T>,
                        [&](Arrays<void> raw) { body(Arrays<T>{raw.inputs, raw.results}); });
}

// The same, in the type of `Set` that the first input runs as.
template <typename Set, typename Body>
KernelResult Compute(const KernelCall& call, const Body& body) {
  const DType dtype = call.inputs[0].dtype();
  DType wide = DType::kUnknown;
  if (!VisitAs(Set(), dtype, [&]<typename T>(T) { wide = kDTypeOf<T>; })) {
    return UnsupportedDType(dtype);
  }
  return ComputeInDType(call, wide, [&](Arrays<void> raw) {
    VisitAs(Set(), dtype, [&]<typename T>(T) { body(Arrays<T>{raw.inputs, raw.results}); });
  });
}

}  // namespace graphwright
