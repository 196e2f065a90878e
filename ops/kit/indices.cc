#include "ops/kit/indices.h"

#include "ops/kit/compute.h"
#include "ops/kit/inference.h"

namespace graphwright {

absl::Status CheckIndex(int64_t index, int64_t size) {
  if (index >= 0 && index < size) return absl::OkStatus();
  return Invalid("index ", index, " is not in [0, ", size, ")");
}

absl::StatusOr<Shape> ShapeOfSlices(const AttrMap& attrs, const Shape& whole,
                                    const Shape& indices) {
  const std::string& policy = attrs["bad_indices_policy"].AsString();
  if (!policy.empty() && policy != "DEFAULT" && policy != "ERROR" && policy != "IGNORE") {
    return Invalid("there is no bad_indices_policy \"", policy, "\"");
  }
  if (indices.rank() == 0) return Invalid("the indices cannot be a scalar");
  const Dim depth = indices.dim(-1);
  if (!whole.has_rank() || !depth.is_number()) return Shape();
  if (depth.number() > whole.rank()) {
    return Invalid("indices of length ", depth, " are too long for shape ", whole);
  }
  return Shape(Join(
      {SubDims(indices, 0, indices.rank() - 1), SubDims(whole, depth.number(), whole.rank())}));
}

absl::StatusOr<Slices> LocateSlices(const AttrMap& attrs, const Ints& sizes,
                                    const Tensor& indices) {
  const bool ignores = attrs["bad_indices_policy"].AsString() == "IGNORE";
  const int depth = static_cast<int>(indices.size(-1));
  Slices slices{.length = Product(sizes, depth)};
  if (slices.length == 0) return slices;
  for (int64_t tuple = 0; tuple < Product(indices.sizes(), 0, indices.rank() - 1); ++tuple) {
    int64_t slice = 0;
    absl::Status status;
    for (int axis = 0; axis < depth; ++axis) {
      const int64_t index = indices.IntAt(tuple * depth + axis);
      status.Update(CheckIndex(index, sizes[axis]));
      slice = slice * sizes[axis] + index;
    }
    if (!status.ok() && !ignores) return status;
    slices.offsets.push_back(status.ok() ? slice * slices.length : Slices::kIgnored);
  }
  return slices;
}

}  // namespace graphwright
