// Tokens of the project's small languages: op signatures, rules and rewrite tests.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace graphwright {

struct Location {
  std::string_view file;
  int line = 1;
  int column = 1;
};

// "FILE:LINE:COLUMN: error: MESSAGE"
absl::Status ErrorAt(const Location& location, std::string_view message);

struct Token {
  enum class Kind { kName, kInt, kFloat, kString, kSymbol, kEnd };

  Kind kind = Kind::kEnd;
  std::string text;  // Of a string, what the quotes and escapes stand for.
  Location location;
  bool starts_line = false;
  std::string comment;  // The `#` lines directly above, joined.
};

// A cursor over tokens, with the steps that every recursive-descent parser takes.
class TokenStream {
 public:
  // `file` must outlive the tokens. Accepts a byte-order mark and CRLF line ends.
  static absl::StatusOr<TokenStream> Create(std::string_view text, std::string_view file);

  const Token& Peek(int ahead = 0) const;
  const Token& Take();
  bool AtEnd() const { return Peek().kind == Token::Kind::kEnd; }

  // `text` is a symbol or a keyword.
  bool At(std::string_view text, int ahead = 0) const;
  bool Accept(std::string_view text);
  absl::Status Expect(std::string_view text);

  // `what` completes "expected ...".
  absl::StatusOr<std::string> ExpectToken(Token::Kind kind, std::string_view what);
  absl::StatusOr<std::string> ExpectName(std::string_view what);
  absl::StatusOr<int64_t> ExpectInt();    // Signed.
  absl::StatusOr<double> ExpectNumber();  // Signed; may be `inf` or `nan`.
  absl::Status Unexpected(std::string_view what) const;

  // Parses `item (',' item)* ','?` up to and including the token `close`.
  template <typename ParseItem>
  absl::Status ParseList(std::string_view close, const ParseItem& parse_item) {
    while (!Accept(close)) {
      if (absl::Status status = parse_item(); !status.ok()) return status;
      if (!At(close) && !Accept(",")) return Unexpected("',' or '" + std::string(close) + "'");
    }
    return absl::OkStatus();
  }

 private:
  explicit TokenStream(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  std::vector<Token> tokens_;
  size_t position_ = 0;
};

}  // namespace graphwright
