#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "graphwright/feeds.h"
#include "support/printable.h"
#include "support/status.h"
#include "tools/cli/commands.h"
#include "tools/cli/json.h"
#include "tools/cli/load.h"
#include "tools/cli/terminal.h"

namespace graphwright {
namespace {

void PrintRow(double seconds, double total, int64_t flops, std::string_view kind,
              std::string_view name) {
  const bool has_rate = flops > 0 && seconds > 0;
  absl::PrintF(
      "%9.3f %5.1f%% %8s  %-9s  %s\n", 1e3 * seconds, total > 0 ? 100 * seconds / total : 0,
      has_rate ? absl::StrFormat("%.1f", 1e-9 * flops / seconds) : "", kind, Printable(name));
}

void PrintProfile(Profile profile) {
  std::ranges::stable_sort(profile, std::greater(), &KernelProfile::seconds);
  double total = 0;
  for (const KernelProfile& kernel : profile) total += kernel.seconds;
  absl::PrintF("\n%9s %6s %8s  %-9s  %s\n", "ms", "share", "GFLOP/s", "code", "kernel");
  for (const KernelProfile& kernel : profile) {
    const std::string code = kernel.generated ? "generated" : "reference";
    PrintRow(kernel.seconds, total, kernel.flops, kernel.method.empty() ? code : kernel.method,
             absl::StrCat(kernel.node, " (", absl::StrJoin(kernel.ops, ", "), ")"));
  }
  absl::PrintF("\n%9s %6s %8s  %-9s  %s\n", "ms", "share", "GFLOP/s", "kernels", "op");
  for (const auto& [op, kernels, seconds, flops] : TotalsByOp(profile)) {
    PrintRow(seconds, total, flops, absl::StrCat(kernels), op);
  }
}

void Print(const NamedTensors& feeds, const BenchmarkResult& result) {
  for (const auto& [name, tensor] : feeds) {
    absl::PrintF("input      %s: %v%v\n", Printable(name), tensor.dtype(), tensor.shape());
  }
  absl::PrintF("first run  %.3f ms\n", result.first_run_ms);
  absl::PrintF("median     %.3f ms over %d runs (80%% within %.3f to %.3f ms, fastest %.3f ms)\n",
               result.median_ms, result.runs, result.p10_ms, result.p90_ms, result.min_ms);
  absl::PrintF("p50, p99   %.3f ms, %.3f ms (mean %.3f ms)\n", result.median_ms, result.p99_ms,
               result.mean_ms);
  if (!result.profile.empty()) PrintProfile(result.profile);
}

}  // namespace

absl::Status BenchCommand(const BenchFlags& flags) {
  ModelFlags model = flags.model;
  ASSIGN_OR_RETURN(NamedTensors steady, LoadFeeds(model));
  for (const auto& [name, tensor] : steady) {
    if (flags.ranges.contains(name))
      return Invalid("'", name, "' is fed, so --shape cannot give it a range");
  }
  NamedTensors first;
  {
    // This loads the model just to learn which inputs it has.
    ASSIGN_OR_RETURN(const Model loaded, LoadModelFor(model, steady));
    ASSIGN_OR_RETURN(first, SeededTraffic(loaded.graph(), steady, flags.ranges)());
  }
  steady = first;
  std::erase_if(steady, [&](const NamedTensor& feed) { return flags.ranges.contains(feed.name); });
  ASSIGN_OR_RETURN(const Runner runner, LoadRunner(model, flags.execution, steady));
  const Traffic traffic = SeededTraffic(runner.graph(), steady, flags.ranges);
  ASSIGN_OR_RETURN(const BenchmarkResult result, WithProgress("Timing", [&] {
                     return flags.ranges.empty()
                                ? Benchmark(runner, first, flags.benchmark)
                                : BenchmarkTraffic(runner, traffic, flags.benchmark);
                   }));
  if (flags.json) {
    absl::PrintF("%s\n", ToJson(first, result));
  } else {
    Print(first, result);
  }
  return absl::OkStatus();
}

}  // namespace graphwright
