#include "ir/signature.h"

#include <algorithm>

#include "support/status.h"

namespace graphwright {
namespace {

using Kind = Attr::Kind;

// Bounds what a model's `num_split` and the like can make us allocate.
constexpr int64_t kMaxOutputs = 1 << 20;

std::string_view KindName(Kind kind) {
  constexpr std::string_view kNames[] = {"a function",    "an integer", "a number",
                                         "true or false", "a string",   "a dtype",
                                         "a shape",       "a tensor",   "a list"};
  return kNames[static_cast<int>(kind)];
}

bool IsIntList(const Attr& value) {
  return value.kind() == Kind::kList && std::ranges::all_of(value.AsList(), [](const Attr& item) {
           return item.kind() == Kind::kInt;
         });
}

absl::StatusOr<Attr> ConformItem(const AttrSpec& spec, const Attr& value) {
  if (spec.kind == Kind::kFloat && value.kind() == Kind::kInt) {
    return static_cast<float>(value.AsInt());
  }
  if (spec.kind == Kind::kFloat && value.kind() == Kind::kFloat) {
    return static_cast<float>(value.AsFloat());
  }
  if (spec.kind == Kind::kShape && IsIntList(value)) return Shape::FromSizes(value.AsInts());
  if (spec.kind == Kind::kTensor && value.kind() == Kind::kOpaque) return value;
  if (value.kind() != spec.kind) {
    return Invalid("attribute '", spec.name, "' needs ", KindName(spec.kind), ", not ", value);
  }
  const bool awaits_input = spec.is_derived && value == Attr(DType::kUnknown);
  if (!spec.allowed.empty() && !awaits_input &&
      std::ranges::find(spec.allowed, value) == spec.allowed.end()) {
    return Invalid("attribute '", spec.name, "' is ", value, ", not one of ", Attr(spec.allowed));
  }
  return value;
}

// The usual case, which is told without the copies that conforming makes.
bool ConformsAsItIs(const AttrSpec& spec, const Attr& value) {
  const auto fits = [&](const Attr& item) {
    return item.kind() == spec.kind && spec.kind != Kind::kFloat &&
           (spec.allowed.empty() || std::ranges::find(spec.allowed, item) != spec.allowed.end());
  };
  if (spec.minimum) return false;
  if (!spec.is_list) return fits(value);
  return value.kind() == Kind::kList && std::ranges::all_of(value.AsList(), fits);
}

// How many values an argument stands for, if the attributes say.
std::optional<int64_t> CountOf(const Signature& signature, const ArgSpec& arg,
                               const AttrMap& attrs) {
  if (!arg.is_variadic()) return 1;
  const std::string& name = arg.is_type_list ? arg.type_attr : arg.count_attr;
  const Attr* attr = attrs.Find(name);
  // A default count only applies where another argument can take the remaining inputs.
  if (attr == nullptr && std::ranges::count_if(signature.inputs, &ArgSpec::is_variadic) > 1) {
    const std::optional<Attr>& fallback = signature.FindAttr(name)->default_value;
    if (fallback) attr = &*fallback;
  }
  if (attr != nullptr && attr->kind() == Kind::kList) return attr->AsList().size();
  if (attr != nullptr && attr->kind() == Kind::kInt && attr->AsInt() >= 0) return attr->AsInt();
  return std::nullopt;
}

// Records that an input of type `found` is declared by `arg`, which is not a type list.
absl::Status DeriveDType(const ArgSpec& arg, DType found, AttrMap& attrs) {
  if (found == DType::kUnknown) return absl::OkStatus();
  const Attr* given = attrs.Find(arg.type_attr);
  if (!arg.type_attr.empty() && (given == nullptr || *given == Attr(DType::kUnknown))) {
    attrs.Set(arg.type_attr, found);
  } else if (const Attr wanted = given ? *given : arg.dtype; wanted != Attr(found)) {
    return Invalid("input '", arg.name, "' must be ", wanted, ", not ", found);
  }
  return absl::OkStatus();
}

absl::Status DeriveDTypeList(const ArgSpec& arg, std::span<const DType> found, AttrMap& attrs) {
  const Attr* given = attrs.Find(arg.type_attr);
  if (given == nullptr || given->kind() != Kind::kList) {
    attrs.Set(arg.type_attr, Attr::List(found.begin(), found.end()));
    return absl::OkStatus();
  }
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i] != DType::kUnknown && given->AsList()[i] != Attr(found[i])) {
      return Invalid("input '", arg.name, "' ", i, " must be ", given->AsList()[i], ", not ",
                     found[i]);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Attr> AttrSpec::Conform(const Attr& value) const {
  if (!is_list) {
    if (minimum && value.kind() == Kind::kInt && value.AsInt() < *minimum) {
      return Invalid("attribute '", name, "' must be at least ", *minimum, ", not ", value);
    }
    return ConformItem(*this, value);
  }
  if (kind == Kind::kOpaque && value.kind() == Kind::kOpaque) return value;
  if (value.kind() != Kind::kList) {
    return Invalid("attribute '", name, "' needs a list, not ", value);
  }
  if (minimum && std::ssize(value.AsList()) < *minimum) {
    return Invalid("attribute '", name, "' needs at least ", *minimum, " items, not ", value);
  }
  Attr::List items;
  items.reserve(value.AsList().size());
  for (const Attr& item : value.AsList()) {
    ASSIGN_OR_RETURN(items.emplace_back(), ConformItem(*this, item));
  }
  return items;
}

const AttrSpec* Signature::FindAttr(std::string_view attr_name) const {
  const auto found = std::ranges::find(attrs, attr_name, &AttrSpec::name);
  return found == attrs.end() ? nullptr : &*found;
}

bool Signature::is_variadic() const { return std::ranges::any_of(inputs, &ArgSpec::is_variadic); }

absl::StatusOr<std::vector<const ArgSpec*>> Signature::AssignInputs(int num_inputs,
                                                                    const AttrMap& given) const {
  // Arguments without a count share the inputs that the others leave.
  int64_t counted = 0;
  int64_t num_open = 0;
  for (const ArgSpec& arg : inputs) {
    const std::optional<int64_t> count = CountOf(*this, arg, given);
    counted += std::min<int64_t>(count.value_or(0), kMaxOutputs);
    num_open += !count.has_value();
  }
  const int64_t left = num_inputs - counted;
  if (left < 0 || (num_open == 0 ? left != 0 : left % num_open != 0)) {
    return Invalid("needs ", num_open > 0 ? "at least " : "", counted, " inputs, not ", num_inputs);
  }
  std::vector<const ArgSpec*> assigned;
  assigned.reserve(num_inputs);
  for (const ArgSpec& arg : inputs) {
    const std::optional<int64_t> count = CountOf(*this, arg, given);
    assigned.insert(assigned.end(), count ? std::min(*count, kMaxOutputs) : left / num_open, &arg);
  }
  return assigned;
}

absl::Status Signature::Complete(std::span<const DType> input_dtypes, AttrMap& given) const {
  ASSIGN_OR_RETURN(const std::vector<const ArgSpec*> assigned,
                   AssignInputs(static_cast<int>(input_dtypes.size()), given));
  for (const ArgSpec& arg : inputs) {
    const auto [first, last] = std::ranges::equal_range(assigned, &arg);
    const std::span<const DType> found =
        input_dtypes.subspan(first - assigned.begin(), last - first);
    if (!arg.count_attr.empty() && !given.Find(arg.count_attr)) {
      given.Set(arg.count_attr, found.size(),
                FindAttr(arg.count_attr)->default_value == Attr(found.size()));
    }
    if (arg.is_type_list) {
      RETURN_IF_ERROR(DeriveDTypeList(arg, found, given));
    } else {
      for (DType dtype : found) RETURN_IF_ERROR(DeriveDType(arg, dtype, given));
    }
  }
  for (const AttrSpec& spec : attrs) {
    if (const Attr* value = given.Find(spec.name)) {
      if (ConformsAsItIs(spec, *value)) continue;
      ASSIGN_OR_RETURN(Attr conformed, spec.Conform(*value));
      if (conformed != *value) given.Set(spec.name, std::move(conformed));
    } else if (spec.default_value) {
      given.Set(spec.name, *spec.default_value, /*is_default=*/true);
    } else {
      return Invalid("attribute '", spec.name, "' is missing");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<DType>> Signature::OutputDTypes(const AttrMap& completed) const {
  std::vector<DType> dtypes;
  for (const ArgSpec& arg : outputs) {
    if (arg.is_type_list) {
      for (const Attr& item : completed[arg.type_attr].AsList()) dtypes.push_back(item.AsDType());
      continue;
    }
    const int64_t count = arg.count_attr.empty() ? 1 : completed[arg.count_attr].AsInt();
    if (count < 0 || count > kMaxOutputs) return Invalid("cannot have ", count, " outputs");
    dtypes.insert(dtypes.end(), count,
                  arg.type_attr.empty() ? arg.dtype : completed[arg.type_attr].AsDType());
  }
  return dtypes;
}

}  // namespace graphwright
