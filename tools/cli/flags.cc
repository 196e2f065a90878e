// CLI11 is slow to compile, so no other file includes it.

#include "tools/cli/flags.h"

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "formats/read_file.h"
#include "graphwright/version.h"
#include "optimizer/name_filter.h"
#include "support/deadline.h"
#include "support/status.h"
#include "support/suggest.h"
#include "tools/cli/commands.h"
#include "tools/cli/examples.h"
#include "tools/cli/last_resort.h"

namespace graphwright {
namespace {

CLI::Validator OneOf(const std::vector<std::string>& choices) {
  const auto check = [choices](const std::string& word) {
    if (std::ranges::count(choices, word) > 0) return std::string();
    return absl::StrCat("'", word, "' is none of ", absl::StrJoin(choices, ", "),
                        DidYouMean(word, choices));
  };
  return {check, absl::StrJoin(choices, "|")};
}

// An empty word, as from a shell variable that is not set, must not pass for an absent flag.
CLI::Validator NotEmpty() {
  return {[](const std::string& word) { return std::string(word.empty() ? "it is empty" : ""); },
          ""};
}

// An option that may be repeated, and takes one word each time.
CLI::Option* AddRepeated(CLI::App& command, const std::string& flag, const std::string& form,
                         const std::string& help,
                         const std::function<void(const std::string&)>& take) {
  return command.add_option_function<std::string>(flag, take, help)
      ->type_name(form)
      ->trigger_on_parse();
}

// An option of the form NAME=VALUE.
template <typename Value, typename Parser>
void AddAssignments(CLI::App& command, const std::string& flag, const std::string& form,
                    const std::string& help, std::map<std::string, Value>& values, Parser parse) {
  AddRepeated(command, flag, form, help, [=, &values](const std::string& word) {
    const size_t equals = word.find('=');
    const bool has_name = equals != std::string::npos && equals > 0;
    const std::optional<Value> value =
        has_name ? parse(word.substr(0, equals), word.substr(equals + 1)) : std::nullopt;
    if (!value) throw CLI::ValidationError(flag, absl::StrCat("'", word, "' is not ", form));
    if (!values.emplace(word.substr(0, equals), *value).second) {
      throw CLI::ValidationError(flag,
                                 absl::StrCat("'", word.substr(0, equals), "' is given twice"));
    }
  });
}

void AddNames(CLI::App& command, const std::string& flag, const std::string& help,
              std::vector<std::string>& names) {
  AddRepeated(command, flag, "A,B:1", help, [flag, &names](const std::string& word) {
    for (std::string_view name : absl::StrSplit(word, ',')) {
      if (name.empty()) throw CLI::ValidationError(flag, "a name is empty");
      names.emplace_back(name);
    }
  });
}

// "1,224,224,3", with "?" or -1 for an unknown size. Empty for a scalar. If `ranges` is given, a
// size may be written "8..128", which leaves it unknown and is listed there.
std::optional<Shape> ParseShape(const std::string& name, const std::string& text,
                                SizeRanges* ranges) {
  if (text.empty()) return Shape::Scalar();
  Ints sizes;
  for (std::string_view word : absl::StrSplit(text, ',')) {
    int64_t& size = sizes.emplace_back(-1);
    if (const size_t dots = word.find(".."); ranges && dots != std::string_view::npos) {
      auto& [axis, least, most] = (*ranges)[name].emplace_back(static_cast<int>(sizes.size()) - 1);
      const bool has_numbers = absl::SimpleAtoi(word.substr(0, dots), &least) &&
                               absl::SimpleAtoi(word.substr(dots + 2), &most);
      if (!has_numbers || least < 0 || most < least) return std::nullopt;
    } else if (word != "?" && (!absl::SimpleAtoi(word, &size) || size < -1)) {
      return std::nullopt;
    }
  }
  return Shape::FromSizes(sizes);
}

void AddModelFlags(CLI::App& command, ModelFlags& flags, SizeRanges* ranges = nullptr) {
  command
      .add_option("MODEL", flags.path,
                  "A GraphDef, MetaGraph, SavedModel, TFLite file or graph text; - for standard "
                  "input")
      ->required();
  AddRepeated(
      command, "--signature", "KEY",
      "Default: serving_default, or all of them when writing a SavedModel",
      [&import = flags.import](const std::string& key) {
        (import.signature.empty() ? import.signature : import.more_signatures.emplace_back()) = key;
      });
  AddNames(command, "--tags", "Which graph of a SavedModel (default: serve)", flags.import.tags);
  command
      .add_option("--checkpoint", flags.import.checkpoint,
                  "Gives the variables of a GraphDef or MetaGraph their values")
      ->type_name("PREFIX");
  command.add_flag("--dequantize", flags.import.dequantize,
                   "Computes a quantized TFLite model in float32, which changes its values");
  command.add_flag("--float32", flags.import.float32,
                   "Turns a model's float16 and bfloat16 values into float32");
  command.add_flag("--state-as-io", flags.import.state_as_io,
                   "Turns each variable that the model writes into an input and an output");
  AddNames(command, "--inputs", "Where to cut the model (default: its placeholders)",
           flags.import.inputs);
  AddNames(command, "--outputs", "The tensors to compute (default: those that nothing reads)",
           flags.import.outputs);
  AddAssignments(command, "--shape", "NAME=1,224,224,3",
                 ranges ? "Sets an input's shape; with a size such as 8..128, each run draws one"
                        : "Sets an input's shape; ? is any size",
                 flags.import.shapes, [ranges](const std::string& name, const std::string& text) {
                   return ParseShape(name, text, ranges);
                 });
  AddAssignments(
      command, "--fix", "NAME=VALUE",
      "Makes a tensor constant: a scalar, a list such as 1,2,3, or FILE.npy", flags.import.fixes,
      [](const std::string&, const std::string& text) { return std::optional<FixedValue>(text); });
}

void AddFeedFlag(CLI::App& command, ModelFlags& flags) {
  AddRepeated(command, "--feed", "FILE.npz|FILE.json|NAME=FILE.npy", "Values for the inputs",
              [&flags](const std::string& word) { flags.feeds.push_back(word); });
}

// The value of a flag that is well formed; otherwise the usage is wrong.
template <typename T>
T Require(const std::string& flag, absl::StatusOr<T> parsed) {
  if (!parsed.ok()) throw CLI::ValidationError(flag, std::string(parsed.status().message()));
  return *std::move(parsed);
}

std::string CheckedRegex(const std::string& flag, const std::string& word) {
  Require(flag, NameFilter::Create(word, "bad value"));
  return word;
}

void AddRuleFlags(CLI::App& command, RuleFlags& flags) {
  AddRepeated(command, "--rules", "FILE", "More rules to apply",
              [&flags](const std::string& word) { flags.files.push_back(word); });
  AddRepeated(command, "--disable", "REGEX", "Switches off the rules and passes with such names",
              [&flags](const std::string& word) {
                flags.disabled.push_back(CheckedRegex("--disable", word));
              });
  command.add_flag("--exact", flags.exact, "Keeps to rules and kernels that do not reassociate");
  command.add_flag("--strip-debug", flags.strip_debug, "Drops Assert, CheckNumerics and Print");
  AddRepeated(command, "--dump", "DIR", "Writes the graph as text after each pass that changed it",
              [&flags](const std::string& word) { flags.dump = word; });
  command.add_flag("--timings", flags.timings, "Prints the time that each pass took");
}

void AddTargetFlags(CLI::App& command, OptimizeOptions& options) {
  command
      .add_option("--target", options.target,
                  "Where the result will run (default: stock). On CPUs without VNNI, onednn needs "
                  "TF_ENABLE_ONEDNN_OPTS=1")
      ->type_name("plain|stock|portable|onednn|cuda|NAME")
      ->check([&command](std::string name) {
        // A rule file can declare a target, and is read later.
        if (command.count("--rules") > 0) return std::string();
        return OneOf({"plain", "stock", "portable", "onednn", "cuda"})(name);
      });
  command.add_option("--compute-capability", options.compute_capability, "For cuda (default: 7.0)")
      ->check(CLI::Range(1.0, 100.0).description(""));
  AddRepeated(command, "--padding", "auto|explicit|pad-op|keep", "How convolutions and pools pad",
              [&options](const std::string& word) {
                options.padding = Require("--padding", ParsePaddingMode(word));
              });
  AddRepeated(command, "--layout", "auto|nhwc|nchw|keep",
              "Where convolutions and pools have their channels",
              [&options](const std::string& word) {
                options.layout = Require("--layout", ParseLayoutMode(word));
              });
}

void AddTransformFlags(CLI::App& command, Transforms& transforms) {
  AddRepeated(command, "--weights", "f16|int8", "Stores the weights small, and prints the error",
              [&transforms](const std::string& word) {
                transforms.weights = Require("--weights", ParseWeightFormat(word));
              });
  CLI::Option* clear = command.add_flag("--clear-devices", transforms.clear_devices,
                                        "Takes every node off its device, before rewriting");
  command.add_option("--set-device", transforms.set_device, "Puts every node on this device")
      ->type_name("/device:CPU:0")
      ->check(NotEmpty())
      ->excludes(clear);
  AddAssignments(command, "--rename", "OLD=NEW", "Renames an input or an output in the export",
                 transforms.rename, [](const std::string&, const std::string& name) {
                   return name.empty() ? std::nullopt : std::optional(name);
                 });
  command.add_flag("--default-attrs", transforms.default_attrs,
                   "Also writes the attributes that have their default values");
}

void AddAuditFlags(CLI::App& command, OptimizeFlags& flags) {
  AddRepeated(command, "--audit", "FILE.html|FILE.json|FILE.txt",
              "Lists every rewrite and every miss; - prints the JSON",
              [&flags](const std::string& word) {
                if (word != kStandardStream && !word.ends_with(".json") &&
                    !word.ends_with(".txt") && !word.ends_with(".html")) {
                  throw CLI::ValidationError(
                      "--audit", "'" + word + "' ends in none of .html, .json and .txt");
                }
                flags.audits.push_back(word);
              });
  AddRepeated(command, "--require", "RULE[=COUNT]", "Fails unless the rule fires at least so often",
              [&flags](const std::string& word) {
                const size_t equals = word.find('=');
                int count = 1;
                if (equals != std::string::npos &&
                    (!absl::SimpleAtoi(word.substr(equals + 1), &count) || count < 0)) {
                  throw CLI::ValidationError("--require", "'" + word + "' is not RULE[=COUNT]");
                }
                flags.requirements.emplace_back(word.substr(0, equals), count);
              });
  AddRepeated(command, "--no-miss", "RULE", "Fails if the rule misses anywhere",
              [&flags](const std::string& word) { flags.may_not_miss.push_back(word); });
  AddRepeated(command, "--why", "REGEX", "Explains what became of the nodes with such names",
              [&why = flags.options.why](const std::string& word) {
                why = (why ? *why + "|" : "") + CheckedRegex("--why", word);
              });
  command
      .add_flag("--verify{result}",
                "Compares the result with the original; --verify=each also checks every rewrite")
      ->each([&flags](const std::string& word) {
        if (word != "result" && word != "each") {
          throw CLI::ValidationError("'" + word + "' is not 'each'");
        }
        flags.options.verify = word == "each" ? VerifyMode::kEachRewrite : VerifyMode::kResult;
      });
}

// A flag whose words are `names`, in the order of the enumerators.
template <typename Enum>
void AddChoice(CLI::App& command, const std::string& flag, std::span<const std::string_view> names,
               Enum& choice, const std::string& help) {
  const auto choose = [names, &choice](const std::string& word) {
    choice = static_cast<Enum>(std::ranges::find(names, word) - names.begin());
  };
  command.add_option_function<std::string>(flag, choose, help)
      ->check(OneOf({names.begin(), names.end()}));
}

void AddExecutionFlags(CLI::App& command, ExecutionFlags& flags) {
  AddChoice(command, "--backend", kBackendNames, flags.backend.backend,
            "Default: jit. cuda has run only on its simulator, never on a GPU");
  command.add_option("--device", flags.backend.device, "The GPU for cuda (default: 0)")
      ->check(CLI::NonNegativeNumber);
  AddChoice(command, "--precision", kPrecisionNames, flags.backend.precision,
            "Of a GPU's float32 products (default: f32)");
  command.add_flag("--no-optimize", flags.no_optimize, "Runs the graph as it is in the file");
  command.add_option("--threads", flags.backend.threads, "Default: one per core")
      ->check(CLI::Range(1, BackendOptions::kMaxThreads));
  command.add_option("--cpu", flags.backend.cpu, "Generates code for this CPU, such as haswell")
      ->type_name("NAME");
  AddRuleFlags(command, flags.rules);
}

void AddFlags(CLI::App& command, OptimizeFlags& flags) {
  AddModelFlags(command, flags.model);
  command
      .add_option("-o,--output", flags.output,
                  "A GraphDef or a SavedModel; - for standard output. Default: only the audit")
      ->type_name("FILE.pb|FILE.pbtxt|DIR/")
      ->check(NotEmpty());
  command.add_flag("--force", flags.force,
                   "Replaces a SavedModel even if its checkpoint or signatures are lost");
  AddTargetFlags(command, flags.options);
  AddRuleFlags(command, flags.rules);
  AddTransformFlags(command, flags.transforms);
  AddAuditFlags(command, flags);
  AddFeedFlag(command, flags.model);
}

void AddFlags(CLI::App& command, RunFlags& flags) {
  AddModelFlags(command, flags.model);
  AddFeedFlag(command, flags.model);
  AddExecutionFlags(command, flags.execution);
  command
      .add_option("-o,--output", flags.output, "Saves the outputs instead of printing a summary")
      ->type_name("FILE.npz|FILE.json");
}

void AddFlags(CLI::App& command, BenchFlags& flags) {
  AddModelFlags(command, flags.model, &flags.ranges);
  AddFeedFlag(command, flags.model);
  AddExecutionFlags(command, flags.execution);
  command.add_option("--runs", flags.benchmark.runs, "Timed runs (default: a second's worth)")
      ->check(CLI::PositiveNumber);
  command.add_option("--seconds", flags.benchmark.seconds, "How long to time, without --runs")
      ->check(CLI::PositiveNumber);
  command.add_flag("--profile", flags.benchmark.profile,
                   "Also times each kernel, and totals them by op");
  command.add_flag("--json", flags.json, "Prints JSON");
}

void AddFlags(CLI::App& command, InspectFlags& flags) {
  AddModelFlags(command, flags.model);
  command.add_option("OTHER", flags.other, "A second model, to compare op counts with");
  command.add_flag("--json", flags.json, "Prints JSON");
}

void AddFlags(CLI::App& command, RulesFlags& flags) {
  command.add_option("FILE", flags.file, "A rule file (default: the built-in rules)");
}

void AddFlags(CLI::App& command, CheckRulesFlags& flags) {
  AddFlags(command, static_cast<RulesFlags&>(flags));
  AddRepeated(command, "--only", "REGEX", "Searches only the rules with such names",
              [&flags](const std::string& word) { flags.only = CheckedRegex("--only", word); });
  command
      .add_option("--instances", flags.instances, "How many to build of each pattern; 0 for none")
      ->check(CLI::NonNegativeNumber.description(""));
  command.add_option("--seed", flags.seed, "Chooses other instances (default: 0)");
}

// If the user names this command, `chosen` becomes a call of `run` on the parsed flags.
template <typename Flags>
void AddCommand(CLI::App& app, const std::string& name, const std::string& help,
                const char* examples, absl::Status (*run)(const Flags&), Action& chosen) {
  const auto flags = std::make_shared<Flags>();
  CLI::App& command = *app.add_subcommand(name, help)->footer(examples);
  AddFlags(command, *flags);
  const auto timeout = std::make_shared<double>(0);
  command.add_option("--timeout", *timeout, "Fails if the command takes longer")
      ->type_name("SECONDS")
      ->check(CLI::PositiveNumber.description(""));
  command.callback([=, &chosen] {
    chosen = [=] {
      const Deadline deadline(*timeout);
      ExitSoonAfter(*timeout);
      return run(*flags);
    };
  });
}

std::vector<std::string> CommandsAndFlagsOf(const CLI::App& command) {
  std::vector<std::string> words;
  for (const CLI::App* inner : command.get_subcommands({})) words.push_back(inner->get_name());
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) words.push_back("--" + name);
  }
  return words;
}

