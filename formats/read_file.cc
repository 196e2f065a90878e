#include "formats/read_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "support/status.h"

namespace graphwright {
namespace {

// Stops an endless device before it fills the memory.
constexpr size_t kMaxStreamBytes = size_t{1} << 31;

absl::Status CannotRead(const std::string& path) {
  return absl::ErrnoToStatus(errno, absl::StrCat("cannot read '", path, "'"));
}

absl::StatusOr<absl::Cord> ReadStream(int descriptor, const std::string& path) {
  std::string contents;
  char block[1 << 16];
  while (const ssize_t count = read(descriptor, block, sizeof(block))) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return CannotRead(path);
    if (contents.size() >= kMaxStreamBytes) return Invalid("'", path, "' streams more than 2 GiB");
    contents.append(block, count);
  }
  absl::Cord cord(std::move(contents));
  cord.Flatten();
  return cord;
}

}  // namespace

absl::StatusOr<absl::Cord> ReadFile(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return CannotRead(path);
  const absl::Cleanup closer = [&] { close(descriptor); };

  struct stat file = {};
  if (fstat(descriptor, &file) != 0) return CannotRead(path);
  const size_t size = file.st_size;
  void* mapping = S_ISREG(file.st_mode) && size > 0
                      ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0)
                      : MAP_FAILED;
  if (mapping == MAP_FAILED) return ReadStream(descriptor, path);
  return absl::MakeCordFromExternal({static_cast<const char*>(mapping), size},
                                    [mapping, size] { munmap(mapping, size); });
}

}  // namespace graphwright
