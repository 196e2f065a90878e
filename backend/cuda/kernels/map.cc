#include "backend/cuda/kernels/map.h"

#include <algorithm>
#include <array>

namespace graphwright::jit::cuda {
namespace {

// A copy whose source is contiguous along `axis` and whose result is along the last one. A block
// turns one square in shared memory, so that neighbouring lanes read and write neighbours.
Kernel GenerateTranspose(const Array& to, const Array& from, int axis) {
  constexpr int kWarps = 4, kSide = kWarpLanes;
  constexpr int kPitch = kSide + 1;  // A column then lies in 32 different banks.
  const Axis height = to.layout.axes[axis], width = from.layout.columns();
  Layout planes_to = to.layout, planes_from = from.layout;
  for (Layout* planes : {&planes_to, &planes_from}) {
    planes->axes[axis].size = planes->axes.back().size = 1;
  }
  // A count rounds up only once, so with an open width a block takes a whole row of squares.
  const int64_t across = width.size.is_open() ? 1 : CeilDiv(width.size, kSide);
  const auto copy_squares = [&](Int task) {
    const Int block = task / kWarps, down = Ceiling(height.size, kSide);
    const Index warp = task % kWarps, plane = block / across / down;
    const Index top = block / across % down * kSide;
    const Ptr square = SharedFloats(int64_t{kSide} * kPitch);
    const auto copy_square = [&](Index left) {
      const auto is_inside = [&](Index y, Index x) {
        return InRange(top + y, height.size) & InRange(left + x, width.size);
      };
      for (int i = 0; i < kSide; i += kWarps) {
        const Index y = Lane(), x = warp + i;
        const Index offset = planes_from.OffsetOf(plane) + top + y + (left + x) * width.stride;
        StoreEach(square, y * kPitch + x, {{from.At(offset, is_inside(y, x))}});
      }
      Barrier();
      for (int i = 0; i < kSide; i += kWarps) {
        const Index y = warp + i, x = Lane();
        StoreEach(Argument(to.argument),
                  planes_to.OffsetOf(plane) + (top + y) * height.stride + left + x,
                  LoadShared(square, y * kPitch + x, 1), is_inside(y, x));
      }
    };
    if (!width.size.is_open()) return copy_square(block % across * kSide);
    For(0, width.size, kSide, [&](Int left) {
      copy_square(left);
      Barrier();
    });
  };
  return {RecordBlocks(kWarps, copy_squares),
          {height.size, kSide, planes_to.size() * (across * kWarps)}};
}

}  // namespace

Kernel GenerateMap(const Epilogue& epilogue) {
  const Epilogue merged = epilogue.Merged();
  const int run = RunLengthIn(merged.layout().columns().size);
  return ForEachRun(merged.layout(), run,
                    [&](Index row, Index column) { merged.Write({row, column, Vecs(run, 0)}); });
}

Kernel GenerateRange(Extent start, Extent step, const Epilogue& epilogue) {
  return ForEachRun(epilogue.layout(), 1, [&](Index row, Index column) {
    epilogue.Write({row, column, {(column * step + start).vector().bits()}});
  });
}

Kernel GenerateCopy(Array to, Array from) {
  constexpr int64_t kShortestSide = 8;  // Most lanes of a narrower square would idle.
  std::array merged = {to.layout, from.layout};
  MergeTogether(merged);
  to.layout = merged[0];
  from.layout = merged[1];
  const std::vector<Axis>& axes = from.layout.axes;
  const auto contiguous = std::ranges::find(axes, Extent(1), &Axis::stride);
  if (to.layout.has_contiguous_rows() && from.layout.columns().stride.typical() > 1 &&
      contiguous != axes.end() &&
      std::min(contiguous->size.typical(), axes.back().size.typical()) >= kShortestSide) {
    return GenerateTranspose(to, from, static_cast<int>(contiguous - axes.begin()));
  }
  return GenerateMap({{.terms = {Formula::Operand{0}}}, {to, from}});
}

}  // namespace graphwright::jit::cuda
