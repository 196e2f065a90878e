#include "backend/cuda/weights.h"

#include "backend/cuda/kernels/gemm.h"
#include "ops/evaluate.h"
#include "ops/ops.h"
#include "support/deadline.h"
#include "support/status.h"

namespace graphwright::jit::cuda {
namespace {

absl::StatusOr<Tensor> Converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor.Dense();
  ASSIGN_OR_RETURN(const Tensors cast,
                   EvaluateOp(*BuiltinOps().Find("Cast"), {{"DstT", dtype}}, {{tensor}}));
  return cast[0].Dense();
}

template <typename Bits>
absl::StatusOr<Tensor> Pack(const Tensor& dense, const Layout& matrices) {
  const Layout batch = matrices.Axes(0, matrices.rank() - 2);
  const Axis down = matrices.axes[batch.rank()], across = matrices.columns();
  const int64_t terms = down.size, term_stride = down.stride;
  const int64_t columns = across.size, column_stride = across.stride;
  const int64_t count = batch.size(), size = PackedSize(terms, columns);
  ASSIGN_OR_RETURN(TensorBuffer packed, TensorBuffer::Zeros(dense.dtype(), {count * size}));
  for (int64_t i = 0; i < count; ++i) {
    const Bits* from = dense.elements<Bits>().data() + batch.OffsetOf(i);
    Bits* to = packed.elements<Bits>().data() + i * size;
    // Tile by tile, so that both sides stay in the cache.
    for (int64_t first = 0; first < columns; first += kTileSide) {
      for (int64_t term = 0; term < terms; ++term) {
        for (int64_t column = first; column < std::min(first + kTileSide, columns); ++column) {
          to[PackedPlace(terms, term, column)] = from[term * term_stride + column * column_stride];
        }
      }
    }
  }
  return std::move(packed).Finish();
}

}  // namespace

absl::StatusOr<Tensor> DeviceWeights::Plain(const Tensor& source) {
  return FindOrUpload({source, std::nullopt, source.dtype()});
}

absl::StatusOr<Tensor> DeviceWeights::Packed(const Tensor& source, const Layout& matrices,
                                             DType dtype) {
  return FindOrUpload({source, matrices, dtype});
}

absl::StatusOr<Tensor> DeviceWeights::FindOrUpload(const Form& form) {
  const size_t hash = form.source.Hash();
  for (auto [entry, end] = by_source_hash_.equal_range(hash); entry != end; ++entry) {
    if (entry->second.first == form) return entry->second.second;
  }
  RETURN_IF_ERROR(Deadline::Check());
  ASSIGN_OR_RETURN(Tensor on_host, Converted(form.source, form.dtype));
  if (form.matrices) {
    const auto pack = form.dtype == DType::kF32 ? Pack<float> : Pack<uint16_t>;
    ASSIGN_OR_RETURN(on_host, pack(on_host, *form.matrices));
  }
  ASSIGN_OR_RETURN(Tensor on_device, workspaces_.ToDevice(on_host));
  by_source_hash_.emplace(hash, std::pair(form, on_device));
  return on_device;
}

void DeviceWeights::Trim() {
  std::erase_if(by_source_hash_,
                [](const auto& entry) { return entry.second.second.is_sole_owner(); });
}

}  // namespace graphwright::jit::cuda
