#include "backend/cuda/simulator/decoded_kernel.h"

#include <numeric>

#include "support/status.h"

namespace graphwright::jit::cuda {
namespace {

using enum Opcode;
using enum DecodedKernel::Kind;
using Facts = DecodedKernel::Facts;

constexpr int kMostWarps = 32;
constexpr int64_t kMostSharedFloats = 12 << 10;  // A kernel may declare 48 KiB.

// These only give another name to registers.
bool IsAlias(Opcode opcode) {
  return opcode == kAsIntegers || opcode == kAsFloats || opcode == kPart || opcode == kBundle;
}

DecodedKernel::Kind KindOf(const Instruction& instruction, const std::vector<Facts>& facts) {
  // clang-format off
  switch (instruction.opcode) {
    case kInteger: case kFirstTask: case kEndTask: case kArgument: case kSize: case kOffset:
    case kShared: case kUniform: case kLoadInteger: case kReport: case kFor: case kIf: case kEnd:
    case kBarrier:
      return kNumber;
    case kAdd: case kSubtract: case kMultiply: case kDivide: case kBoth: case kEither:
      return facts[instruction.a].kind;
    case kSelect:
      return facts[instruction.b].kind;
    case kLess: case kEqual: case kBelow:
      return facts[instruction.a].kind == kNumber ? kNumber : kIntegers;
    case kAsIntegers: case kToIntegers: case kLaneNumbers: case kShiftLeft: case kShiftRight:
    case kSpread:
      return kIntegers;
    default:
      return kFloats;
  }
  // clang-format on
}

}  // namespace

absl::StatusOr<std::shared_ptr<const DecodedKernel>> DecodedKernel::Decode(const Program& program) {
  auto kernel = std::make_shared<DecodedKernel>();
  kernel->program = program;
  kernel->warps_per_block = WarpsPerBlock(program);
  std::vector<Facts>& facts = kernel->facts;
  std::vector<int> open_blocks;
  for (const Instruction& instruction : program) {
    const Opcode opcode = instruction.opcode;
    const int position = static_cast<int>(facts.size()), i = static_cast<int>(instruction.i);
    Facts own = opcode == kOffset ? facts[instruction.a] : Facts();
    own.kind = KindOf(instruction, facts);
    if (IsAlias(opcode)) {
      own.slot = facts[instruction.a].slot + i;
    } else if (own.kind != kNumber) {
      own.slot = kernel->num_slots;
      kernel->num_slots += opcode == kLoadEach ? i : opcode == kMatrixProduct ? 4 : 1;
    } else if (opcode == kArgument) {
      own.region = i;
      own.element = static_cast<Element>(instruction.j);
    } else if (opcode == kShared) {
      own.region = ~static_cast<int>(kernel->shared_floats.size());
      kernel->shared_floats.push_back(i);
    } else if (opcode == kFor || opcode == kIf) {
      open_blocks.push_back(position);
    } else if (opcode == kEnd) {
      own.partner = open_blocks.back();
      open_blocks.pop_back();
      facts[own.partner].partner = position;
    }
    facts.push_back(own);
  }
  facts.push_back({.next = static_cast<int>(program.size())});
  for (int i = static_cast<int>(program.size()) - 1; i >= 0; --i) {
    facts[i].next = IsAlias(program[i].opcode) ? facts[i + 1].next : i;
  }
  const int64_t shared = std::reduce(kernel->shared_floats.begin(), kernel->shared_floats.end());
  if (kernel->warps_per_block < 1 || kernel->warps_per_block > kMostWarps ||
      shared > kMostSharedFloats) {
    return Internal("no GPU runs a block of ", kernel->warps_per_block, " warps with ", shared,
                    " floats of shared memory");
  }
  return kernel;
}

}  // namespace graphwright::jit::cuda
