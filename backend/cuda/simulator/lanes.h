// A vector register of a simulated warp, and the number formats that go in and out of it.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "backend/kernel/program.h"
#include "backend/kernel/warp.h"

namespace graphwright::jit::cuda {

// A lane of a mask is 0 or 1.
using Lanes = std::array<uint32_t, kWarpLanes>;

inline float AsFloat(uint32_t bits) { return std::bit_cast<float>(bits); }
inline uint32_t BitsOf(float number) { return std::bit_cast<uint32_t>(number); }

// These convert between a lane and an element, whose bits are the low ones of `stored`.
uint32_t Widened(uint64_t stored, Element element, Narrowing narrowing = Narrowing::kLowWord);
uint64_t Narrowed(uint32_t lane, Element element);

// The instruction of kMatrixProduct. It writes four registers.
void MultiplyMatrices(MatrixFactors factors, std::span<const Lanes* const, 4> a,
                      std::span<const Lanes* const, 2> b, std::span<const Lanes* const, 4> sums,
                      Lanes* results);

}  // namespace graphwright::jit::cuda
