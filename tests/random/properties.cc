#include "tests/random/properties.h"

#include <algorithm>
#include <random>

#include "absl/strings/match.h"
#include "backend/session.h"
#include "exporter/exporter.h"
#include "importer/importer.h"
#include "ir/parser/parser.h"
#include "ir/text.h"
#include "ir/verifier.h"
#include "ops/evaluate.h"
#include "optimizer/optimizer.h"
#include "support/status.h"

namespace graphwright::random {
namespace {

// Independent choices from one number.
class Dice {
 public:
  Dice(uint64_t variant, std::string_view purpose)
      : bits_(variant * 1009 + purpose.size() * 256 + purpose[0]) {}
  int Roll(int sides) { return static_cast<int>(bits_() % sides); }

 private:
  std::mt19937_64 bits_;
};

absl::StatusOr<Graph> ImportLike(const Graph& model, const absl::Cord& bytes) {
  ImportOptions options;
  for (const Graph::Terminal& input : model.inputs()) options.inputs.push_back(input.name);
  for (const Graph::Terminal& output : model.outputs()) options.outputs.push_back(output.name);
  return ImportGraph(bytes, options);
}

absl::Status CheckValues(const Graph& graph, const Specimen& specimen, Oracle& oracle) {
  GraphState state;
  ASSIGN_OR_RETURN(const Tensors outputs, Evaluate(graph, specimen.feeds, state));
  return oracle.Check(outputs);
}

absl::Status CheckBytes(const Graph& graph, const absl::Cord& expected) {
  ASSIGN_OR_RETURN(const ExportedGraph exported, ExportGraphDef(graph.Clone()));
  return exported.bytes == expected ? absl::OkStatus() : Invalid("the bytes differ");
}

// The graph's text parses back to a graph with the same text and the same export.
absl::Status CheckText(const Graph& graph, const absl::Cord& exported) {
  ASSIGN_OR_RETURN(const std::string text, ToFullText(graph));
  ASSIGN_OR_RETURN(ParsedGraph parsed, ParseGraph(text, graph.ops()));
  const Graph copy = std::move(parsed).Finish();
  ASSIGN_OR_RETURN(const std::string again, ToFullText(copy));
  return again == text ? CheckBytes(copy, exported) : Invalid(text, "reads back as\n", again);
}

absl::Status Blame(const absl::Status& status, std::string_view property, const Pipeline& pipeline,
                   const Graph& graph) {
  if (status.ok()) return status;
  const OptimizeOptions& options = pipeline.options();
  return Invalid(property, ": ", status.message(), "\n--target ", options.target, " --padding ",
                 NameOf(options.padding), " --layout ", NameOf(options.layout),
                 options.exact ? " --exact" : "", " gives\n", ToText(graph), "from");
}

int64_t CountComputeNodes(const Graph& graph) {
  return std::ranges::count_if(graph.TopologicalOrder(), [](const Node* node) {
    return !node->IsOneOf({kConstOp, kPlaceholderOp, "Identity"});
  });
}

absl::Status VerifyAfter(const PassRun& pass) {
  return pass.changed ? InContext(Verify(pass.graph), "after ", pass.name) : absl::OkStatus();
}

}  // namespace

absl::StatusOr<const Pipeline*> Properties::PipelineFor(const std::string& target,
                                                        const Specimen& specimen) {
  Dice dice(specimen.variant, target);
  OptimizeOptions options{.target = target,
                          .rules = options_.rules,
                          .exact = dice.Roll(8) == 0 || always_exact_,
                          .draw = false,
                          .after_pass = VerifyAfter};
  if (target != kNativeTarget && dice.Roll(2) == 0) {
    options.padding = static_cast<PaddingMode>(dice.Roll(4));
    options.layout = static_cast<LayoutMode>(dice.Roll(4));
  }
  Optimizer& optimizer = optimizers_[absl::StrCat(target, NameOf(options.padding),
                                                  NameOf(options.layout), options.exact)];
  if (optimizer.pipeline == nullptr) {
    optimizer.options = std::move(options);
    ASSIGN_OR_RETURN(optimizer.pipeline, Pipeline::Create(optimizer.options));
  }
  return optimizer.pipeline.get();
}

absl::StatusOr<Audit> Properties::OptimizeAndCount(Graph& graph, const Pipeline& pipeline) {
  ASSIGN_OR_RETURN(Audit audit, Optimize(graph, pipeline));
  for (const Audit::Fired& fired : audit.fired) ++times_fired_[fired.rule];
  return audit;
}

absl::StatusOr<Properties::Export> Properties::ExportFor(const std::string& target,
                                                         const Specimen& specimen) {
  ASSIGN_OR_RETURN(const Pipeline* pipeline, PipelineFor(target, specimen));
  Graph graph = specimen.graph.Clone();
  absl::StatusOr<Audit> audit = OptimizeAndCount(graph, *pipeline);
  RETURN_IF_ERROR(Blame(audit.status(), "optimizing", *pipeline, graph));
  const absl::StatusOr<ExportedGraph> exported = ExportGraphDef(graph.Clone());
  RETURN_IF_ERROR(Blame(exported.status(), "exporting", *pipeline, graph));
  if (Dice(specimen.variant + 1, target).Roll(5) == 0) {
    RETURN_IF_ERROR(Blame(CheckText(graph, exported->bytes), "text", *pipeline, graph));
  }
  return Export{exported->bytes, *std::move(audit)};
}

absl::Status Properties::CheckExport(const std::string& target, const Specimen& specimen,
                                     Oracle& oracle) {
  ASSIGN_OR_RETURN(const Pipeline* pipeline, PipelineFor(target, specimen));
  ASSIGN_OR_RETURN(const Export exported, ExportFor(target, specimen));
  ASSIGN_OR_RETURN(Graph graph, InContext(ImportLike(specimen.graph, exported.bytes), "importing"));
  RETURN_IF_ERROR(Blame(CheckValues(graph, specimen, oracle), "values", *pipeline, graph));
  RETURN_IF_ERROR(Blame(CheckBytes(graph, exported.bytes), "round trip", *pipeline, graph));
  Graph again = graph.Clone();
  absl::Status status = Optimize(again, *pipeline).status();
  if (status.ok()) status = CheckValues(again, specimen, oracle);
  // An op that was optimized away may have implied an input's rank, which the export then lacks.
  const auto has_rank = [](const Graph::Terminal& input) { return input.value.shape().has_rank(); };
  if (status.ok() && std::ranges::all_of(graph.inputs(), has_rank) &&
      CountComputeNodes(again) > CountComputeNodes(graph)) {
    status = Invalid("it gives\n", ToText(again), "where");
  }
  return Blame(status, "second optimization", *pipeline, graph);
}

absl::Status Properties::CheckRunning(const Specimen& specimen, Oracle& oracle) {
  ASSIGN_OR_RETURN(const Pipeline* pipeline, PipelineFor(std::string(kNativeTarget), specimen));
  Graph graph = specimen.graph.Clone();
  RETURN_IF_ERROR(
      Blame(OptimizeAndCount(graph, *pipeline).status(), "optimizing", *pipeline, graph));
  RETURN_IF_ERROR(Blame(CheckValues(graph, specimen, oracle), "values", *pipeline, graph));
  if (!options_.jit) return absl::OkStatus();

  Dice dice(specimen.variant, "jit");
  if (dice.Roll(5) == 0) graph = specimen.graph.Clone();  // As with --no-optimize.
  const BackendOptions backend = {
      .threads = dice.Roll(8) == 0 ? 3 : 1,
      .cpu = dice.Roll(3) == 0 && __builtin_cpu_supports("avx2") ? "haswell" : "",
      .exact = pipeline->options().exact};
  RETURN_IF_ERROR(Blame(CheckSession(graph, backend, specimen, oracle), "JIT", *pipeline, graph));
  const BackendOptions gpu = {
      .backend = Backend::kCudaSimulator, .threads = 1, .exact = backend.exact};
  return Blame(CheckSession(graph, gpu, specimen, oracle), "simulated GPU", *pipeline, graph);
}

absl::Status Properties::CheckSession(const Graph& graph, const BackendOptions& backend,
                                      const Specimen& specimen, Oracle& oracle) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Session> session, Session::Create(graph.Clone(), backend));
  RETURN_IF_ERROR(CheckCall(*session, specimen, oracle));
  // The second of these may reuse the plan of the first, with other sizes.
  for (int64_t extra : {2, 17}) {
    const std::optional<Specimen> grown = specimen.Grown(extra);
    if (!grown) break;
    absl::StatusOr<Oracle> other = Oracle::Create(*grown);
    if (!other.ok()) {
      session->Run(grown->feeds)
          .IgnoreError();  // The graph does not take these sizes. It must not crash.
    } else if (backend.exact || !other->leaves_range()) {
      RETURN_IF_ERROR(InContext(CheckCall(*session, *grown, *other), "on other sizes"));
    }
  }
  return absl::OkStatus();
}

