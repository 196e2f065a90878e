#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "backend/llvm/processor.h"
#include "backend/plan/device.h"

namespace graphwright::jit {

// Describes the host, or the CPU with this LLVM name. Fails if the host cannot run that CPU's code.
absl::StatusOr<Processor> HostProcessor(std::string_view cpu);

// `options.threads` must not be 0.
absl::StatusOr<std::unique_ptr<Device>> NewCpuDevice(const BackendOptions& options);

}  // namespace graphwright::jit
