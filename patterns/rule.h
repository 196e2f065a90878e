// Rules and patterns after checking, with names resolved and sub-patterns expanded.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/op_def.h"
#include "patterns/syntax.h"
#include "patterns/vocabulary.h"

namespace graphwright {

// A test of one value. Patterns share their parts.
struct Pattern {
  using Ptr = std::shared_ptr<const Pattern>;

  enum class Kind {
    kVariable,    // Binds `slot` and matches parts[0], if any; once bound, only that value.
    kRest,        // Binds `slot` to a run of operands.
    kAll,         // Every part, of which there may be none.
    kEither,      // Any part.
    kOp,          // Result `port` of one of `ops`, with `parts` as its operands.
    kConstant,    // A constant equal to `literal`.
    kConstraint,  // A value of `dtype`, or one that satisfies `predicate`.
  };
  struct AttrTest {
    std::string name;
    Attr::List allowed;
  };

  Kind kind = Kind::kAll;
  std::vector<Ptr> parts;
  int slot = 0;
  std::vector<const OpDef*> ops;
  std::vector<AttrTest> attrs;
  int port = 0;
  Attr literal;
  bool approximate = false;
  std::optional<DType> dtype;
  const Function* predicate = nullptr;
  std::string predicate_name;
  int size = 0;  // The most nodes that it can match.
};

struct CompiledPattern {
  Pattern::Ptr root;
  int num_slots = 0;
  std::map<std::string, int, std::less<>> slots;  // Of the names that guards and results can use.
};

struct Rule {
  const RuleSyntax* syntax = nullptr;
  std::string stage;
  CompiledPattern pattern;
  std::vector<const OpDef*> root_ops;

  const std::string& name() const { return syntax->name; }
  bool AnswersTo(std::string_view name) const;
};

}  // namespace graphwright
