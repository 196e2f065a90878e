#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/cord.h"

namespace graphwright {

// Writes several files or none. Until Commit succeeds, every existing file stays as it was.
//
// A symbolic link is followed, and a replaced file keeps its permissions. A device or pipe cannot
// be replaced, so it is written in place, during Commit and before any file changes.
class FileTransaction {
 public:
  FileTransaction() = default;
  FileTransaction(const FileTransaction&) = delete;
  FileTransaction& operator=(const FileTransaction&) = delete;
  ~FileTransaction();

  // Writes the contents beside `path`, under a temporary name.
  absl::Status Stage(const std::string& path, absl::Cord contents);
  absl::Status Commit();

 private:
  struct File {
    std::string path;    // As the user gave it.
    std::string target;  // With links followed.
    std::string staged;
    std::string backup;  // A hard link to the old file while a later rename may still fail.
    bool existed = false;
  };
  struct Stream {
    std::string path;
    absl::Cord contents;
  };

  void RollBack(size_t num_replaced);
  void RemoveTemporaries();

  std::vector<File> files_;
  std::vector<Stream> streams_;
};

// A transaction of one file.
absl::Status WriteFile(const std::string& path, absl::Cord contents);

}  // namespace graphwright
