#include "graphwright/runner.h"

#include <algorithm>
#include <utility>

#include "graphwright/feeds.h"
#include "ops/resources.h"
#include "ops/unsupported.h"
#include "support/status.h"

namespace graphwright {
namespace {

absl::Status LeaveOutWhatCannotRun(Module& module) {
  std::vector<absl::Status> verdicts;
  for (const Graph& graph : module.graphs) verdicts.push_back(CheckRunnable(graph));
  const auto runs = [&](const Entry& entry) { return verdicts[entry.graph].ok(); };
  if (module.has_default_entry || std::ranges::none_of(module.entries, runs)) {
    RETURN_IF_ERROR(verdicts.front());
  }
  for (const Entry& entry : module.entries) {
    if (runs(entry)) continue;
    module.left_out.push_back(
        {entry.kind, entry.name, InContext(verdicts[entry.graph], entry.Label())});
  }
  module.KeepEntries(runs);
  PruneInitializer(module);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Runner> Runner::Create(Model model, const BackendOptions& options) {
  RETURN_IF_ERROR(model.DropEndpoints());
  Module& module = model.module();
  if (module.graphs.size() > 1) RETURN_IF_ERROR(LeaveOutWhatCannotRun(module));
  BackendOptions complete = options;
  if (!complete.read_file) complete.read_file = model.ReaderOfOwnFiles();
  ASSIGN_OR_RETURN(std::unique_ptr<Session> session,
                   Session::Create(std::exchange(module.graphs, {}),
                                   std::exchange(module.initializer, std::nullopt), complete));
  return Runner(std::move(module), std::move(session));
}

absl::StatusOr<NamedTensors> Runner::RunSignature(std::string_view key, const NamedTensors& feeds,
                                                  Profile* profile, Residence residence) const {
  ASSIGN_OR_RETURN(const Entry* const entry, entries_.FindSignature(key));
  ASSIGN_OR_RETURN(const Tensors arranged,
                   ArrangeFeeds(session_->graph(entry->graph), *entry, feeds));
  ASSIGN_OR_RETURN(const Tensors results,
                   session_->Run(arranged, profile, entry->graph, residence));
  NamedTensors outputs;
  for (const Entry::Terminal& output : entry->outputs) {
    // A TFLite signature may have two keys for one tensor, which has one name.
    if (output.index == std::ssize(outputs))
      outputs.push_back({output.name, results[output.index]});
  }
  return outputs;
}

NamedTensors Runner::WithKeys(const NamedTensors& outputs) const {
  NamedTensors keyed;
  for (const Entry::Terminal& output : entries_.entries.front().outputs) {
    keyed.push_back({output.key_or_name(), outputs[output.index].tensor});
  }
  return keyed;
}

}  // namespace graphwright
