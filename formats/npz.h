// NumPy's format for several named arrays: a zip archive of .npy files.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/tensor.h"

namespace graphwright {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

using NamedTensors = std::vector<NamedTensor>;

absl::StatusOr<NamedTensors> ParseNpz(std::string_view bytes);

// Uncompressed and without timestamps, so equal arrays give equal bytes. Names must differ.
absl::StatusOr<std::string> SerializeNpz(const NamedTensors& arrays);

}  // namespace graphwright
