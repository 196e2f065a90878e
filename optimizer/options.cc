#include "optimizer/options.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "support/status.h"

namespace graphwright {
namespace {

// `names` are in the order of the enumerators.
template <typename Mode>
absl::StatusOr<Mode> ParseMode(std::string_view text,
                               std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, text);
  if (found != names.end()) return static_cast<Mode>(found - names.begin());
  return Invalid("'", text, "' is not one of ", absl::StrJoin(names, ", "));
}

}  // namespace

absl::StatusOr<PaddingMode> ParsePaddingMode(std::string_view text) {
  return ParseMode<PaddingMode>(text, {"auto", "explicit", "pad-op", "keep"});
}

absl::StatusOr<LayoutMode> ParseLayoutMode(std::string_view text) {
  return ParseMode<LayoutMode>(text, {"auto", "nhwc", "nchw", "keep"});
}

}  // namespace graphwright
