#include "backend/kernel/layout.h"

#include <algorithm>

namespace graphwright::jit {

Layout Layout::Dense(std::span<const Extent> sizes) {
  Layout layout{std::vector<Axis>(sizes.size())};
  Extent stride = 1;
  for (int axis = layout.rank() - 1; axis >= 0; --axis) {
    layout.axes[axis] = {sizes[axis], stride};
    stride *= sizes[axis];
  }
  return layout;
}

Extent Layout::size() const {
  Extent product = 1;
  for (const Axis& axis : axes) product *= axis.size;
  return product;
}

std::vector<Extent> Layout::sizes() const {
  std::vector<Extent> sizes;
  for (const Axis& axis : axes) sizes.push_back(axis.size);
  return sizes;
}

bool Layout::is_open() const {
  return std::ranges::any_of(
      axes, [](const Axis& axis) { return axis.size.is_open() || axis.stride.is_open(); });
}

bool Layout::is_same_in_each_row() const {
  return std::ranges::all_of(rows().Merged().axes, [](Axis axis) { return axis.stride == 0; });
}

Layout Layout::Axes(int first, int end) const {
  return {{axes.begin() + first, axes.begin() + end}};
}

Layout Layout::BroadcastTo(const Layout& other) const {
  Layout stretched = other;
  for (int axis = 0; axis < other.rank(); ++axis) {
    const int own = axis + rank() - other.rank();
    const bool matches = own >= 0 && axes[own].size == other.axes[axis].size;
    stretched.axes[axis].stride = matches ? axes[own].stride : Extent(0);
  }
  return stretched;
}

Layout Layout::Merged() const {
  Layout merged = *this;
  MergeTogether({&merged, 1});
  return merged;
}

void MergeTogether(std::span<Layout> layouts) {
  for (int axis = layouts[0].rank() - 1; axis >= 0; --axis) {
    const Extent size = layouts[0].axes[axis].size;
    const auto continues_next = [&](const Layout& layout) {
      if (axis + 1 == layout.rank()) return false;
      const Axis next = layout.axes[axis + 1];
      return layout.axes[axis].stride == next.size * next.stride;
    };
    if (size != 1 && !std::ranges::all_of(layouts, continues_next)) continue;
    for (Layout& layout : layouts) {
      if (size != 1) layout.axes[axis + 1].size *= size;
      layout.axes.erase(layout.axes.begin() + axis);
    }
  }
}

}  // namespace graphwright::jit
