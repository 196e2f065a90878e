#include "backend/jit/kernels/kernel.h"

#include <limits>

#include "backend/jit/codegen/vector_math.h"

namespace graphwright::jit {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

Ptr ElementOf(int argument, const Layout& layout, Int row, Int column) {
  return Argument(argument) + layout.rows().OffsetOf(row) + column * layout.columns().stride;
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

Vec Formula::Evaluate(Int row, Int column, int lanes, Vec kernel_value, int first_argument) const {
  std::vector<Vec> values;
  for (const Term& term : terms) {
    if (const auto* application = std::get_if<Application>(&term)) {
      std::vector<Vec> arguments;
      for (int argument : application->arguments) arguments.push_back(values[argument]);
      values.push_back(application->function(arguments));
    } else if (const auto* operand = std::get_if<Operand>(&term)) {
      const Layout& layout = operands[operand->index];
      const Ptr first = ElementOf(first_argument + operand->index, layout, row, column);
      values.push_back(Load(first, lanes, layout.columns().stride));
    } else if (const auto* number = std::get_if<float>(&term)) {
      values.emplace_back(*number);
    } else {
      values.push_back(kernel_value);
    }
  }
  return values.back();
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

void Output::Write(Int row, Int column, int lanes, Vec kernel_value) const {
  const Vec result = formula.Evaluate(row, column, lanes, kernel_value, /*first_argument=*/1);
  Store(ElementOf(0, layout, row, column), result, lanes, layout.columns().stride);
}

Reducer Reducer::Sum() { return {operator+, 0}; }
Reducer Reducer::Mean() { return {operator+, 0, /*averages=*/true}; }
Reducer Reducer::Max() { return {Maximum, -kInfinity}; }
Reducer Reducer::Min() { return {Minimum, kInfinity}; }

std::vector<Var> Accumulators(size_t count, Vec initial) {
  std::vector<Var> accumulators;
  for (size_t i = 0; i < count; ++i) accumulators.emplace_back(initial);
  return accumulators;
}

}  // namespace graphwright::jit
