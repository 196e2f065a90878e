#include "patterns/op_checks.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "support/status.h"
#include "support/suggest.h"

namespace graphwright {

absl::Status CheckArity(const Expr& call, const OpSet& ops) {
  const int64_t rests = std::ranges::count(call.operands, Expr::Kind::kRest, &Expr::kind);
  const int64_t given = std::ssize(call.operands) - rests;
  for (const OpDef* op : ops) {
    const std::vector<ArgSpec>& inputs = op->signature->inputs;
    const int64_t required =
        std::ssize(inputs) - std::ranges::count_if(inputs, &ArgSpec::is_variadic);
    const bool too_few = given < required && rests == 0;
    const bool too_many = given > required && !op->signature->is_variadic();
    if (!too_few && !too_many) continue;
    const std::string names =
        absl::StrJoin(inputs, ", ", [](std::string* out, const ArgSpec& arg) { *out += arg.name; });
    return ErrorAt(call.location, absl::StrCat(op->name, " takes the operands (", names,
                                               "), but is given ", given));
  }
  return absl::OkStatus();
}

absl::StatusOr<const AttrSpec*> FindAttrSpec(const OpSet& ops, const std::string& name,
                                             const Location& location) {
  std::vector<std::string> declared;
  for (const OpDef* op : ops) {
    if (const AttrSpec* spec = op->signature->FindAttr(name)) return spec;
    for (const AttrSpec& spec : op->signature->attrs) declared.push_back(spec.name);
  }
  return ErrorAt(location, absl::StrCat(ops.front()->name, " has no attribute '", name, "'",
                                        DidYouMean(name, declared)));
}

absl::StatusOr<Attr> ConformAt(const AttrSpec& spec, const Attr& literal,
                               const Location& location) {
  absl::StatusOr<Attr> conformed = spec.Conform(literal);
  return conformed.ok() ? std::move(conformed) : ErrorAt(location, conformed.status().message());
}

}  // namespace graphwright
