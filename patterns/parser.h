#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "patterns/syntax.h"

namespace graphwright {

// `file` names the text in errors, and must outlive the result.
absl::StatusOr<RuleFileSyntax> ParseRuleFile(std::string_view text, std::string_view file);

}  // namespace graphwright
