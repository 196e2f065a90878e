// Checks of an op's use that patterns and results share.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/op_def.h"
#include "patterns/syntax.h"

namespace graphwright {

using OpSet = std::vector<const OpDef*>;

// For each name that a pattern binds, the ops that can produce it; none if any can.
using BoundOps = std::map<std::string, OpSet, std::less<>>;

// Fails unless each of `ops` can take the operands of `call`.
absl::Status CheckArity(const Expr& call, const OpSet& ops);

// The declaration of an attribute that at least one of `ops` has.
absl::StatusOr<const AttrSpec*> FindAttrSpec(const OpSet& ops, const std::string& name,
                                             const Location& location);

// The literal as a node would hold it.
absl::StatusOr<Attr> ConformAt(const AttrSpec& spec, const Attr& literal, const Location& location);

}  // namespace graphwright
