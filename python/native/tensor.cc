#include "ir/tensor.h"

#include "nanobind/ndarray.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"
#include "python/native/bindings.h"
#include "python/native/call.h"
#include "python/native/dlpack.h"
#include "support/status.h"

namespace graphwright::python {
namespace {

namespace nb = nanobind;

using Sizes = std::vector<int64_t>;
using BytesIn = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using BytesOut = nb::ndarray<nb::numpy, uint8_t, nb::ndim<1>>;

// The result owns nothing: it may be used only while Python holds on to it.
Tensor View(const std::string& dtype_name, const Sizes& sizes, const BytesIn& bytes) {
  const DType dtype = ParseDType(dtype_name).value_or(DType::kUnknown);
  const int64_t size = Check(CountElements(sizes)) * ByteWidth(dtype);
  if (ByteWidth(dtype) == 0 || size != static_cast<int64_t>(bytes.size())) {
    Check(Invalid(bytes.size(), " bytes are not a tensor ", dtype_name, " of this shape"));
  }
  return Tensor::Adopt(dtype, {sizes.begin(), sizes.end()}, bytes.data(), nullptr);
}

Tensor FromStrings(const Sizes& sizes, const std::vector<nb::bytes>& strings) {
  TensorBuffer buffer = Check(TensorBuffer::Allocate(DType::kString, {sizes.begin(), sizes.end()}));
  size_t next = 0;
  for (std::string& element : buffer.elements<std::string>()) {
    const nb::bytes& string = strings.at(next++);
    element.assign(string.c_str(), string.size());
  }
  return std::move(buffer).Finish();
}

BytesOut BytesOf(const Tensor& tensor) {
  return {const_cast<void*>(tensor.data()), {tensor.bytes().size()}, nb::find(tensor)};
}

std::vector<nb::bytes> StringsOf(const Tensor& tensor) {
  std::vector<nb::bytes> strings;
  if (tensor.dtype() != DType::kString) return strings;
  for (const std::string& element : tensor.elements<std::string>()) {
    strings.emplace_back(element.data(), element.size());
  }
  return strings;
}

}  // namespace

void BindTensor(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def_static("view", View, nb::arg("dtype"), nb::arg("shape"), nb::arg("data").noconvert(),
                  nb::keep_alive<0, 3>())
      .def_static("from_strings", FromStrings)
      .def_prop_ro("dtype", [](const Tensor& tensor) { return DTypeName(tensor.dtype()); })
      .def_prop_ro(
          "shape",
          [](const Tensor& self) { return Sizes(self.sizes().begin(), self.sizes().end()); })
      .def_static("from_dlpack", FromDlpack, nb::arg("capsule").noconvert())
      .def("to_dlpack", ToDlpack, nb::rv_policy::reference)
      .def_prop_ro("is_on_device", &Tensor::is_on_device)
      .def_prop_ro("device", &Tensor::device)
      .def("data", BytesOf, nb::rv_policy::reference)
      .def("strings", StringsOf);
}

}  // namespace graphwright::python
