// The rule language's operators on literals, fields and indices.
#pragma once

#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "patterns/syntax.h"
#include "patterns/vocabulary.h"

namespace graphwright {

bool IsComparison(std::string_view symbol);
absl::StatusOr<Datum> Compare(const Expr& comparison, const Datum& left, const Datum& right);

// `+`, `-`, `*` or `/` on plain numbers. Nothing if an operand is something else.
std::optional<Attr> Calculate(std::string_view symbol, std::span<const Datum> operands);

// node.attribute and node.op
absl::StatusOr<Datum> SelectField(const Expr& field, const Datum& owner);

// A node's port, or a list's item.
absl::StatusOr<Datum> SelectIndex(const Datum& owner, int64_t index);

}  // namespace graphwright
