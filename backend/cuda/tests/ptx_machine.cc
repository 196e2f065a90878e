#include "backend/cuda/tests/ptx_machine.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "absl/strings/str_join.h"
#include "support/status.h"

namespace graphwright::ptx {
namespace {

constexpr int kWarpSize = 32;

struct Thread {
  std::vector<uint64_t> registers;
  size_t position = 0;
};

// The fragments of m16n8k8 for tf32 and of m16n8k16 for f16, element by element as the manual has
// them.
void Multiply(const Instruction& in, std::span<Thread> warp) {
  constexpr Type kFloat = {'f', 32}, kHalf = {'f', 16};
  constexpr int kFirstOfA = 4, kFirstOfB = 8, kFirstOfC = 10;
  const bool of_halves = in.Has("m16n8k16");
  double a[16][16] = {}, b[16][8] = {};
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const int group = lane >> 2, within = lane % 4;
    const auto element = [&](int first, int i) {
      const uint64_t word = warp[lane].registers[in.operands[first + (of_halves ? i / 2 : i)]];
      return of_halves ? FloatOf(word >> i % 2 * 16, kHalf) : FloatOf(word & ~0x1fffULL, kFloat);
    };
    for (int i = 0; i < 4 && !of_halves; ++i) {
      a[group + i % 2 * 8][within + i / 2 * 4] = element(kFirstOfA, i);
      if (i < 2) b[within + i * 4][group] = element(kFirstOfB, i);
    }
    for (int i = 0; i < 8 && of_halves; ++i) {
      a[group + i / 2 % 2 * 8][within * 2 + i % 2 + i / 4 * 8] = element(kFirstOfA, i);
      if (i < 4) b[within * 2 + i % 2 + i / 2 * 8][group] = element(kFirstOfB, i);
    }
  }
  for (int lane = 0; lane < kWarpSize; ++lane) {
    std::array<double, 4> sums;
    for (int i = 0; i < 4; ++i) {
      sums[i] = FloatOf(warp[lane].registers[in.operands[kFirstOfC + i]], kFloat);
      for (int k = 0; k < (of_halves ? 16 : 8); ++k) {
        sums[i] += a[(lane >> 2) + i / 2 * 8][k] * b[k][lane % 4 * 2 + i % 2];
      }
    }
    for (int i = 0; i < 4; ++i) warp[lane].registers[in.operands[i]] = BitsOf(sums[i], kFloat);
  }
}

void ShuffleButterfly(const Instruction& in, std::span<Thread> warp) {
  std::array<uint64_t, kWarpSize> values;
  for (int lane = 0; lane < kWarpSize; ++lane) values[lane] = warp[lane].registers[in.operands[1]];
  for (int lane = 0; lane < kWarpSize; ++lane) {
    std::vector<uint64_t>& r = warp[lane].registers;
    r[in.operands[0]] = values[(lane ^ r[in.operands[2]]) % kWarpSize];
  }
}

}  // namespace

class Machine::Block {
 public:
  Block(const Machine& machine, int threads, std::span<const uint64_t> parameters,
        const IsAllocated& is_allocated)
      : kernel_(machine.kernel_),
        steps_(machine.steps_),
        is_allocated_(is_allocated),
        threads_(threads, {kernel_.registers}),
        shared_(kernel_.shared_bytes) {
    for (uint64_t number = 0; Thread& thread : threads_) {
      thread.registers[Kernel::kThread] = number++;
      std::ranges::copy(parameters, thread.registers.begin() + Kernel::kFirstParameter);
    }
  }

  absl::Status Run(int number) {
    for (Thread& thread : threads_) {
      thread.registers[Kernel::kBlock] = number;
      thread.position = 0;
    }
    std::ranges::fill(shared_, -1);
    for (bool is_waiting = true; is_waiting;) {
      for (size_t first = 0; first < threads_.size(); first += kWarpSize) {
        RETURN_IF_ERROR(RunToBarrier(std::span(threads_).subspan(first, kWarpSize)));
      }
      RETURN_IF_ERROR(CheckTogether(threads_));
      is_waiting = steps_[threads_[0].position].kind == Kind::kBarrier;
      for (Thread& thread : threads_) ++thread.position;
    }
    return absl::OkStatus();
  }

 private:
  // An instruction that is `aligned` must be the very same one for all of its threads.
  absl::Status CheckTogether(std::span<const Thread> threads) const {
    const auto is_with_first = [&](const Thread& thread) {
      const Kind own = steps_[thread.position].kind, first = steps_[threads[0].position].kind;
      return thread.position == threads[0].position || (own == Kind::kReturn && first == own);
    };
    return std::ranges::all_of(threads, is_with_first) ? absl::OkStatus()
                                                       : Invalid("threads have parted");
  }

