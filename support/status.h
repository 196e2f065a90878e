// Short ways to make and propagate errors.
#pragma once

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define GW_CONCAT_INNER(a, b) a##b
#define GW_CONCAT(a, b) GW_CONCAT_INNER(a, b)

#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (absl::Status failure = (expression); !failure.ok()) return failure; \
  } while (false)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define ASSIGN_OR_RETURN(target, ...) \
  GW_ASSIGN_OR_RETURN(GW_CONCAT(status_or_, __LINE__), target, __VA_ARGS__)
#define GW_ASSIGN_OR_RETURN(holder, target, ...)       \
  auto holder = (__VA_ARGS__);                         \
  if (!holder.ok()) return std::move(holder).status(); \
  target = *std::move(holder)
// NOLINTEND(bugprone-macro-parentheses)

namespace graphwright {

// The input is wrong.
template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// The input may be right, but we do not implement it.
template <typename... Parts>
absl::Status Unimplemented(const Parts&... parts) {
  return absl::UnimplementedError(absl::StrCat(parts...));
}

// We are wrong.
template <typename... Parts>
absl::Status Internal(const Parts&... parts) {
  return absl::InternalError(absl::StrCat(parts...));
}

// Puts "CONTEXT: " before an error's message.
template <typename... Parts>
absl::Status InContext(const absl::Status& status, const Parts&... context) {
  if (status.ok()) return status;
  return absl::Status(status.code(), absl::StrCat(context..., ": ", status.message()));
}

template <typename T, typename... Parts>
absl::StatusOr<T> InContext(absl::StatusOr<T> result, const Parts&... context) {
  if (result.ok()) return result;
  return InContext(result.status(), context...);
}

}  // namespace graphwright
