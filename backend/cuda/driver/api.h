// The part of NVIDIA's driver API that we call. It is declared here and looked up at run time, so
// that neither the build nor the wheel needs CUDA. A test compares it with cuda.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace graphwright::jit::cuda {

using Result = int;
using Handle = void*;  // A context, a module, a function, a stream, an event, a graph or its node.

inline constexpr Result kSuccess = 0, kOutOfMemory = 2, kNoDevice = 100;
inline constexpr int kMultiprocessorCount = 16, kCapabilityMajor = 75, kCapabilityMinor = 76;
inline constexpr unsigned kNonBlockingStream = 1;

struct KernelNode {
  Handle function;
  unsigned grid[3];
  unsigned block[3];
  unsigned dynamic_shared_bytes;
  void** parameters;
  void** extra;
  Handle kernel;
  Handle context;
};

// Each entry has our name, the symbol, and the parameters. A symbol's version fixes its signature.
#define GW_DRIVER_FUNCTIONS(X)                                                                  \
  X(init, cuInit, unsigned)                                                                     \
  X(error_name, cuGetErrorName, Result, const char**)                                           \
  X(error_string, cuGetErrorString, Result, const char**)                                       \
  X(count_devices, cuDeviceGetCount, int*)                                                      \
  X(get_device, cuDeviceGet, int*, int)                                                         \
  X(device_name, cuDeviceGetName, char*, int, int)                                              \
  X(device_attribute, cuDeviceGetAttribute, int*, int, int)                                     \
  X(retain_context, cuDevicePrimaryCtxRetain, Handle*, int)                                     \
  X(release_context, cuDevicePrimaryCtxRelease_v2, int)                                         \
  X(push_context, cuCtxPushCurrent_v2, Handle)                                                  \
  X(pop_context, cuCtxPopCurrent_v2, Handle*)                                                   \
  X(allocate, cuMemAlloc_v2, uint64_t*, size_t)                                                 \
  X(free, cuMemFree_v2, uint64_t)                                                               \
  X(allocate_pinned, cuMemAllocHost_v2, void**, size_t)                                         \
  X(free_pinned, cuMemFreeHost, void*)                                                          \
  X(upload, cuMemcpyHtoDAsync_v2, uint64_t, const void*, size_t, Handle)                        \
  X(download, cuMemcpyDtoHAsync_v2, void*, uint64_t, size_t, Handle)                            \
  X(copy, cuMemcpyDtoDAsync_v2, uint64_t, uint64_t, size_t, Handle)                             \
  X(fill, cuMemsetD8Async, uint64_t, unsigned char, size_t, Handle)                             \
  X(load_module, cuModuleLoadData, Handle*, const void*)                                        \
  X(unload_module, cuModuleUnload, Handle)                                                      \
  X(get_function, cuModuleGetFunction, Handle*, Handle, const char*)                            \
  X(launch, cuLaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, Handle, void**, void**)                                                           \
  X(create_stream, cuStreamCreate, Handle*, unsigned)                                           \
  X(destroy_stream, cuStreamDestroy_v2, Handle)                                                 \
  X(synchronize, cuStreamSynchronize, Handle)                                                   \
  X(create_event, cuEventCreate, Handle*, unsigned)                                             \
  X(destroy_event, cuEventDestroy_v2, Handle)                                                   \
  X(record_event, cuEventRecord, Handle, Handle)                                                \
  X(elapsed_time, cuEventElapsedTime, float*, Handle, Handle)                                   \
  X(create_graph, cuGraphCreate, Handle*, unsigned)                                             \
  X(destroy_graph, cuGraphDestroy, Handle)                                                      \
  X(add_kernel_node, cuGraphAddKernelNode_v2, Handle*, Handle, const Handle*, size_t,           \
    const KernelNode*)                                                                          \
  X(instantiate, cuGraphInstantiateWithFlags, Handle*, Handle, uint64_t)                        \
  X(destroy_instance, cuGraphExecDestroy, Handle)                                               \
  X(launch_graph, cuGraphLaunch, Handle, Handle)

struct Api {
  // Opens and initializes the driver, once for the process. The error says what is missing.
  static absl::StatusOr<const Api*> Open();

  // Fails in a child of the process that opened the driver, where no call may be made.
  absl::Status CheckProcess() const;
  // `doing` completes "the GPU failed while ...".
  absl::Status ToStatus(Result result, std::string_view doing) const;

#define GW_DECLARE(name, symbol, ...) Result (*name)(__VA_ARGS__) = nullptr;  // NOLINT(*-macro-*)
  GW_DRIVER_FUNCTIONS(GW_DECLARE)
#undef GW_DECLARE
  int process = 0;
};

}  // namespace graphwright::jit::cuda
