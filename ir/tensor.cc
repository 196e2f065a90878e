#include "ir/tensor.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <type_traits>
#include <vector>

#include "absl/hash/hash.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "support/status.h"

namespace graphwright {
namespace {

constexpr int64_t kMaxAllocationBytes = int64_t{1} << 36;
constexpr size_t kAlignment = 64;

// The upper half of a float32.
class BFloat16 {
 public:
  template <typename T>
  explicit BFloat16(T number) {
    const auto value = static_cast<float>(number);
    const auto bits = std::bit_cast<uint32_t>(value);
    const uint32_t nearest_even = bits + 0x7fff + ((bits >> 16) & 1);
    bits_ = std::isnan(value) ? 0x7fc0 : nearest_even >> 16;
  }
  template <typename T>
  explicit operator T() const {
    return static_cast<T>(std::bit_cast<float>(uint32_t{bits_} << 16));
  }

 private:
  uint16_t bits_;
};

// Calls `visit` with a null pointer to the C++ type of a real dtype.
template <typename Visitor>
auto VisitReal(DType dtype, const Visitor& visit) {
  const auto as = [&]<typename T>(std::type_identity<T>) {
    return visit(static_cast<T*>(nullptr));
  };
  // clang-format off
  switch (dtype) {
    case DType::kF16: return as(std::type_identity<_Float16>());
    case DType::kBF16: return as(std::type_identity<BFloat16>());
    case DType::kF32: return as(std::type_identity<float>());
    case DType::kF64: return as(std::type_identity<double>());
    case DType::kI8: return as(std::type_identity<int8_t>());
    case DType::kI16: return as(std::type_identity<int16_t>());
    case DType::kI32: return as(std::type_identity<int32_t>());
    case DType::kI64: return as(std::type_identity<int64_t>());
    case DType::kU8: return as(std::type_identity<uint8_t>());
    case DType::kU16: return as(std::type_identity<uint16_t>());
    case DType::kU32: return as(std::type_identity<uint32_t>());
    case DType::kU64: return as(std::type_identity<uint64_t>());
    case DType::kBool: return as(std::type_identity<bool>());
    default: std::abort();  // The caller has checked IsReal.
  }
  // clang-format on
}

template <typename To>
To Load(DType dtype, const void* data, int64_t index) {
  return VisitReal(dtype, [&]<typename T>(T*) {
    return static_cast<To>(
        static_cast<const T*>(data)[index]);  // NOLINT(bugprone-signed-char-misuse)
  });
}

template <typename From>
void Store(DType dtype, void* data, int64_t index, From value) {
  VisitReal(dtype, [&]<typename T>(T*) { static_cast<T*>(data)[index] = static_cast<T>(value); });
}

template <typename From>
Tensor FromValues(DType dtype, Ints sizes, std::span<const From> values) {
  TensorBuffer buffer = *TensorBuffer::Allocate(dtype, std::move(sizes));
  for (size_t i = 0; i < values.size(); ++i) Store(dtype, buffer.data(), i, values[i]);
  return std::move(buffer).Finish();
}

}  // namespace

absl::StatusOr<int64_t> CountElements(std::span<const int64_t> sizes) {
  RETURN_IF_ERROR(CheckRankLimit(std::ssize(sizes)));
  int64_t nonzero_product = 1;
  bool empty = false;
  for (int64_t size : sizes) {
    if (size < 0) return Invalid("shape [", absl::StrJoin(sizes, ","), "] has a negative size");
    if (size > kMaxElements / nonzero_product) {
      return Invalid("shape [", absl::StrJoin(sizes, ","), "] has too many elements");
    }
    empty |= size == 0;
    nonzero_product *= std::max<int64_t>(size, 1);
  }
  return empty ? 0 : nonzero_product;
}

Tensor Tensor::Adopt(DType dtype, Ints sizes, const void* data, std::shared_ptr<const void> owner) {
  Tensor tensor;
  tensor.dtype_ = dtype;
  tensor.num_elements_ = *CountElements(sizes);
  tensor.sizes_ = std::move(sizes);
  tensor.data_ = data;
  tensor.owner_ = std::move(owner);
  return tensor;
}

Tensor Tensor::AdoptOnDevice(DType dtype, Ints sizes, const void* data, int device,
                             std::shared_ptr<const void> owner) {
  Tensor tensor = Adopt(dtype, std::move(sizes), data, std::move(owner));
  tensor.device_ = static_cast<int16_t>(device);
  return tensor;
}

Tensor Tensor::FromDoubles(DType dtype, Ints sizes, std::span<const double> values) {
  return FromValues(dtype, std::move(sizes), values);
}

Tensor Tensor::FromInts(DType dtype, Ints sizes, std::span<const int64_t> values) {
  return FromValues(dtype, std::move(sizes), values);
}

Tensor Tensor::Scalar(DType dtype, double value) { return FromDoubles(dtype, {}, {&value, 1}); }

Tensor Tensor::Vector(DType dtype, std::span<const int64_t> values) {
  return FromInts(dtype, {std::ssize(values)}, values);
}

Tensor Tensor::Handle(DType dtype, std::shared_ptr<Referent> referent) {
  const Referent* address = referent.get();
  return Adopt(dtype, {}, address, std::move(referent));
}

std::string_view Tensor::bytes() const {
  return {static_cast<const char*>(data_), static_cast<size_t>(num_stored() * ByteWidth(dtype_))};
}

double Tensor::DoubleAt(int64_t index) const {
  return Load<double>(dtype_, data_, splat_ ? 0 : index);
}

int64_t Tensor::IntAt(int64_t index) const {
  return Load<int64_t>(dtype_, data_, splat_ ? 0 : index);
}

Ints Tensor::ToInts() const {
  Ints ints(num_elements_);
  for (int64_t i = 0; i < num_elements_; ++i) ints[i] = IntAt(i);
  return ints;
}

Tensor Tensor::Reshaped(Ints sizes) const {
  Tensor reshaped = *this;
  reshaped.sizes_ = std::move(sizes);
  return reshaped;
}

Tensor Tensor::Splat(Ints sizes) const {
  Tensor splat = Adopt(dtype_, std::move(sizes), data_, owner_);
  splat.splat_ = splat.num_elements_ > 1;
  return splat;
}

absl::StatusOr<Tensor> Tensor::Dense() const {
  if (!splat_) return *this;
  ASSIGN_OR_RETURN(TensorBuffer buffer, TensorBuffer::Allocate(dtype_, sizes_));
  if (dtype_ == DType::kString) {
    std::ranges::fill(buffer.elements<std::string>(), elements<std::string>()[0]);
    return std::move(buffer).Finish();
  }
  auto* out = static_cast<char*>(buffer.data());
  const size_t width = ByteWidth(dtype_);
  const size_t total = width * num_elements_;
  std::memcpy(out, data_, width);
  for (size_t done = width; done < total; done *= 2) {
    std::memcpy(out + done, out, std::min(done, total - done));
  }
  return std::move(buffer).Finish();
}

absl::StatusOr<Tensor> Tensor::Copy() const {
  if (splat_) return Dense();
  ASSIGN_OR_RETURN(TensorBuffer buffer, TensorBuffer::Allocate(dtype_, sizes_));
  if (dtype_ == DType::kString) {
    std::ranges::copy(elements<std::string>(), buffer.elements<std::string>().begin());
  } else {
    std::ranges::copy(bytes(), static_cast<char*>(buffer.data()));
  }
  return std::move(buffer).Finish();
}

std::string_view Tensor::ElementBits(int64_t index) const {
  if (splat_) index = 0;
  if (dtype_ == DType::kString) return elements<std::string>()[index];
  return bytes().substr(index * ByteWidth(dtype_), ByteWidth(dtype_));
}

bool Tensor::IsUniform() const {
  for (int64_t i = 1; i < num_stored(); ++i) {
    if (ElementBits(i) != ElementBits(0)) return false;
  }
  return num_elements_ > 0;
}

bool Tensor::operator==(const Tensor& other) const {
  if (dtype_ != other.dtype_ || sizes_ != other.sizes_) return false;
  if (IsHandle(dtype_)) return data_ == other.data_;
  if (splat_ == other.splat_ && dtype_ != DType::kString) {
    return data_ == other.data_ || bytes() == other.bytes();
  }
  for (int64_t i = 0; i < std::max(num_stored(), other.num_stored()); ++i) {
    if (ElementBits(i) != other.ElementBits(i)) return false;
  }
  return true;
}

size_t Tensor::Hash() const {
  constexpr int64_t kSamples = 32;
  size_t hash = absl::HashOf(dtype_, sizes_);
  for (int64_t i = 0; i < num_elements_; i += 1 + num_elements_ / kSamples) {
    hash = absl::HashOf(hash, ElementBits(i));
  }
  return hash;
}

std::string Tensor::ToString() const {
  constexpr int64_t kShown = 12;
  if (IsHandle(dtype_)) return absl::StrCat(dtype_, shape());
  std::vector<std::string> items;
  for (int64_t i = 0; i < std::min(num_stored(), kShown); ++i) {
    if (IsFloat(dtype_)) {
      items.push_back(absl::StrCat(DoubleAt(i)));
    } else if (IsReal(dtype_)) {
      items.push_back(absl::StrCat(IntAt(i)));
    } else if (dtype_ == DType::kString) {
      items.push_back(absl::StrCat("\"", absl::CHexEscape(ElementBits(i).substr(0, 40)), "\""));
    } else {
      items.push_back("0x" + absl::BytesToHexString(ElementBits(i)));
    }
  }
  if (std::ssize(items) < num_elements_) items.emplace_back("...");
  return absl::StrCat(dtype_, shape(), "{", absl::StrJoin(items, ", "), "}");
}

absl::StatusOr<TensorBuffer> TensorBuffer::Allocate(DType dtype, Ints sizes) {
  ASSIGN_OR_RETURN(const int64_t count, CountElements(sizes));
  const int64_t width = dtype == DType::kString ? sizeof(std::string) : ByteWidth(dtype);
  if (width == 0) return Unimplemented("tensors of type ", dtype, " are not supported");
  const auto too_large = [&] {
    return absl::ResourceExhaustedError(
        absl::StrCat("not enough memory for a tensor ", dtype, Shape::FromSizes(sizes)));
  };
  if (count * width > kMaxAllocationBytes) return too_large();

  if (dtype == DType::kString) {
    auto strings = std::make_shared<std::vector<std::string>>(count);
    return TensorBuffer(Tensor::Adopt(dtype, std::move(sizes), strings->data(), strings));
  }
  void* data = std::aligned_alloc(kAlignment, (count * width / kAlignment + 1) * kAlignment);
  if (data == nullptr) return too_large();
  return TensorBuffer(
      Tensor::Adopt(dtype, std::move(sizes), data, std::shared_ptr<void>(data, std::free)));
}

absl::StatusOr<TensorBuffer> TensorBuffer::Zeros(DType dtype, Ints sizes) {
  ASSIGN_OR_RETURN(TensorBuffer buffer, Allocate(dtype, std::move(sizes)));
  if (dtype != DType::kString)
    std::memset(buffer.data(), 0, buffer.num_elements() * ByteWidth(dtype));
  return buffer;
}

void TensorBuffer::SetDouble(int64_t index, double value) {
  Store(tensor_.dtype(), data(), index, value);
}

void TensorBuffer::SetInt(int64_t index, int64_t value) {
  Store(tensor_.dtype(), data(), index, value);
}

}  // namespace graphwright
