// Index data, which inference cannot check.
#pragma once

#include "ir/op_def.h"

namespace graphwright {

absl::Status CheckIndex(int64_t index, int64_t size);

// The shape of the slices of `whole` that the tuples along the last axis of `indices` select.
absl::StatusOr<Shape> ShapeOfSlices(const AttrMap& attrs, const Shape& whole, const Shape& indices);

struct Slices {
  // Stands for a tuple out of range, if the op's `bad_indices_policy` is to ignore those.
  static constexpr int64_t kIgnored = -1;

  Ints offsets;
  int64_t length;
};

// Where those slices lie in a tensor of `sizes`.
absl::StatusOr<Slices> LocateSlices(const AttrMap& attrs, const Ints& sizes, const Tensor& indices);

}  // namespace graphwright
