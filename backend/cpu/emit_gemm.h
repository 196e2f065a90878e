// What the emitters of convolutions and matrix products share.
#pragma once

#include "backend/cpu/cpu_builder.h"
#include "backend/cpu/kernels/open_gemm.h"
#include "backend/plan/contraction_forms.h"

namespace graphwright::jit {

// Packs constant weights, chooses a tiling, and launches the GEMM into the site's output.
void EmitGemm(const KernelSite& site, Gemm gemm, Address input, Weights weights);
void EmitOpenGemm(const KernelSite& site, OpenGemm gemm, Address input, Weights weights);

// The dtype in which to store a value that only kernels read. An int32 value that was widened from
// 8 bits is stored in the 8 or 16 bits that the GEMMs among `readers` multiply.
DType NarrowestStorage(VectorUnit unit, Value value, std::span<const Node* const> readers);
// The site's input in that dtype, copied if it is stored in another.
BufferView GemmInput(const KernelSite& site, int input);
// Whether the data and the weights are floats, or integers that the kernels can multiply.
bool HasGemmTypes(const Node& node);

Address Zeros(CpuBuilder& builder, DType dtype, int64_t count);

}  // namespace graphwright::jit
