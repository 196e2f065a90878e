#include "ops/kit/indices.h"

#include "ops/kit/compute.h"
#include "ops/kit/inference.h"

namespace graphwright {

absl::Status CheckIndex(int64_t index, int64_t size) {
  if (index >= 0 && index < size) return absl::OkStatus();
  return Invalid("index ", index, " is not in [0, ", size, ")");
}

absl::StatusOr<Shape> ShapeOfSlices(const Inference& in, const Shape& whole, int indices_input) {
  const std::string& policy = in.attrs()["bad_indices_policy"].AsString();
  if (!policy.empty() && policy != "DEFAULT" && policy != "ERROR" && policy != "IGNORE") {
    return Invalid("there is no bad_indices_policy \"", policy, "\"");
  }
  RETURN_IF_ERROR(CheckMinRank(in, indices_input, 1));
  const Shape& indices = in.shape(indices_input);
  const Dim depth = indices.dim(-1);
  if (!whole.has_rank() || !depth.is_number()) return Shape();
  if (depth.number() > whole.rank()) {
    return Invalid("indices of length ", depth, " are too long for shape ", whole);
  }
  return Shape(Join(
      {SubDims(indices, 0, indices.rank() - 1), SubDims(whole, depth.number(), whole.rank())}));
}

absl::StatusOr<Slices> LocateSlices(const KernelCall& call, const Ints& sizes, int indices_input) {
  const Tensor& indices = call.inputs[indices_input];
  const bool ignores = call.attrs["bad_indices_policy"].AsString() == "IGNORE";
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
