#include "backend/cuda/driver/context.h"

namespace graphwright::jit::cuda {

absl::StatusOr<std::shared_ptr<Context>> Context::Retain(const Api& api, int device) {
  Handle handle = nullptr;
  RETURN_IF_ERROR(api.ToStatus(api.retain_context(&handle, device), "creating its context"));
  return std::shared_ptr<Context>(new Context(api, device, handle));
}

Context::~Context() {
  if (api_.CheckProcess().ok()) api_.release_context(device_);
}

}  // namespace graphwright::jit::cuda
