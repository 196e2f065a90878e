#include "backend/cuda/tests/ptx_kernel.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"
#include "support/status.h"

namespace graphwright::ptx {
namespace {

class Parser {
 public:
  explicit Parser(Kernel& kernel) : kernel_(kernel) {
    RegisterOf("%tid.x");
    RegisterOf("%ctaid.x");
  }

  absl::Status ParseModule(std::string text) {
    RE2::GlobalReplace(&text, "//.*", "");
    std::string parameters, body;
    if (!RE2::PartialMatch(
            text,
            R"((?s)\.version 7\.0\s+\.target sm_80.*\.entry (\w+)\((.*?)\)\s*\.maxntid (\d+)[^{]*\{(.*)\})",
            &kernel_.name, &parameters, &kernel_.most_threads, &body)) {
      return Invalid("this is not one kernel for sm_80 in PTX 7.0");
    }
    for (std::string_view parameter : absl::StrSplit(parameters, ',')) {
      parameter = absl::StripAsciiWhitespace(parameter);
      if (!parameter.starts_with(".param .u64")) return Invalid("unexpected: ", parameter);
      RegisterOf(parameter.substr(parameter.rfind(' ') + 1));
      ++kernel_.num_parameters;
    }
    for (std::string_view statement : absl::StrSplit(body, ';')) {
      RETURN_IF_ERROR(ParseStatement(statement));
    }
    return absl::OkStatus();
  }

 private:
  int RegisterOf(std::string_view word) {
    const auto [entry, is_new] = by_name_.try_emplace(std::string(word), kernel_.registers.size());
    if (!is_new) return entry->second;
    uint64_t& value = kernel_.registers.emplace_back(0xdeadbeefdeadbeef);
    if (word.starts_with("0f") || word.starts_with("0x")) {
      value = std::stoull(std::string(word.substr(2)), nullptr, 16);
    } else if (word[0] == '-' || absl::ascii_isdigit(word[0])) {
      value = std::stoull(std::string(word));
    }
    return entry->second;
  }

  void Define(std::string_view symbol, uint64_t value) {
    const int index = RegisterOf(symbol);
    kernel_.registers[index] = value;
  }

  absl::Status ParseStatement(std::string_view text) {
    static const RE2 kBraces(R"([\s{}]*)"), kLabel(R"((\$\w+):[\s{}]*)");
    static const RE2 kShared(R"(\.shared \.align 16 \.b8 (\S+)\[(\d+)\])");
    static const RE2 kInstruction(R"((?s)(?:@(!?)(\S+)\s+)?([\w.]+)\s*(.*))");
    RE2::Consume(&text, kBraces);
    for (std::string label; RE2::Consume(&text, kLabel, &label);) {
      Define(label, kernel_.instructions.size());
    }
    std::string symbol, negation, guard, mnemonic, operands;
    if (int64_t bytes = 0; RE2::FullMatch(text, kShared, &symbol, &bytes)) {
      Define(symbol, kernel_.shared_bytes);
      kernel_.shared_bytes += (bytes + 15) / 16 * 16;
      return absl::OkStatus();
    }
    if (text.empty() || text.starts_with(".reg") || text.starts_with(".pragma"))
      return absl::OkStatus();
    if (text[0] == '.' ||
        !RE2::FullMatch(text, kInstruction, &negation, &guard, &mnemonic, &operands)) {
      return Invalid("unexpected: ", text);
    }
    Instruction instruction{.guard = guard.empty() ? -1 : RegisterOf(guard),
                            .is_guard_negated = !negation.empty()};
    ParseMnemonic(mnemonic, instruction);
    ParseOperands(operands, instruction);
    kernel_.instructions.push_back(std::move(instruction));
    return absl::OkStatus();
  }

  static void ParseMnemonic(std::string_view mnemonic, Instruction& instruction) {
    static const RE2 kType(R"(([busf])(\d+))");
    instruction.modifiers = absl::StrSplit(mnemonic, '.');
    instruction.name = instruction.modifiers[0];
    for (const std::string& modifier : instruction.modifiers) {
      if (Type type; RE2::FullMatch(modifier, kType, &type.kind, &type.bits)) {
        instruction.types.push_back(type);
      }
      if (modifier == "pred") instruction.types.push_back({'b', 1});
    }
  }

  void ParseOperands(std::string_view text, Instruction& instruction) {
    if (text.starts_with('{')) {
      instruction.first_count +=
          static_cast<int>(std::ranges::count(text.substr(0, text.find('}')), ','));
    }
    for (std::string_view word :
         absl::StrSplit(text, absl::ByAnyChar(",{}[] \t\n"), absl::SkipEmpty())) {
      if (const size_t plus = word.find('+'); plus != std::string_view::npos) {
        instruction.displacement = std::stoll(std::string(word.substr(plus + 1)));
        word = word.substr(0, plus);
      }
      instruction.operands.push_back(RegisterOf(word));
    }
  }

  Kernel& kernel_;
  std::map<std::string, int> by_name_;
};

}  // namespace

bool Instruction::Has(std::string_view modifier) const {
  return std::ranges::find(modifiers, modifier) != modifiers.end();
}

absl::StatusOr<Kernel> Kernel::Parse(std::string text) {
  Kernel kernel;
  RETURN_IF_ERROR(Parser(kernel).ParseModule(std::move(text)));
  return kernel;
}

}  // namespace graphwright::ptx
