// Every kernel ends in an elementwise formula, its epilogue, and a strided store.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "backend/kernel/code.h"
#include "backend/kernel/layout.h"

namespace graphwright::jit {

// An elementwise function of a kernel's own value and of arrays in memory.
struct Formula {
  struct KernelValue {};
  struct Operand {
    int index;
    Narrowing narrowing = Narrowing::kLowWord;
  };
  struct Application {
    std::function<Vec(std::span<const Vec>)> function;
    std::vector<int> arguments;  // Earlier terms.
    int instructions = 1;        // Roughly.
  };
  using Term =
      std::variant<KernelValue, Operand, float, Application>;  // A float may hold integer bits.

  std::vector<Term> terms = {KernelValue()};  // The last one is the result.
  std::vector<Layout> operands;               // Each has the sizes of the result.

  int instructions() const;
  Vec Evaluate(Vec kernel_value, const std::function<Vec(Operand)>& load) const;
};

// How a kernel's values reach memory. The arguments of every kernel are its result, the operands
// of this formula, and then its own inputs.
struct Output {
  Layout layout;
  Formula formula;

  // Swaps rows and columns, unless the rows of the result or of an operand are unevenly spaced.
  std::optional<Output> Transposed() const;

  std::vector<Ptr> Arguments() const;  // All but the kernel's own inputs.
  Ptr KernelInput(int index) const;
  // Hoists the loads of operands that are the same in each row, such as a bias, out of a row loop.
  void LoadShared(Int column, Int lanes) const;
  // Prefetches the result and the operands that differ from row to row.
  void Prefetch(Int row, Int column) const;
  void Write(Int row, Int column, Int lanes, Vec kernel_value) const;
};

}  // namespace graphwright::jit
