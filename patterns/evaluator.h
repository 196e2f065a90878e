#pragma once

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ir/graph.h"
#include "patterns/syntax.h"
#include "patterns/vocabulary.h"

namespace graphwright {

// Evaluates checked expressions: guards, results, and the graphs of tests. An error is a reason
// why a rule does not apply.
class Evaluator {
 public:
  // Where new nodes go, and what their names begin with.
  struct Site {
    std::string prefix;
    const Node* root = nullptr;  // What they replace.
    std::string device;
    Region* region = nullptr;
  };

  Evaluator(const Vocabulary& vocabulary, Graph& graph) : vocabulary_(vocabulary), graph_(graph) {}

  void set_site(Site site) { site_ = std::move(site); }
  // `name` must outlive the evaluator.
  void Bind(std::string_view name, Datum datum) { bindings_[name] = std::move(datum); }

  // Adds no node: ops are computed with the reference kernels.
  absl::StatusOr<Datum> Fold(const Expr& expr) { return Evaluate(expr, Mode::kFold); }
  // Adds a node for each op outside `fold(...)`.
  absl::StatusOr<Datum> Build(const Expr& expr) { return Evaluate(expr, Mode::kBuild); }
  // Fails, with the reason, unless the condition is known to hold.
  absl::Status Require(const Expr& condition, std::string_view complaint);

  // Adds a Const for a tensor or a literal. A literal takes `dtype`, if that is given.
  absl::StatusOr<Value> Materialize(const Datum& datum, std::optional<DType> dtype);

 private:
  enum class Mode { kFold, kBuild };

  absl::StatusOr<Datum> Evaluate(const Expr& expr, Mode mode);
  absl::StatusOr<std::vector<Datum>> EvaluateOperands(const Expr& expr, Mode mode);
  absl::StatusOr<Datum> EvaluateList(const Expr& expr);
  absl::StatusOr<Datum> EvaluateOperator(const Expr& expr, Mode mode);
  absl::StatusOr<Datum> EvaluateLogic(const Expr& expr);
  absl::StatusOr<Datum> EvaluateCall(const Expr& call, Mode mode);
  absl::StatusOr<AttrMap> EvaluateAttrs(const Expr& call, const OpDef& op, AttrMap attrs);
  absl::StatusOr<Datum> Apply(const OpDef& op, const std::vector<Datum>& operands, AttrMap attrs,
                              Mode mode);

  const Vocabulary& vocabulary_;
  Graph& graph_;
  Site site_;
  std::map<std::string_view, Datum> bindings_;
};

}  // namespace graphwright
