#include "backend/cuda/kernels/sampling.h"

namespace graphwright::jit::cuda {
namespace {

Index IndexAt(const Array& array, Index offset, Mask mask = kAllLanes) {
  return Index(IntVec::FromBits(array.At(offset, mask, Narrowing::kSaturated)));
}

Vecs Blend(Vecs a, const Vecs& b, Vec share) {
  for (size_t i = 0; i < a.size(); ++i) a[i] = a[i] + (b[i] - a[i]) * share;
  return a;
}

// A lane holds too few bits for an int64, so the warp agrees on a place and loads that index again.
void ReportLast(const Array& indices, IntVec place_or_negative) {
  for (int bit = 1; bit < kWarpLanes; bit *= 2) {
    place_or_negative =
        Larger(place_or_negative, IntVec::FromBits(Exchange(place_or_negative.bits(), bit)));
  }
  const Int place = Uniform(place_or_negative);
  If(Int(-1) < place,
     [&] { Report(LoadInt(Argument(indices.argument) + indices.layout.OffsetOf(place))); });
}

}  // namespace

Kernel GenerateResize(const Array& images, const Array& offsets, const Array& fractions,
                      bool blends, const Epilogue& epilogue) {
  const Layout& result = epilogue.layout();
  const int64_t height = result.axes[1].size, width = result.axes[2].size;
  const Axis channels = images.layout.columns();
  const int run = RunLengthIn(channels.size);
  return ForEachRun(result, run, [&](Index pixel, Index channel) {
    const Index y = pixel / width % height, x = pixel % width + height;
    const Index origin = pixel / (width * height) * images.layout.axes[0].stride + channel;
    const auto corner = [&](int lower, int right) {
      const Index offset = IndexAt(offsets, y * 2 + lower) + IndexAt(offsets, x * 2 + right);
      return images.Read(origin + offset, channels, run, InRange(pixel, result.rows().size()));
    };
    if (!blends) return epilogue.Write({pixel, channel, corner(0, 0)});
    const auto line = [&](int lower) {
      const Vecs left = corner(lower, 0), right = corner(lower, 1);
      return Blend(left, right, fractions.At(x, kAllLanes));
    };
    const Vecs upper = line(0), lower = line(1);
    epilogue.Write({pixel, channel, Blend(upper, lower, fractions.At(y, kAllLanes))});
  });
}

Kernel GenerateGather(const Array& table, const GatherTable& axes, const Array& indices,
                      const Epilogue& epilogue) {
  const Layout& result = epilogue.layout();
  const int run = RunLengthIn(axes.inner.columns().size);
  return ForEachRun(result, run, [&](Index row, Index column) {
    const Index element = row * result.columns().size + column;
    const Index slice = element / axes.inner.size(), place = slice % indices.layout.size();
    const Mask exists = InRange(row, result.rows().size());
    const Index index = IndexAt(indices, indices.layout.OffsetOf(place), exists);
    const Mask is_valid = InRange(index, axes.indexed.size);
    ReportLast(indices, Select(is_valid, IntVec(-1), place.vector()));
    const Index offset = axes.outer.OffsetOf(slice / indices.layout.size()) +
                         index * axes.indexed.stride +
                         axes.inner.OffsetOf(element % axes.inner.size());
    epilogue.Write({row, column, table.Read(offset, axes.inner.columns(), run, exists & is_valid)});
  });
}

}  // namespace graphwright::jit::cuda
