// The PTX instructions that compute a thread's registers from its registers, after NVIDIA's manual.
#pragma once

#include <functional>

#include "backend/cuda/tests/ptx_kernel.h"

namespace graphwright::ptx {

using Operation = std::function<void(uint64_t* registers)>;

// Empty for any other instruction.
Operation ArithmeticOf(const Instruction& instruction);

// A register's low bits as a number of this type, and back.
int64_t IntegerOf(uint64_t bits, Type type);
double FloatOf(uint64_t bits, Type type);
uint64_t BitsOf(double number, Type type);

}  // namespace graphwright::ptx
