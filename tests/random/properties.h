// What must hold for every valid graph.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "backend/session.h"
#include "optimizer/audit/audit.h"
#include "optimizer/pipeline.h"
#include "tests/random/oracle.h"

namespace graphwright::random {

class Properties {
 public:
  struct Options {
    bool jit = true;
    std::vector<RuleSource> rules;  // To plant a fault with.
  };
  struct Export {
    absl::Cord bytes;
    Audit audit;
  };

  explicit Properties(Options options) : options_(std::move(options)) {}

  // For each target, the optimized graph gives the original's values after an export and an import;
  // exporting that again gives the same bytes, and so does optimizing it again. The JIT and the
  // simulated GPU give those values too, also when one session is called with other sizes. An error
  // begins with the property that fails, and a colon.
  absl::Status Check(const absl::Cord& file);

  absl::StatusOr<Export> ExportFor(const std::string& target, const Specimen& specimen);

  // Over all calls so far.
  const std::map<std::string, int>& times_fired() const { return times_fired_; }
  int num_disturbed() const { return num_disturbed_; }
  // Graphs that leave the range of their type, and gave their values only with --exact.
  int num_out_of_range() const { return num_out_of_range_; }
  // Graphs on which the JIT differed and the oracle depends_on_summing_order().
  int num_overflowed() const { return num_overflowed_; }

 private:
  struct Optimizer {
    OptimizeOptions options;
    std::unique_ptr<Pipeline> pipeline;
  };

  absl::StatusOr<const Pipeline*> PipelineFor(const std::string& target, const Specimen& specimen);
  absl::StatusOr<Audit> OptimizeAndCount(Graph& graph, const Pipeline& pipeline);
  absl::Status CheckExport(const std::string& target, const Specimen& specimen, Oracle& oracle);
  absl::Status CheckRunning(const Specimen& specimen, Oracle& oracle);
  absl::Status CheckSession(const Graph& graph, const BackendOptions& backend,
                            const Specimen& specimen, Oracle& oracle);
  absl::Status CheckCall(Session& session, const Specimen& specimen, Oracle& oracle);
  absl::Status CheckEveryTarget(const Specimen& specimen, Oracle& oracle);

  const Options options_;
  std::map<std::string, Optimizer> optimizers_;  // Loading the rules takes longer than using them.
  std::map<std::string, int> times_fired_;
  int num_disturbed_ = 0;
  int num_out_of_range_ = 0;
  int num_overflowed_ = 0;
  bool always_exact_ = false;
};

}  // namespace graphwright::random
