#include "backend/cuda/driver/api.h"

#include <dlfcn.h>
#include <unistd.h>

#include <mutex>
#include <optional>

#include "support/option_names.h"
#include "support/status.h"

namespace graphwright::jit::cuda {
namespace {

template <typename... Parts>
absl::Status Missing(const Parts&... parts) {
  return absl::FailedPreconditionError(
      absl::StrCat(Option("backend", "cuda"), " needs ", parts...));
}

absl::StatusOr<Api> LoadApi() {
  // The library is never closed: the driver has threads of its own.
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return Missing("NVIDIA's driver, which cannot be loaded: ", dlerror());
  Api api{.process = getpid()};
#define GW_LOOK_UP(name, symbol, ...)                                            \
  api.name = reinterpret_cast<decltype(api.name)>(dlsym(library, #symbol));      \
  if (api.name == nullptr) {                                                     \
    return Missing("NVIDIA's driver 525 or later, but this one lacks " #symbol); \
  }
  GW_DRIVER_FUNCTIONS(GW_LOOK_UP)
#undef GW_LOOK_UP
  const Result result = api.init(0);
  if (result == kNoDevice) return Missing("an NVIDIA GPU, but the driver finds none");
  RETURN_IF_ERROR(api.ToStatus(result, "its driver started"));
  return api;
}

}  // namespace

absl::StatusOr<const Api*> Api::Open() {
  static std::mutex mutex;
  static std::optional<Api> api;
  const std::lock_guard lock(mutex);
  if (!api) {
    ASSIGN_OR_RETURN(api, LoadApi());
  }
  RETURN_IF_ERROR(api->CheckProcess());
  return &*api;
}

absl::Status Api::CheckProcess() const {
  if (getpid() == process) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "the GPU cannot be used after a fork of a process that has used it; open the first session "
      "after forking, or spawn the workers instead");
}

absl::Status Api::ToStatus(Result result, std::string_view doing) const {
  if (result == kSuccess) return absl::OkStatus();
  if (result == kOutOfMemory) {
    return absl::ResourceExhaustedError(absl::StrCat("the GPU ran out of memory while ", doing));
  }
  const char *name = nullptr, *meaning = nullptr;
  error_name(result, &name);
  error_string(result, &meaning);
  return absl::FailedPreconditionError(absl::StrCat("the GPU failed while ", doing, ": ",
                                                    meaning ? meaning : "an unknown error", " (",
                                                    name ? name : absl::StrCat(result), ")"));
}

}  // namespace graphwright::jit::cuda