absl::Status Properties::CheckCall(Session& session, const Specimen& specimen, Oracle& oracle) {
  ASSIGN_OR_RETURN(const Tensors outputs, session.Run(specimen.feeds));
  absl::Status agreement = oracle.Check(outputs);
  if (agreement.ok() || !oracle.depends_on_summing_order()) return agreement;
  ++num_overflowed_;
  return absl::OkStatus();
}

absl::Status Properties::CheckEveryTarget(const Specimen& specimen, Oracle& oracle) {
  for (const char* target : {"plain", "stock", "portable", "onednn", "cuda"}) {
    RETURN_IF_ERROR(CheckExport(target, specimen, oracle));
  }
  return CheckRunning(specimen, oracle);
}

absl::Status Properties::Check(const absl::Cord& file) {
  ASSIGN_OR_RETURN(const Specimen specimen, InContext(Specimen::Parse(file), "importing"));
  ASSIGN_OR_RETURN(Oracle oracle, InContext(Oracle::Create(specimen), "evaluating"));
  absl::Status status = CheckEveryTarget(specimen, oracle);
  if (oracle.leaves_range() && absl::StrContains(status.message(), ": element ")) {
    always_exact_ = true;
    status = CheckEveryTarget(specimen, oracle);
    always_exact_ = false;
    num_out_of_range_ += status.ok();
  }
  num_disturbed_ += status.ok() && oracle.was_disturbed();
  return status;
}

}  // namespace graphwright::random
