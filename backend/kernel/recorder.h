// How the functions of code.h and warp.h add instructions to the kernel that is being recorded.
#pragma once

#include "backend/kernel/code.h"

namespace graphwright::jit {

// These give the instruction's position. Equal pure instructions in one scope are one.
int Effect(const Instruction& instruction);
int Pure(const Instruction& instruction);

// The instruction that holds the whole value, constant term included.
int Id(Int value);
int Id(Ptr pointer);

}  // namespace graphwright::jit