  absl::Status RunToBarrier(std::span<Thread> warp) {
    while (true) {
      for (Thread& thread : warp) RETURN_IF_ERROR(RunAlone(thread));
      RETURN_IF_ERROR(CheckTogether(warp));
      const Kind kind = steps_[warp[0].position].kind;
      if (kind == Kind::kBarrier || kind == Kind::kReturn) return absl::OkStatus();
      (kind == Kind::kShuffle ? ShuffleButterfly : Multiply)(kernel_.instructions[warp[0].position],
                                                             warp);
      for (Thread& thread : warp) ++thread.position;
    }
  }

  // Stops at an instruction that needs other threads, or at the end.
  absl::Status RunAlone(Thread& thread) {
    uint64_t* const r = thread.registers.data();
    for (;; ++thread.position) {
      const Instruction& in = kernel_.instructions[thread.position];
      const Step& step = steps_[thread.position];
      if (in.guard >= 0 && static_cast<bool>(r[in.guard] & 1) == in.is_guard_negated) continue;
      if (step.kind == Kind::kArithmetic) {
        step.operation(r);
      } else if (step.kind == Kind::kBranch) {
        thread.position = r[in.operands[0]] - 1;
      } else if (step.kind == Kind::kLoad || step.kind == Kind::kStore) {
        RETURN_IF_ERROR(Access(in, step, r));
      } else {
        return absl::OkStatus();
      }
    }
  }

  absl::Status Access(const Instruction& in, const Step& step, uint64_t* r) {
    const bool stores = step.kind == Kind::kStore;
    const int64_t count = std::ssize(in.operands) - 1, bytes = in.types[0].bits / 8,
                  size = count * bytes;
    const uint64_t address = r[in.operands[stores ? 0 : count]] + in.displacement;
    const bool is_inside = step.is_shared ? address < shared_.size() : is_allocated_(address, size);
    if (!is_inside || address % size != 0)
      return Invalid("a bad address for ", absl::StrJoin(in.modifiers, "."));
    char* memory = step.is_shared ? &shared_[address] : reinterpret_cast<char*>(address);
    for (int i = 0; i < count; ++i, memory += bytes) {
      uint64_t& value = r[in.operands[stores + i]];
      if (stores) {
        std::memcpy(memory, &value, bytes);
      } else {
        std::memcpy(&value, memory, bytes);
        value = IntegerOf(value, in.types[0]);
      }
    }
    return absl::OkStatus();
  }

  const Kernel& kernel_;
  const std::vector<Step>& steps_;
  const IsAllocated& is_allocated_;
  std::vector<Thread> threads_;
  std::vector<char> shared_;
};

absl::StatusOr<Machine> Machine::Load(std::string text) {
  static const std::map<std::string, Kind> kKinds = {
      {"ld.global", Kind::kLoad},    {"ld.shared", Kind::kLoad},   {"st.global", Kind::kStore},
      {"st.shared", Kind::kStore},   {"st.relaxed", Kind::kStore}, {"bra", Kind::kBranch},
      {"bra.uni", Kind::kBranch},    {"ret", Kind::kReturn},       {"bar.sync", Kind::kBarrier},
      {"shfl.sync", Kind::kShuffle}, {"mma.sync", Kind::kMultiply}};
  Machine machine;
  ASSIGN_OR_RETURN(machine.kernel_, Kernel::Parse(std::move(text)));
  for (const Instruction& in : machine.kernel_.instructions) {
    const auto known = kKinds.find(absl::StrJoin(
        std::span(in.modifiers).first(std::min<size_t>(in.modifiers.size(), 2)), "."));
    if (known != kKinds.end()) {
      machine.steps_.push_back({known->second, nullptr, in.Has("shared")});
    } else if (Operation operation = ArithmeticOf(in)) {
      machine.steps_.push_back({Kind::kArithmetic, std::move(operation)});
    } else {
      return Unimplemented("the stand-in lacks the instruction ", absl::StrJoin(in.modifiers, "."));
    }
  }
  return machine;
}

absl::Status Machine::Run(int blocks, int threads, std::span<const uint64_t> parameters,
                          const IsAllocated& is_allocated) const {
  Block block(*this, threads, parameters, is_allocated);
  for (int number = 0; number < blocks; ++number) RETURN_IF_ERROR(block.Run(number));
  return absl::OkStatus();
}

}  // namespace graphwright::ptx
