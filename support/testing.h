// GoogleTest assertions for statuses.
#pragma once

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "support/status.h"

namespace graphwright {

inline absl::Status StatusOf(const absl::Status& status) { return status; }

template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

}  // namespace graphwright

#define ASSERT_OK(...) ASSERT_EQ(::graphwright::StatusOf(__VA_ARGS__), absl::OkStatus())
#define EXPECT_OK(...) EXPECT_EQ(::graphwright::StatusOf(__VA_ARGS__), absl::OkStatus())

// Expects an error whose message contains `text`.
#define EXPECT_ERROR(result, text) \
  EXPECT_THAT(std::string(::graphwright::StatusOf(result).message()), testing::HasSubstr(text))

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define ASSERT_OK_AND_ASSIGN(target, ...)               \
  auto GW_CONCAT(status_or_, __LINE__) = (__VA_ARGS__); \
  ASSERT_OK(GW_CONCAT(status_or_, __LINE__));           \
  target = *std::move(GW_CONCAT(status_or_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
