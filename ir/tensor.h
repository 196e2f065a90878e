#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ir/dtype.h"
#include "ir/shape.h"

namespace graphwright {

// Leaves room to add sizes, and to multiply by any element width, without overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 48;

// The number of elements, or an error if a size is negative or the product is absurd.
absl::StatusOr<int64_t> CountElements(std::span<const int64_t> sizes);

// What a resource or a variant refers to: a variable, a list.
class Referent {
 public:
  virtual ~Referent() = default;
};

// An immutable row-major array. Copies share their elements. A splat stores one element for all.
// The elements of a string tensor are std::string.
class Tensor {
 public:
  Tensor() = default;  // Null: no tensor at all.

  // A view of `data`, which `owner` keeps alive. `sizes` must have passed CountElements. If the
  // elements have 8 or 16 bits, the JIT's kernels may read up to 3 bytes past the last one.
  static Tensor Adopt(DType dtype, Ints sizes, const void* data, std::shared_ptr<const void> owner);
  // The same for a dense array in the memory of GPU number `device`. Its elements cannot be read:
  // it serves only as a feed or an output of a session on that GPU.
  static Tensor AdoptOnDevice(DType dtype, Ints sizes, const void* data, int device,
                              std::shared_ptr<const void> owner);
  // These four take a real dtype, convert as a cast would, and need one value per element.
  // A double that a user chose must have passed CanHold.
  static Tensor FromDoubles(DType dtype, Ints sizes, std::span<const double> values);
  static Tensor FromInts(DType dtype, Ints sizes, std::span<const int64_t> values);
  static Tensor Scalar(DType dtype, double value);
  static Tensor Vector(DType dtype, std::span<const int64_t> values);
  // A scalar resource or variant. Two are equal if they have the same referent.
  static Tensor Handle(DType dtype, std::shared_ptr<Referent> referent);

  explicit operator bool() const { return dtype_ != DType::kUnknown; }
  DType dtype() const { return dtype_; }
  const Ints& sizes() const { return sizes_; }
  int64_t size(int axis) const { return sizes_[axis < 0 ? axis + rank() : axis]; }
  int rank() const { return static_cast<int>(sizes_.size()); }
  Shape shape() const { return Shape::FromSizes(sizes_); }
  int64_t num_elements() const { return num_elements_; }
  bool is_splat() const { return splat_; }
  bool is_on_device() const { return device_ != kHost; }
  int device() const { return device_; }
  // Whether no other tensor shares the owner of the elements.
  bool is_sole_owner() const { return owner_.use_count() == 1; }

  // What is stored: a single element if this is a splat.
  int64_t num_stored() const { return splat_ ? 1 : num_elements_; }
  const void* data() const { return data_; }
  template <typename T>
  std::span<const T> elements() const {
    return {static_cast<const T*>(data_), static_cast<size_t>(num_stored())};
  }
  std::string_view bytes() const;  // Empty for strings and handles.
  // Null unless this is a handle to a T.
  template <typename T>
  T* referent() const {
    return IsHandle(dtype_) ? dynamic_cast<T*>(static_cast<Referent*>(const_cast<void*>(data_)))
                            : nullptr;
  }

  // Elements of a real dtype by flat index, converted.
  double DoubleAt(int64_t index) const;
  int64_t IntAt(int64_t index) const;
  Ints ToInts() const;

  // The same elements under other sizes, which must hold as many.
  Tensor Reshaped(Ints sizes) const;
  // A splat of the first element, which must exist. `sizes` must have passed CountElements.
  Tensor Splat(Ints sizes) const;
  // This tensor with every element stored.
  absl::StatusOr<Tensor> Dense() const;
  // The same in memory of its own. Not for handles.
  absl::StatusOr<Tensor> Copy() const;
  // Whether there are elements and all have the same bits.
  bool IsUniform() const;

  // Equal dtype, sizes and bits, however they are stored.
  bool operator==(const Tensor& other) const;
  // Looks at a sample of the elements, so that hashing weights is cheap.
  size_t Hash() const;

  // "f32[2]{1, 2}", abridged when long.
  std::string ToString() const;

 private:
  static constexpr int16_t kHost = -1;

  std::string_view ElementBits(int64_t index) const;

  DType dtype_ = DType::kUnknown;
  bool splat_ = false;
  int16_t device_ = kHost;
  Ints sizes_;
  int64_t num_elements_ = 0;
  const void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

// A tensor that is still being written.
class TensorBuffer {
 public:
  // Numeric elements are uninitialized and 64-byte aligned. Fails if the size is absurd.
  static absl::StatusOr<TensorBuffer> Allocate(DType dtype, Ints sizes);
  static absl::StatusOr<TensorBuffer> Zeros(DType dtype, Ints sizes);

  TensorBuffer(TensorBuffer&&) = default;
  TensorBuffer& operator=(TensorBuffer&&) = default;

  const Ints& sizes() const { return tensor_.sizes(); }
  int64_t num_elements() const { return tensor_.num_elements(); }
  void* data() { return const_cast<void*>(tensor_.data()); }
  template <typename T>
  std::span<T> elements() {
    return {static_cast<T*>(data()), static_cast<size_t>(num_elements())};
  }
  // For real dtypes; converts as a cast would.
  void SetDouble(int64_t index, double value);
  void SetInt(int64_t index, int64_t value);

  Tensor Finish() && { return std::move(tensor_); }

 private:
  explicit TensorBuffer(Tensor tensor) : tensor_(std::move(tensor)) {}

  Tensor tensor_;
};

template <typename Sink>
void AbslStringify(Sink& sink, const Tensor& tensor) {
  sink.Append(tensor.ToString());
}

}  // namespace graphwright
