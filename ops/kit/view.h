// Strided views, with which kernels move elements of any dtype by their width alone.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ir/tensor.h"

namespace graphwright {

// Where the elements of a box lie in a flat array.
struct View {
  Ints sizes;
  Ints strides;
  int64_t offset = 0;

  static View Of(Ints sizes);  // Row-major.

  View Permuted(const Ints& permutation) const;
  View Sliced(int axis, int64_t begin, int64_t count, int64_t step = 1) const;
  View BroadcastTo(const Ints& target) const;
};

// A run of elements along the innermost axis, in each of several views.
struct Row {
  static constexpr int kMaxViews = 4;

  int64_t length = 1;
  std::array<int64_t, kMaxViews> offsets = {};
  std::array<int64_t, kMaxViews> steps = {};

  int64_t At(int view, int64_t index) const { return offsets[view] + index * steps[view]; }
};

// Walks views of equal sizes together, in row-major order and in rows as long as they allow.
void ForEachRow(std::vector<View> views, absl::FunctionRef<void(const Row&)> visit);

// The target has the source's dtype.
void Copy(const Tensor& source, const View& from, TensorBuffer& target, const View& to);
void CopyElements(const Tensor& source, int64_t from, TensorBuffer& target, int64_t to,
                  int64_t count = 1);

// The elements that `view` selects, as a tensor of `sizes`.
absl::StatusOr<Tensor> Extract(const Tensor& source, const View& view, Ints sizes);
absl::StatusOr<Tensor> Transposed(const Tensor& source, const Ints& permutation);
absl::StatusOr<Tensor> MoveAxis(const Tensor& source, int from, int to);
// The slices at `indices`, which are in range, along `axis`.
absl::StatusOr<Tensor> Take(const Tensor& source, int axis, const Ints& indices);

// A buffer that starts as `source`, broadcast to `sizes`.
absl::StatusOr<TensorBuffer> BufferFrom(const Tensor& source, const Ints& sizes);

}  // namespace graphwright
