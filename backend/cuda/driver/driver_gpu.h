#pragma once

#include <memory>
#include <string>

#include "backend/cuda/gpu.h"
#include "backend/llvm/processor.h"

namespace graphwright::jit::cuda {

// What LLVM writes PTX for. The driver translates it for the card at hand.
Processor PtxProcessor();

// GPU number `ordinal`, through NVIDIA's driver. Keeps PTX in `cache_folder`, unless that is empty.
absl::StatusOr<std::unique_ptr<Gpu>> OpenGpu(int ordinal, std::string cache_folder);

}  // namespace graphwright::jit::cuda
