#include "backend/kernel/formula.h"

#include <algorithm>

namespace graphwright::jit {
namespace {

Ptr ElementOf(int argument, const Layout& layout, Int row, Int column) {
  return Argument(argument) + layout.rows().OffsetOf(row) + column * layout.columns().stride;
}

// An operand that is the same in each row is loaded once and reused. That is safe even in place:
// the result shares its memory only if there is a single row, where each load precedes its store.
Vec LoadOperand(int argument, const Layout& layout, Int row, Int column, Int lanes,
                Narrowing narrowing = Narrowing::kLowWord) {
  const bool is_shared = layout.is_same_in_each_row();
  const Ptr first = ElementOf(argument, layout, is_shared ? 0 : row, column);
  return (is_shared ? LoadConstant : Load)(first, lanes, layout.columns().stride, narrowing);
}

}  // namespace

int Formula::instructions() const {
  int total = 0;
  for (const Term& term : terms) {
    if (const auto* application = std::get_if<Application>(&term)) {
      total += application->instructions;
    }
  }
  return total;
}

Vec Formula::Evaluate(Vec kernel_value, const std::function<Vec(Operand)>& load) const {
  std::vector<Vec> values;
  for (const Term& term : terms) {
    if (const auto* application = std::get_if<Application>(&term)) {
      std::vector<Vec> arguments;
      for (int argument : application->arguments) arguments.push_back(values[argument]);
      values.push_back(application->function(arguments));
    } else if (const auto* operand = std::get_if<Operand>(&term)) {
      values.push_back(load(*operand));
    } else if (const auto* number = std::get_if<float>(&term)) {
      values.emplace_back(*number);
    } else {
      values.push_back(kernel_value);
    }
  }
  return values.back();
}

std::optional<Output> Output::Transposed() const {
  Output swapped = *this;
  const auto swap = [](Layout& array) {
    const Layout rows = array.rows().Merged();
    array.axes = {array.columns(), rows.columns()};
    return rows.rank() <= 1;
  };
  if (swap(swapped.layout) && std::ranges::all_of(swapped.formula.operands, swap)) return swapped;
  return std::nullopt;
}

std::vector<Ptr> Output::Arguments() const {
  std::vector<Ptr> arguments;
  for (int i = 0; i <= std::ssize(formula.operands); ++i) arguments.push_back(Argument(i));
  return arguments;
}

void Output::LoadShared(Int column, Int lanes) const {
  for (int i = 0; i < std::ssize(formula.operands); ++i) {
    if (formula.operands[i].is_same_in_each_row()) {
      LoadOperand(1 + i, formula.operands[i], 0, column, lanes);
    }
  }
}

Ptr Output::KernelInput(int index) const {
  return Argument(1 + static_cast<int>(formula.operands.size()) + index);
}

void Output::Prefetch(Int row, Int column) const {
  jit::Prefetch(ElementOf(0, layout, row, column));
  for (int i = 0; i < std::ssize(formula.operands); ++i) {
    const Layout& operand = formula.operands[i];
    if (operand.rows().Merged().columns().stride == 0) continue;
    jit::Prefetch(ElementOf(1 + i, operand, row, column));
  }
}

void Output::Write(Int row, Int column, Int lanes, Vec kernel_value) const {
  const Vec result = formula.Evaluate(kernel_value, [&](Formula::Operand operand) {
    return LoadOperand(1 + operand.index, formula.operands[operand.index], row, column, lanes,
                       operand.narrowing);
  });
  Store(ElementOf(0, layout, row, column), result, lanes, layout.columns().stride);
}

}  // namespace graphwright::jit
