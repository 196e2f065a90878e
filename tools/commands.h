// The commands and their flags, parsed. Results go to standard output.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "backend/session.h"
#include "graphwright/benchmark.h"
#include "importer/options.h"

namespace graphwright {

struct ModelFlags {
  std::string path;
  ImportOptions import;            // A fixed value may still be the path of a .npy file.
  std::vector<std::string> feeds;  // "FILE.npz" or "NAME=FILE.npy".
};

// How `run` and `bench` execute a model.
struct ExecutionFlags {
  BackendOptions backend;
  bool no_optimize = false;
};

struct OptimizeFlags {
  ModelFlags model;
  std::string output;
};

struct RunFlags {
  ModelFlags model;
  ExecutionFlags execution;
  std::string output;
};

struct BenchFlags {
  ModelFlags model;
  ExecutionFlags execution;
  BenchmarkOptions benchmark;
  bool json = false;
};

struct InspectFlags {
  ModelFlags model;
  bool json = false;
};

absl::Status OptimizeCommand(const OptimizeFlags& flags);
absl::Status RunCommand(const RunFlags& flags);
absl::Status BenchCommand(const BenchFlags& flags);
absl::Status InspectCommand(const InspectFlags& flags);

}  // namespace graphwright
