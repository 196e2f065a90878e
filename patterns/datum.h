// Conversions and comparisons of what expressions evaluate to.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "patterns/vocabulary.h"

namespace graphwright {

// For a message: a value's quoted name, or a literal.
std::string Describe(const Datum& datum);

// The tensor of a constant, whether it is in the graph or not; else null.
const Tensor* TensorOf(const Datum& datum);

// An integer, a float or a bool, as a double.
std::optional<double> NumberOf(const Attr& attr);

// A number or nested lists of numbers as a tensor: of `dtype`, or else i32, i64, bool or
// `float_dtype`, whichever the literal needs.
absl::StatusOr<Tensor> LiteralToTensor(const Attr& literal, std::optional<DType> dtype,
                                       DType float_dtype = DType::kF32);

// A datum as an attribute's value. A scalar or vector constant becomes a number or a list.
absl::StatusOr<Attr> ToLiteral(const Datum& datum);

// Whether a constant has the literal's value. A single number also stands for a splat of it.
bool HasValue(const Tensor& tensor, const Attr& literal, bool approximate);

// Calls a function after converting its arguments. An absent argument makes the result absent.
absl::StatusOr<Datum> Call(const Function& function, std::vector<Datum> arguments);

}  // namespace graphwright
