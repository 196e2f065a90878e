#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"

namespace graphwright {

// A file's contents, in one flat piece. A regular file is mapped, so its bytes cost nothing until
// they are read. An error names the file.
absl::StatusOr<absl::Cord> ReadFile(const std::string& path);

}  // namespace graphwright
