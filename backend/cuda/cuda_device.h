#pragma once

#include <memory>

#include "backend/cuda/gpu.h"
#include "backend/plan/device.h"

namespace graphwright::jit::cuda {

// `threads` load the kernels of a plan.
std::unique_ptr<Device> NewCudaDevice(std::unique_ptr<Gpu> gpu, Precision precision, int threads);

}  // namespace graphwright::jit::cuda
