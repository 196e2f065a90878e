#pragma once

#include "absl/status/statusor.h"
#include "ir/lexer.h"
#include "patterns/syntax.h"

namespace graphwright {

absl::StatusOr<Expr> ParseExpr(TokenStream& in);

// Reads `NAME = EXPR` for as long as the input starts that way.
absl::StatusOr<std::vector<Definition>> ParseDefinitions(TokenStream& in);

}  // namespace graphwright
