#include "optimizer/auditor.h"

#include <algorithm>
#include <set>

#include "absl/hash/hash.h"
#include "optimizer/builtin_rules.h"
#include "optimizer/name_filter.h"
#include "optimizer/passes/passes.h"
#include "optimizer/provenance.h"
#include "support/status.h"

namespace graphwright {
namespace {

using Obstacle = Remark::Obstacle;

Audit::OpCounts CountOps(const std::vector<Node*>& nodes) {
  Audit::OpCounts counts;
  for (const Node* node : nodes) ++counts[std::string(node->op().name)];
  return counts;
}

// A hash for each node, and one for the outputs, that does not depend on names or ids.
std::vector<size_t> Fingerprint(const Graph& graph, std::vector<Node*> order) {
  order.push_back(graph.body().yield);
  std::vector<size_t> positions(graph.id_limit());
  std::vector<size_t> hashes;
  for (const Node* node : order) {
    positions[node->id()] = hashes.size();
    size_t hash = absl::HashOf(node->op().name, node->attrs().Hash(), node->device(),
                               node->control_inputs().size());
    if (const Tensor* tensor = node->output().constant(); tensor && !tensor->IsUniform())
      hash = absl::HashOf(hash, tensor->bytes().substr(0, 1 << 12));
    for (Value input : node->inputs())
      hash = absl::HashOf(hash, positions[input.node->id()], input.port);
    hashes.push_back(hash);
  }
  return hashes;
}

std::string SourceOf(const Remark& remark) {
  const RuleSyntax& rule = *remark.rule->syntax;
  const Location& location = remark.obstacle == Obstacle::kGuard
                                 ? rule.clauses[remark.clause].value.location
                                 : rule.location;
  return absl::StrCat(location.file, ":", location.line);
}

std::vector<std::string> Warnings(const Graph& graph, const Target& target) {
  std::map<std::string, const Node*> examples;
  for (const Node* node : graph.TopologicalOrder()) {
    const absl::Status status =
        node->op().signature ? target.CheckRunnable(*node) : absl::OkStatus();
    if (!status.ok()) examples.try_emplace(std::string(status.message()), node);
  }
  std::vector<std::string> warnings;
  for (const auto& [message, node] : examples)
    warnings.push_back(absl::StrCat("'", node->name(), "' may not run: ", message));
  return warnings;
}

}  // namespace

class ReportWriter {
 public:
  ReportWriter(const Auditor& auditor, const Graph& graph, std::span<const Rewrite> log)
      : names_(auditor.names_),
        graph_(graph),
        log_(log),
        provenance_(graph, log, static_cast<int>(names_.size())) {
    for (const Graph::Terminal& output : graph.outputs()) {
      // The exporter names these after the outputs.
      if (output.value.node->op().Has(kFeedable) || output.value.port != 0) continue;
      output_names_.try_emplace(output.value.node, output.name.substr(0, output.name.find(':')));
    }
  }

  void WriteFired(Audit& audit) {
    for (const Rewrite& rewrite : log_) NoteIfUndone(rewrite, audit);
    for (const Rewrite& rewrite : log_) {
      if (!undone_.contains(&rewrite)) audit.fired.push_back(Describe(rewrite));
    }
  }

  // The nearest miss at each node, unless a larger pattern that includes it failed the same way.
  void WriteMissed(std::span<const Remark> remarks, Audit& audit) const {
    std::map<int, const Remark*> nearest;
    for (const Remark& remark : remarks) {
      if (!remark.structure_matched() || remark.rule->syntax->quiet) continue;
      const Remark*& best = nearest[remark.root->id()];
      if (best == nullptr || remark.IsNearerThan(*best)) best = &remark;
    }
    std::set<const Remark*> implied;
    for (const auto& [id, remark] : nearest) {
      for (const Node* node : std::span(remark->matched).subspan(1)) {
        const auto inner = nearest.find(node->id());
        if (inner == nearest.end()) continue;
        if (inner->second->rule == remark->rule || inner->second->reason == remark->reason)
          implied.insert(inner->second);
      }
    }
    std::set<std::string> nodes;
    std::vector<Audit::Missed> expanded = std::exchange(audit.missed, {});
    for (const auto& [id, remark] : nearest) {
      if (implied.contains(remark)) continue;
      nodes.insert(audit.missed.emplace_back(Describe(*remark)).node);
    }
    for (Audit::Missed& miss : expanded) {
      if (!nodes.contains(miss.node)) audit.missed.push_back(std::move(miss));
    }
  }