// A word that was not understood is the likely cause of whatever else CLI11 finds wrong.
std::string DescribeMisuse(const CLI::App& app, const CLI::ParseError& error) {
  const CLI::App* command = &app;
  std::string path = app.get_name();
  while (!command->get_subcommands().empty()) {
    command = command->get_subcommands().front();
    absl::StrAppend(&path, " ", command->get_name());
  }
  std::string message = error.what();
  if (const std::vector<std::string> extras = app.remaining(/*recurse=*/true); !extras.empty()) {
    const auto flag =
        std::ranges::find_if(extras, [](auto& word) { return word.starts_with("-"); });
    const std::string word = flag == extras.end() ? extras[0] : flag->substr(0, flag->find('='));
    message = absl::StrCat("'", word, "' is not expected by '", path, "'",
                           DidYouMean(word, CommandsAndFlagsOf(*command)));
  }
  return absl::StrCat(message, "\nSee '", path, " --help'.");
}

}  // namespace

absl::StatusOr<Action> ParseFlags(const std::vector<std::string>& words) {
  CLI::App app("Imports, rewrites, exports and runs TensorFlow models.", "graphwright");
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", absl::StrCat("graphwright ", kVersion));
  app.get_formatter()->enable_footer_formatting(false);
  app.footer(kExamples);
  Action action;
  AddCommand(app, "optimize", "Rewrites a model and saves it for TensorFlow", kOptimizeExamples,
             OptimizeCommand, action);
  AddCommand(app, "run", "Runs a model on the given inputs", kRunExamples, RunCommand, action);
  AddCommand(app, "bench", "Times a model, on seeded inputs unless fed", kBenchExamples,
             BenchCommand, action);
  AddCommand(app, "inspect", "Lists a model's inputs, outputs and ops", kInspectExamples,
             InspectCommand, action);
  CLI::App& rules = *app.add_subcommand("rules", "Lists or tests rewrite rules")
                         ->require_subcommand(1)
                         ->footer(kRulesExamples);
  AddCommand(rules, "list", "Describes each rule", kRulesExamples, ListRulesCommand, action);
  AddCommand(rules, "check", "Runs a rule file's tests, and searches for counterexamples",
             kRulesExamples, CheckRulesCommand, action);
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    app.exit(request);  // Prints the help or the version.
    return Action(absl::OkStatus);
  } catch (const CLI::ParseError& error) {
    return Invalid(DescribeMisuse(app, error));
  }
  if (!action) return Invalid("a command is needed\n", app.help());
  return action;
}

}  // namespace graphwright
