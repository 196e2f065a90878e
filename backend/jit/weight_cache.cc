#include "backend/jit/weight_cache.h"

#include <algorithm>

#include "backend/jit/kernels/contraction.h"
#include "support/status.h"

namespace graphwright::jit {
namespace {

constexpr int64_t kSlabFloats = 8 << 20;
// A second copy of more than this would cost more memory than its better place saves time.
constexpr int64_t kLargestPlainCopy = 64 << 10;

}  // namespace

absl::StatusOr<Tensor> WeightCache::Plain(const Tensor& source) {
  const int64_t floats = source.num_elements();
  if (floats > kLargestPlainCopy) return source.Dense();
  return FindOrMake({source}, floats,
                    [&](const float* from, float* to) { std::copy_n(from, floats, to); });
}

absl::StatusOr<Tensor> WeightCache::Packed(const Tensor& source, const Layout& matrices,
                                           int panel_width) {
  const Layout batch = matrices.Axes(0, matrices.rank() - 2);
  const Layout matrix = matrices.Axes(batch.rank(), matrices.rank());
  const int64_t floats = PackedSize(unit_, matrix.axes[0].size, matrix.axes[1].size);
  const auto pack = [&](const float* from, float* to) {
    for (int64_t i = 0; i < batch.size(); ++i) {
      PackWeights(unit_, panel_width, matrix, from + batch.OffsetOf(i).constant, to + i * floats);
    }
  };
  return FindOrMake({source, matrices, panel_width}, batch.size() * floats, pack);
}

std::optional<int> WeightCache::PanelWidth(const Tensor& source, const Layout& matrices) const {
  for (auto [entry, end] = by_source_hash_.equal_range(source.Hash()); entry != end; ++entry) {
    const Key& key = entry->second.first;
    if (key.matrices == matrices && key.source == source) return key.panel_width;
  }
  return std::nullopt;
}

void WeightCache::Trim() {
  std::erase_if(by_source_hash_, [](const auto& entry) { return entry.second.second.expired(); });
}

absl::StatusOr<Tensor> WeightCache::FindOrMake(const Key& key, int64_t floats, Writer write) {
  const size_t hash = key.source.Hash();
  std::shared_ptr<float> memory;
  for (auto [entry, end] = by_source_hash_.equal_range(hash); entry != end && !memory; ++entry) {
    if (entry->second.first == key) memory = entry->second.second.lock();
  }
  if (memory == nullptr) {
    ASSIGN_OR_RETURN(const Tensor dense, key.source.Dense());
    ASSIGN_OR_RETURN(memory, Allocate(floats));
    write(dense.elements<float>().data(), memory.get());
    by_source_hash_.insert({hash, {key, memory}});
  }
  return Tensor::Adopt(DType::kF32, {floats}, memory.get(), memory);
}

absl::StatusOr<std::shared_ptr<float>> WeightCache::Allocate(int64_t floats) {
  if (slab_used_ + floats > slab_.floats) {
    ASSIGN_OR_RETURN(slab_, Pages::Allocate(std::max(floats, kSlabFloats)));
    slab_used_ = 0;
  }
  std::shared_ptr<float> memory(slab_.memory, slab_.memory.get() + slab_used_);
  slab_used_ += AlignFloats(floats);
  return memory;
}

}  // namespace graphwright::jit
