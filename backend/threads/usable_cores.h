#pragma once

#include <filesystem>
#include <optional>

namespace graphwright::jit {

// The cores that this process may use, by its affinity and by the quotas of its control groups.
int UsableCores();

// The lowest quota, in whole cores, of the process's control groups and their ancestors, in version
// 1 or 2. `root` stands for the root of the file system.
std::optional<int> CoreQuota(const std::filesystem::path& root);

}  // namespace graphwright::jit
