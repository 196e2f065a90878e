#pragma once

#include "absl/status/status.h"
#include "patterns/op_checks.h"
#include "patterns/syntax.h"
#include "patterns/vocabulary.h"

namespace graphwright {

// Finds, when a rule is loaded, the mistakes in its guards and result that no graph is needed to
// see: unknown names, wrong numbers of operands, and bad or missing attributes.
absl::Status CheckClausesAndResult(const RuleSyntax& rule, const Vocabulary& vocabulary,
                                   BoundOps bound);

// The same for definitions that may use `bound` and each other.
absl::Status CheckDefinitions(const std::vector<Definition>& definitions,
                              const Vocabulary& vocabulary, BoundOps bound);

}  // namespace graphwright
