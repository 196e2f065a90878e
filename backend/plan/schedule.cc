#include "backend/plan/schedule.h"

#include <algorithm>

#include "support/status.h"

namespace graphwright::jit {

absl::Status TensorRef::Check(const Tensor& given, SymbolSizes sizes) const {
  const auto may_be = [&](Dim dim, int64_t size) { return Resolved(dim, sizes).MayEqual(size); };
  if (!shape.has_rank() || std::ranges::equal(shape.dims(), given.sizes(), may_be)) {
    return absl::OkStatus();
  }
  return Internal("planned for ", shape, ", but got ", given.shape());
}

Tensor TensorRef::Shaped(const Tensor& whole, SymbolSizes sizes) const {
  Ints numbers;
  numbers.reserve(shape.dims().size());
  for (Dim dim : shape.dims()) {
    const Dim size = Resolved(dim, sizes);
    if (!size.is_number()) return whole;
    numbers.push_back(size.number());
  }
  return shape.has_rank() ? whole.Reshaped(std::move(numbers)) : whole;
}

MemoryPlan Schedule::PlanArena(SymbolSizes sizes, int64_t (*room)(DType, int64_t)) const {
  std::vector<int64_t> bytes(buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    const Buffer& buffer = buffers[i];
    if (buffer.kind != Buffer::Kind::kArena || lifetimes[i].first_step == std::ssize(steps))
      continue;
    bytes[i] = room(buffer.dtype, buffer.elements.At(sizes) * ByteWidth(buffer.dtype));
  }
  return PlanMemory(lifetimes, bytes);
}

}  // namespace graphwright::jit
