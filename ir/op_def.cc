#include "ir/op_def.h"

#include <algorithm>
#include <utility>

#include "support/status.h"

namespace graphwright {
namespace {

// Bounds the work that a huge splat can cause where a list of sizes or axes is expected.
constexpr int64_t kMaxOperandInts = 1 << 20;

}  // namespace

std::optional<Dims> Inference::contents(int input) const {
  if (type(input).contents) return type(input).contents;
  if (const std::optional<Ints> numbers = ints(input)) {
    return Dims(numbers->begin(), numbers->end());
  }
  const Dim count = shape(input).num_elements();
  if (count.is_number() && count.number() <= Type::kMaxContents) return Dims(count.number());
  return std::nullopt;
}

std::optional<Ints> Inference::ints(int input) const {
  if (type(input).contents) return AsNumbers(*type(input).contents);
  const Tensor* tensor = constant(input);
  if (tensor && IsInteger(tensor->dtype()) && tensor->num_elements() <= kMaxOperandInts) {
    return tensor->ToInts();
  }
  return std::nullopt;
}

void Inference::set_contents(Dims contents, int port) {
  Type& type = results_[port];
  if (type.dtype != DType::kI32 && type.dtype != DType::kI64) return;
  // Counting is not enough: a shape with a zero has no elements, whatever its other sizes are.
  if (!type.shape.is_static() || type.shape.num_elements() != std::ssize(contents)) return;
  if (contents.size() > Type::kMaxContents) return;
  for (Dim& dim : contents) {
    if (type.dtype == DType::kI32 && !std::in_range<int32_t>(dim.number())) dim = Dim();  // Wraps.
  }
  type.contents = std::move(contents);
}

absl::StatusOr<std::vector<Type>> InferTypes(const OpDef& op, const AttrMap& attrs,
                                             std::span<const Inference::Operand> operands) {
  ASSIGN_OR_RETURN(const std::vector<DType> dtypes, op.signature->OutputDTypes(attrs));
  std::vector<Type> results;
  results.reserve(dtypes.size());
  for (DType dtype : dtypes) results.push_back({.dtype = dtype});
  if (op.infer == nullptr) return results;

  Inference inference(op, attrs, operands, results);
  RETURN_IF_ERROR(op.infer(inference));
  for (const Type& result : results) {
    RETURN_IF_ERROR(CheckRankLimit(result.shape.rank()));
    if (std::ranges::any_of(result.shape.dims(),
                            [](Dim d) { return d.is_number() && d.number() < 0; })) {
      return Invalid("the result's shape ", result.shape, " has a negative size");
    }
  }
  return results;
}

}  // namespace graphwright
