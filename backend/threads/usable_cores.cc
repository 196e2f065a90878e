#include "backend/threads/usable_cores.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_split.h"

namespace graphwright::jit {
namespace {

namespace fs = std::filesystem;

// Without a quota, version 2 writes "max" and version 1 writes -1.
std::optional<int> QuotaOfGroup(const fs::path& group) {
  int64_t quota = 0, period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, CPU_SETSIZE));
}

}  // namespace

std::optional<int> CoreQuota(const fs::path& root) {
  std::optional<int> lowest;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // "ID:CONTROLLERS:PATH", where version 2 names no controller.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',');
    if (!fields[1].empty() && std::ranges::count(controllers, "cpu") == 0) continue;
    // A container may have its own group mounted as the top, and then only that folder exists.
    const fs::path top = root / "sys/fs/cgroup" / (fields[1].empty() ? "" : "cpu");
    for (fs::path group = fs::path(fields[2]).relative_path();; group = group.parent_path()) {
      if (const std::optional<int> quota = QuotaOfGroup(top / group)) {
        lowest = std::min(*quota, lowest.value_or(*quota));
      }
      if (group.empty()) break;
    }
  }
  return lowest;
}

int UsableCores() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(std::min(cores, CoreQuota("/").value_or(cores)), 1);
}

}  // namespace graphwright::jit
