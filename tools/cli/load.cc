#include "tools/cli/load.h"

#include "absl/strings/str_format.h"
#include "graphwright/arrays.h"
#include "graphwright/declared.h"
#include "graphwright/dump.h"
#include "graphwright/feeds.h"
#include "graphwright/optimize.h"
#include "support/printable.h"
#include "support/status.h"
#include "tools/cli/heap.h"
#include "tools/cli/terminal.h"

namespace graphwright {
namespace {

absl::Status ChooseOneSignature(ImportOptions& options) {
  options.extent = ImportOptions::Extent::kOneSignature;
  if (options.more_signatures.empty()) return absl::OkStatus();
  return Invalid("--signature may be repeated only to write a SavedModel, with optimize -o DIR/");
}

absl::StatusOr<Model> Load(const std::string& path, ImportOptions options) {
  ASSIGN_OR_RETURN(options, LoadFixes(std::move(options)));
  const Progress progress("Reading");
  return Model::Load(path, options);
}

// Where "NAME=FILE.npy" has its equals sign. The path of an archive may have one too.
size_t EndOfName(const std::string& feed) {
  return feed.ends_with(".npz") || IsJsonName(feed) ? std::string::npos : feed.find('=');
}

}  // namespace

std::vector<InputFile> InputFilesOf(const ModelFlags& model, const RuleFlags& rules) {
  std::vector<InputFile> files = {{model.path, "the model"}};
  for (const std::string& feed : model.feeds) {
    const size_t equals = EndOfName(feed);
    files.emplace_back(equals == std::string::npos ? feed : feed.substr(equals + 1), "a feed");
  }
  for (const auto& [name, value] : model.import.fixes) {
    const auto& text = std::get<std::string>(value);
    if (text.ends_with(".npy")) files.emplace_back(text, "a fixed value");
  }
  for (const std::string& path : rules.files) files.emplace_back(path, "a rule file");
  return files;
}

absl::StatusOr<ImportOptions> LoadFixes(ImportOptions options) {
  for (auto& [name, value] : options.fixes) {
    const std::string text = std::get<std::string>(value);
    if (!text.ends_with(".npy")) continue;
    ASSIGN_OR_RETURN(value, LoadNpy(text));
  }
  return options;
}

absl::StatusOr<NamedTensors> LoadFeeds(ModelFlags& flags) {
  NamedTensors feeds;
  for (const std::string& feed : flags.feeds) {
    if (const size_t equals = EndOfName(feed); equals != std::string::npos) {
      ASSIGN_OR_RETURN(Tensor tensor, LoadNpy(feed.substr(equals + 1)));
      feeds.push_back({feed.substr(0, equals), std::move(tensor)});
    } else if (IsJsonName(feed)) {
      ASSIGN_OR_RETURN(ImportOptions options, LoadFixes(flags.import));
      RETURN_IF_ERROR(ChooseOneSignature(options));
      ASSIGN_OR_RETURN(const NamedTensors requested, LoadRequest(feed, flags.path, options));
      flags.import.signature = options.signature;
      feeds.insert(feeds.end(), requested.begin(), requested.end());
    } else if (feed.ends_with(".npy")) {
      return Invalid("a .npy file does not name its input; write --feed NAME=", feed);
    } else {
      ASSIGN_OR_RETURN(const NamedTensors arrays, LoadNpz(feed));
      feeds.insert(feeds.end(), arrays.begin(), arrays.end());
    }
  }
  return feeds;
}

absl::StatusOr<Model> LoadModel(const ModelFlags& flags, bool is_for_saved_model) {
  ImportOptions options = flags.import;
  if (!is_for_saved_model) RETURN_IF_ERROR(ChooseOneSignature(options));
  return Load(flags.path, std::move(options));
}

absl::StatusOr<Model> LoadModelFor(const ModelFlags& flags, const NamedTensors& feeds) {
  ImportOptions options = flags.import;
  RETURN_IF_ERROR(ChooseOneSignature(options));
  options.pin_defaults = true;
  // The inputs for the state do not exist until the model has been imported.
  for (const auto& [name, type] : TypesOf(feeds)) {
    if (!options.state_as_io || !name.starts_with("state/")) options.feeds[name] = type;
  }
  return Load(flags.path, std::move(options));
}

absl::StatusOr<OptimizeOptions> WithRules(OptimizeOptions options, const RuleFlags& flags) {
  for (const std::string& path : flags.files) {
    ASSIGN_OR_RETURN(options.rules.emplace_back(), LoadRuleSource(path));
  }
  RETURN_IF_ERROR(Disable(flags.disabled, options));
  options.exact = flags.exact;
  options.strip_debug = flags.strip_debug;
  return options;
}

absl::Status WatchPasses(const Model& model, const RuleFlags& flags, OptimizeOptions& options,
                         PassTimings& timings) {
  if (flags.timings) timings.Watch(options);
  return flags.dump ? DumpPasses(model, *flags.dump, options) : absl::OkStatus();
}

absl::StatusOr<Runner> LoadRunner(const ModelFlags& flags, const ExecutionFlags& execution,
                                  const NamedTensors& feeds) {
  ASSIGN_OR_RETURN(Model model, LoadModelFor(flags, feeds));
  for (InputFile& file : InputFilesOf(flags, execution.rules)) model.AddInputFile(std::move(file));
  ASSIGN_OR_RETURN(OptimizeOptions options, WithRules({}, execution.rules));
  if (execution.no_optimize) RETURN_IF_ERROR(AdoptDeclaredOps(model.module(), options.rules));
  PassTimings timings;
  RETURN_IF_ERROR(WatchPasses(model, execution.rules, options, timings));
  if (!execution.no_optimize) {
    const Progress progress("Optimizing");
    ASSIGN_OR_RETURN(model, OptimizeForRunning(std::move(model), std::move(options)));
    TrimHeap();
  }
  timings.Print();
  BackendOptions backend = execution.backend;
  backend.exact = execution.rules.exact;
  backend.kernel_cache = DefaultKernelCache();
  ASSIGN_OR_RETURN(Runner runner, Runner::Create(std::move(model), backend));
  if (!runner.notice().empty()) {
    absl::FPrintF(stderr, "%s %s\n", Styled("note:", Style::kYellow), Printable(runner.notice()));
  }
  return runner;
}

}  // namespace graphwright
