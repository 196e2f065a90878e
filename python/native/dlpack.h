// Tensors on a GPU, to and from DLPack's capsules.
#pragma once

#include "ir/tensor.h"
#include "nanobind/ndarray.h"

namespace graphwright::python {

// The tensor keeps the array alive. Raises an error unless that is dense and of a type that we
// know.
Tensor FromDlpack(const nanobind::ndarray<nanobind::ro, nanobind::device::cuda>& array);

nanobind::ndarray<> ToDlpack(const Tensor& on_device);

}  // namespace graphwright::python
