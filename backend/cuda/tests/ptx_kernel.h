// The PTX that LLVM writes for a kernel, parsed so that the stand-in driver can run it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace graphwright::ptx {

struct Type {
  char kind = 'b';  // One of b, u, s and f, as in PTX. A predicate is one bit.
  int bits = 0;
};

// Every operand is a register. Numbers, labels and symbols get registers that nothing writes.
struct Instruction {
  bool Has(std::string_view modifier) const;

  std::string name;
  std::vector<std::string> modifiers;
  std::vector<Type> types;
  int guard = -1;  // The predicate before it.
  bool is_guard_negated = false;
  std::vector<int> operands;  // Those in braces come one by one.
  int first_count = 1;        // How many of them the first operand has.
  int64_t displacement = 0;   // Of the operand in brackets.
};

struct Kernel {
  // The first registers. The parameters follow.
  enum Register { kThread, kBlock, kFirstParameter };

  static absl::StatusOr<Kernel> Parse(std::string text);

  std::string name;
  int num_parameters = 0;
  int most_threads = 0;
  int64_t shared_bytes = 0;
  std::vector<uint64_t> registers;  // As a thread starts with them.
  std::vector<Instruction> instructions;
};

}  // namespace graphwright::ptx
