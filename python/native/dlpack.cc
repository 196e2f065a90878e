#include "python/native/dlpack.h"

#include <algorithm>
#include <vector>

#include "python/native/call.h"
#include "support/status.h"

namespace graphwright::python {
namespace {

namespace nb = nanobind;

nb::dlpack::dtype DlpackTypeOf(DType dtype) {
  using enum nb::dlpack::dtype_code;
  const auto code = dtype == DType::kBool   ? Bool
                    : dtype == DType::kBF16 ? Bfloat
                    : IsFloat(dtype)        ? Float
                    : IsComplex(dtype)      ? Complex
                    : IsUnsigned(dtype) || dtype == DType::kQUInt8 || dtype == DType::kQUInt16
                        ? UInt
                        : Int;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * ByteWidth(dtype)), 1};
}

}  // namespace

Tensor FromDlpack(const nb::ndarray<nb::ro, nb::device::cuda>& array) {
  using enum DType;
  constexpr DType kTypes[] = {kF16, kBF16, kF32, kF64, kC64, kC128, kBool, kI8,
                              kI16, kI32,  kI64, kU8,  kU16, kU32,  kU64};
  const DType* dtype = std::ranges::find(kTypes, array.dtype(), DlpackTypeOf);
  if (dtype == std::end(kTypes)) Check(Invalid("the array's type is not one of TensorFlow's"));
  const Ints sizes(array.shape_ptr(), array.shape_ptr() + array.ndim());
  const bool is_empty = Check(CountElements(sizes)) == 0;
  int64_t dense_stride = 1;
  for (size_t axis = sizes.size(); axis-- > 0 && !is_empty; dense_stride *= sizes[axis]) {
    if (sizes[axis] == 1 || array.stride(axis) == dense_stride) continue;
    Check(Invalid("an array on a GPU must be contiguous, with its last axis innermost"));
  }
  return Tensor::AdoptOnDevice(*dtype, sizes, array.data(), array.device_id(),
                               std::make_shared<nb::ndarray<nb::ro, nb::device::cuda>>(array));
}

nb::ndarray<> ToDlpack(const Tensor& on_device) {
  const std::vector<size_t> sizes(on_device.sizes().begin(), on_device.sizes().end());
  return {const_cast<void*>(on_device.data()),
          sizes.size(),
          sizes.data(),
          nb::find(on_device),
          nullptr,
          DlpackTypeOf(on_device.dtype()),
          nb::device::cuda::value,
          on_device.device()};
}

}  // namespace graphwright::python
