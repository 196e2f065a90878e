#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "patterns/op_checks.h"
#include "patterns/rule.h"
#include "patterns/rule_book.h"

namespace graphwright {

// The ops that `words` name, directly or through sets.
absl::StatusOr<OpSet> ResolveOps(std::span<const std::string> words, const Location& location,
                                 const Vocabulary& vocabulary, const Namespace& names);

// Checks a pattern, expands the named patterns in it, and reports in `bound` what it binds.
// A definition that the pattern does not use is an error unless `allow_unused` is set.
absl::StatusOr<CompiledPattern> CompilePattern(const Block& block, const Vocabulary& vocabulary,
                                               const Namespace& names, BoundOps& bound,
                                               bool allow_unused = false);

}  // namespace graphwright
