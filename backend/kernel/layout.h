// Strided arrays and sliding windows. Their index arithmetic works on plain integers, and also on
// the Int of code.h, which records it in a kernel.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend/kernel/extent.h"

namespace graphwright::jit {

inline int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

struct Axis {
  Extent size = 1;
  Extent stride = 0;  // In elements; 0 along a broadcast.

  bool operator==(const Axis&) const = default;
};

// A strided array. As a matrix, its columns are the last axis and its rows are all the others.
struct Layout {
  std::vector<Axis> axes;

  static Layout Dense(std::span<const Extent> sizes);
  static Layout Dense(std::span<const int64_t> sizes) {
    return Dense(std::vector<Extent>(sizes.begin(), sizes.end()));
  }
  static Layout Dense(const Shape& shape) { return Dense(ExtentsOf(shape)); }
  bool operator==(const Layout&) const = default;

  int rank() const { return static_cast<int>(axes.size()); }
  Extent size() const;
  std::vector<Extent> sizes() const;
  bool is_open() const;
  // The axes [first, end).
  Layout Axes(int first, int end) const;
  Layout rows() const { return Axes(0, rank() > 0 ? rank() - 1 : 0); }
  Axis columns() const { return axes.empty() ? Axis() : axes.back(); }
  bool has_contiguous_rows() const { return columns().size == 1 || columns().stride == 1; }
  bool is_same_in_each_row() const;

  // This array stretched to the sizes of `other`, by NumPy's rules.
  Layout BroadcastTo(const Layout& other) const;
  // The same elements in the same order, on as few axes as possible.
  Layout Merged() const;
  // The offset of the element with this row-major index.
  template <typename Index>
  Index OffsetOf(Index index) const {
    const std::vector<Axis> merged = Merged().axes;
    Index offset = 0;
    for (int axis = static_cast<int>(merged.size()) - 1; axis >= 0; --axis) {
      const auto& [size, stride] = merged[axis];
      if (axis == 0) return offset + index * Index(stride);
      if (stride != 0) offset = offset + index % Index(size) * Index(stride);
      index = index / Index(size);
    }
    return offset;
  }
};

// Merges the axes that can be merged in all of `layouts`, which have equal sizes.
void MergeTogether(std::span<Layout> layouts);

// How a window slides along one axis of an image. A tap is one position within the window.
struct SlidingAxis {
  Axis input;
  Extent outputs = 1;
  int64_t taps = 1;
  int64_t step = 1;
  int64_t dilation = 1;
  int64_t padding = 0;        // Before the first input.
  int64_t padding_after = 0;  // Needed only if the input's size is open.

  // The input under a tap, which lies in the padding unless it is in [0, input.size).
  auto InputAt(auto output, auto tap) const { return output * step + tap * dilation - padding; }
  bool reads_padding() const {
    if (padding > 0 || input.size.is_open()) return padding > 0 || padding_after > 0;
    return InputAt(int64_t{outputs} - 1, taps - 1) >= input.size;
  }
};

// A window over images whose channels are contiguous.
struct ImageWindow {
  Axis batch;
  SlidingAxis y;
  SlidingAxis x;

  bool is_open() const {
    return batch.size.is_open() || y.input.size.is_open() || x.input.size.is_open();
  }
};

}  // namespace graphwright::jit
