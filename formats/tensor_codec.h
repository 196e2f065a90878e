// Shapes and tensors, to and from their wire form.
#pragma once

#include "absl/status/statusor.h"
#include "formats/graph_def.pb.h"
#include "ir/tensor.h"

namespace graphwright {

Shape DecodeShape(const wire::Shape& shape);
// Symbols become unknown sizes.
void EncodeShape(const Shape& shape, wire::Shape& out);

// A list that repeats one value becomes a splat. Unimplemented for a dtype that a Tensor cannot
// hold.
absl::StatusOr<Tensor> DecodeTensor(const wire::Tensor& tensor);
// The encoding depends on the values alone, not on whether the tensor is a splat. `out` may share
// the tensor's elements.
absl::Status EncodeTensor(const Tensor& tensor, wire::Tensor& out);

}  // namespace graphwright