  std::vector<Audit::Explanation> Explain(const NameFilter& filter, const std::vector<int>& order,
                                          std::span<const Remark> remarks) const {
    std::map<int, Audit::Explanation> by_id;
    for (int id : order) {
      if (filter.Finds(names_[id]))
        by_id[id] = {.node = names_[id], .op = std::string(graph_.node(id)->op().name)};
    }
    for (const Rewrite& rewrite : log_) {
      for (int id : provenance_.OriginsOf(rewrite.matched)) {
        if (by_id.contains(id) && !undone_.contains(&rewrite))
          by_id[id].fired.push_back(Describe(rewrite));
      }
    }
    std::vector<const Remark*> sorted;
    for (const Remark& remark : remarks) {
      // A clean-up that looked at one node and had nothing to do explains nothing.
      const bool is_idle = remark.rule->syntax->quiet && remark.matched.size() == 1;
      if (!is_idle && remark.rule->stage != stage::kLegalize) sorted.push_back(&remark);
    }
    // Clean-ups come last: hardly anyone asks why a Relu was not a repeated Relu.
    std::ranges::stable_sort(sorted, [](const Remark* a, const Remark* b) {
      const auto interest = [](const Remark* r) {
        return r->structure_matched() * 2 + !r->rule->syntax->quiet;
      };
      return interest(a) != interest(b) ? interest(a) > interest(b) : a->IsNearerThan(*b);
    });
    for (const Remark* remark : sorted) {
      for (int id : provenance_.OriginsOf(remark->matched)) {
        const auto found = by_id.find(id);
        if (found == by_id.end()) continue;
        // Of the rules whose structure does not match, only the nearest is worth reading.
        const bool is_fallback = found->second.missed.empty() && found->second.fired.empty();
        if (remark->structure_matched() || is_fallback)
          found->second.missed.push_back(Describe(*remark));
      }
    }
    std::vector<Audit::Explanation> explanations;
    for (auto& [id, explanation] : by_id) {
      if (explanation.fired.empty() && explanation.missed.empty()) {
        explanation.note = graph_.node(id)->erased()
                               ? "It went once nothing read it."
                               : absl::StrCat("No rule has a place for ", explanation.op, " here.");
      }
      explanations.push_back(std::move(explanation));
    }
    return explanations;
  }

 private:
  // An idiom that was named and then expanded again did not fire.
  void NoteIfUndone(const Rewrite& expansion, Audit& audit) {
    if (expansion.rule != kExpand.name || !expansion.matched[0]->op().is_composite()) return;
    const OpDef& composite = expansion.matched[0]->op();
    const Rewrite* naming = provenance_.CreatorOf(*expansion.matched[0]);
    while (naming != nullptr) {  // Back through the rewrites that only moved it.
      const auto moved = std::ranges::find(naming->matched, &composite,
                                           [](const Node* node) { return &node->op(); });
      if (moved == naming->matched.end()) break;
      naming = provenance_.CreatorOf(**moved);
    }
    if (naming == nullptr || naming->rule == kExpand.name) return;
    undone_.insert({naming, &expansion});
    audit.missed.push_back({naming->rule, NameInModel(*naming->matched[0]),
                            absl::StrCat("target '", audit.target, "' has no kernel for this ",
                                         composite.name, ", so it was written out again"),
                            std::string(kExpand.name)});
  }

  std::string NameInModel(const Node& node) const {
    return node.id() < std::ssize(names_) ? names_[node.id()] : node.name();
  }

  Audit::Fired Describe(const Rewrite& rewrite) const {
    Audit::Fired fired{.rule = rewrite.rule};
    for (int id : provenance_.OriginsOf(rewrite.matched)) fired.matched.push_back(names_[id]);
    std::vector<const Node*> made;
    for (const auto& [fresh, old] : rewrite.restated) made.push_back(fresh);
    for (const Replacement& replacement : rewrite.replacements) made.push_back(replacement.to.node);
    std::set<const Node*> results;
    for (const Node* node : made) {
      const Node* result = provenance_.FinalFormOf(*node);
      if (result == nullptr || !results.insert(result).second) continue;
      const auto output = output_names_.find(result);
      fired.result.push_back(output == output_names_.end() ? result->name() : output->second);
    }
    return fired;
  }

  Audit::Missed Describe(const Remark& remark) const {
    return {remark.rule->name(), NameInModel(*remark.root), remark.reason, SourceOf(remark)};
  }

  const std::vector<std::string>& names_;
  const Graph& graph_;
  std::span<const Rewrite> log_;
  Provenance provenance_;
  std::map<const Node*, std::string> output_names_;
  std::set<const Rewrite*> undone_;
};

Auditor::Auditor(const Graph& original) {
  const std::vector<Node*> order = original.TopologicalOrder();
  for (int id = 0; id < original.id_limit(); ++id) names_.push_back(original.node(id)->name());
  for (const Node* node : order) order_.push_back(node->id());
  fingerprint_ = Fingerprint(original, order);
  op_counts_ = CountOps(order);
}

bool Auditor::RestoreIfUnchanged(Graph& graph) const {
  const std::vector<Node*> order = graph.TopologicalOrder();
  if (order.size() != order_.size() || Fingerprint(graph, order) != fingerprint_) return false;
  for (size_t i = 0; i < order.size(); ++i) graph.SetName(order[i], names_[order_[i]]);
  return true;
}

absl::StatusOr<Audit> Auditor::Report(const Graph& graph, std::span<const Rewrite> log,
                                      std::span<const Remark> remarks, const Target& target,
                                      const OptimizeOptions& options) const {
  Audit audit{.target = std::string(target.name()),
              .ops_before = op_counts_,
              .ops_after = CountOps(graph.TopologicalOrder()),
              .warnings = Warnings(graph, target)};
  ReportWriter writer(*this, graph, log);
  writer.WriteFired(audit);
  writer.WriteMissed(remarks, audit);
  if (options.why) {
    ASSIGN_OR_RETURN(const NameFilter filter, NameFilter::Create(*options.why, "--why"));
    audit.explanations = writer.Explain(filter, order_, remarks);
  }
  return audit;
}

}  // namespace graphwright
