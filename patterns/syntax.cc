#include "patterns/syntax.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace graphwright {
namespace {

std::string Joined(const std::vector<Expr>& items) {
  return absl::StrJoin(items, ", ",
                       [](std::string* out, const Expr& item) { *out += item.ToString(); });
}

std::string Nested(const Expr& operand) {
  const bool is_binary = operand.kind == Expr::Kind::kOperator && operand.operands.size() == 2;
  return is_binary ? absl::StrCat("(", operand.ToString(), ")") : operand.ToString();
}

}  // namespace

std::optional<Attr> Expr::AsLiteral() const {
  if (kind == Kind::kLiteral) return literal;
  if (kind == Kind::kName) return ParseDType(text);
  if (kind != Kind::kList) return std::nullopt;
  Attr::List items;
  for (const Expr& operand : operands) {
    std::optional<Attr> item = operand.AsLiteral();
    if (!item) return std::nullopt;
    items.push_back(*std::move(item));
  }
  return items;
}

std::string Expr::ToString() const {
  switch (kind) {
    case Kind::kName:
      return text;
    case Kind::kLiteral:
      return literal.ToString();
    case Kind::kList:
      return absl::StrCat("[", Joined(operands), "]");
    case Kind::kCall:
      return absl::StrCat(absl::StrJoin(words, "|"), "(", Joined(operands), ")");
    case Kind::kOperator:
      if (operands.size() == 1) return text + Nested(operands[0]);
      return absl::StrCat(Nested(operands[0]), " ", text, " ", Nested(operands[1]));
    case Kind::kBind:
      return absl::StrCat(text, "@", Nested(operands[0]));
    case Kind::kConstrain:
      return absl::StrCat(Nested(operands[0]), ": ", absl::StrJoin(words, " "));
    case Kind::kField:
      return absl::StrCat(Nested(operands[0]), ".", text);
    case Kind::kIndex:
      return absl::StrCat(Nested(operands[0]), "[", literal, "]");
    case Kind::kRest:
      return text + "...";
  }
  return "";
}

}  // namespace graphwright
