#include "backend/cuda/tests/stand_in.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "backend/cuda/tests/ptx_machine.h"
#include "cuda.h"

extern "C" {
graphwright::StandIn graphwright_stand_in;
}

namespace {

namespace ptx = graphwright::ptx;

using Work = std::function<void()>;

void Require(bool holds, std::string_view contract) {
  if (holds) return;
  std::fprintf(stderr, "The stand-in driver requires: %s\n", std::string(contract).c_str());
  std::abort();
}

struct Object {
  virtual ~Object() = default;
  CUcontext context = nullptr;
};

struct Memory : Object {
  ~Memory() override { std::free(bytes); }
  char* bytes = nullptr;
  size_t size = 0;
  bool is_pinned = false;
};

struct Module : Object {
  ptx::Machine machine;
};

struct Queue : Object {
  std::vector<Work> pending;
};

struct Graph : Object {
  std::vector<Work> nodes;
};
struct GraphInstance : Object {
  std::vector<Work> nodes;
};

struct Event : Object {
  bool is_complete = false;
};

auto& controls = graphwright_stand_in;
std::mutex mutex;
int process = 0;
std::map<int, int> retains;  // By device.
std::map<uintptr_t, std::unique_ptr<Object>> objects;
thread_local std::vector<CUcontext> current;

bool RunsNothing() { return std::getenv("STAND_IN_RUNS_NOTHING") != nullptr; }

CUcontext ContextOf(CUdevice device) { return reinterpret_cast<CUcontext>(uintptr_t{16} + device); }

// Held by every call after cuInit.
class Entry {
 public:
  explicit Entry(bool needs_context = true) : lock_(mutex) {
    Require(process == getpid(), "cuInit, and no fork since");
    Require(!needs_context || !current.empty(), "a current context");
  }

 private:
  std::lock_guard<std::mutex> lock_;
};

template <typename Handle, typename Kind>
CUresult Add(Handle* handle, std::unique_ptr<Kind> object, const void* address = nullptr) {
  const auto key = reinterpret_cast<uintptr_t>(address ? address : object.get());
  std::memcpy(static_cast<void*>(handle), &key, sizeof(key));
  object->context = current.back();
  objects[key] = std::move(object);
  ++controls.live_objects;
  return CUDA_SUCCESS;
}

template <typename Kind>
Kind& Get(const void* handle) {
  const auto found = objects.find(reinterpret_cast<uintptr_t>(handle));
  Kind* object = found == objects.end() ? nullptr : dynamic_cast<Kind*>(found->second.get());
  Require(object && object->context == current.back(), "a live handle of the current context");
  return *object;
}

void Drain(Queue& queue) {
  for (const Work& work : std::exchange(queue.pending, {})) work();
}

// Work that is still pending and needs the object fails when it is done.
template <typename Kind>
CUresult Remove(const void* handle) {
  Get<Kind>(handle);
  objects.erase(reinterpret_cast<uintptr_t>(handle));
  --controls.live_objects;
  return CUDA_SUCCESS;
}

bool IsAllocated(uintptr_t address, size_t size, bool pinned = false) {
  const auto after = objects.upper_bound(address);
  if (after == objects.begin()) return false;
  const auto& [start, object] = *std::prev(after);
  const auto* memory = dynamic_cast<const Memory*>(object.get());
  return memory && memory->is_pinned == pinned && address + size <= start + memory->size;
}

template <typename Handle>
CUresult Allocate(Handle* handle, size_t size, bool pinned) {
  Require(size > 0, "a size that is not zero");
  if (!pinned && static_cast<int64_t>(size) > controls.free_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
  if (!pinned) controls.free_bytes -= static_cast<int64_t>(size);
  auto memory = std::make_unique<Memory>();
  const char* bytes = memory->bytes =
      static_cast<char*>(std::aligned_alloc(256, (size + 255) & ~255));
  if (!pinned && !RunsNothing()) std::memset(memory->bytes, -1, size);
  memory->size = size;
  memory->is_pinned = pinned;
  return Add(handle, std::move(memory), bytes);
}

CUresult Enqueue(CUstream stream, Work work) {
  Get<Queue>(stream).pending.push_back(std::move(work));
  return CUDA_SUCCESS;
}

CUresult EnqueueCopy(uintptr_t to, bool to_host, uintptr_t from, bool from_host, size_t size,
                     CUstream stream) {
  return Enqueue(stream, [=] {
    Require(IsAllocated(to, size, to_host) && IsAllocated(from, size, from_host),
            "a copy within live allocations, of which the host's is pinned");
    std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<const void*>(from), size);
  });
}

// The parameters are copied at once.
Work WorkOf(const CUDA_KERNEL_NODE_PARAMS& launch) {
  if (RunsNothing()) return [] {};
  const ptx::Kernel& kernel = Get<Module>(launch.func).machine.kernel();
  Require(launch.gridDimX > 0 && launch.gridDimX <= INT32_MAX, "a grid of 1 to 2^31 - 1 blocks");
  Require(launch.blockDimX > 0 && launch.blockDimX <= std::min(kernel.most_threads, 1024) + 0U,
          "a block within the kernel's bound");
  Require(launch.gridDimY * launch.gridDimZ * launch.blockDimY * launch.blockDimZ == 1 &&
              launch.sharedMemBytes == 0 && launch.extra == nullptr,
          "a launch of the kind that the stand-in can run");
  std::vector<uint64_t> parameters(kernel.num_parameters);
  for (size_t i = 0; i < parameters.size(); ++i) {
    std::memcpy(&parameters[i], launch.kernelParams[i], sizeof(uint64_t));
  }
  return [=] {
    const absl::Status status =
        Get<Module>(launch.func)
            .machine.Run(static_cast<int>(launch.gridDimX), static_cast<int>(launch.blockDimX),
                         parameters,
                         [](uint64_t address, int64_t size) { return IsAllocated(address, size); });
    Require(status.ok(), status.message());
  };
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
CUresult cuInit(unsigned flags) {
  Require(flags == 0, "no flags");
  process = getpid();
  return controls.devices > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorName(CUresult error, const char** text) {
  *text = error == CUDA_ERROR_ECC_UNCORRECTABLE ? "CUDA_ERROR_ECC_UNCORRECTABLE" : nullptr;
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = error == CUDA_ERROR_ECC_UNCORRECTABLE ? "a memory cell has failed" : nullptr;
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int* count) {
  const Entry entry(false);
  *count = controls.devices;
  return CUDA_SUCCESS;
}

// A device's handle need not be its ordinal.
CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  const Entry entry(false);
  *device = 100 + ordinal;
  return ordinal < controls.devices ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  std::snprintf(name, size, "Stand-in");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const Entry entry(false);
  Require(device >= 100, "a device from cuDeviceGet");
  const std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, controls.capability},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 5},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, controls.multiprocessors}};
  *value = values.at(attribute);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  const Entry entry(false);
  Require(device >= 100, "a device from cuDeviceGet");
  ++retains[device];
  ++controls.live_objects;
  controls.last_device = device - 100;
  *context = ContextOf(device);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  const Entry entry(false);
  Require(retains[device]-- > 0, "a retained context");
  --controls.live_objects;
  for (const auto& [handle, object] : objects) {
    Require(retains[device] > 0 || object->context != ContextOf(device),
            "no object that outlives its context");
  }
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  const Entry entry(false);
  Require(retains[static_cast<int>(reinterpret_cast<uintptr_t>(context)) - 16] > 0,
          "a retained context");
  current.push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  const Entry entry;
  *context = current.back();
  current.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  const Entry entry;
  return Allocate(address, size, false);
}

CUresult cuMemFree(CUdeviceptr address) {
  const Entry entry;
  const Memory& memory = Get<Memory>(reinterpret_cast<void*>(address));
  Require(!memory.is_pinned, "memory from cuMemAlloc");
  controls.free_bytes += static_cast<int64_t>(memory.size);
  return Remove<Memory>(reinterpret_cast<void*>(address));
}

CUresult cuMemAllocHost(void** pointer, size_t size) {
  const Entry entry;
  return Allocate(pointer, size, true);
}

CUresult cuMemFreeHost(void* pointer) {
  const Entry entry;
  Require(Get<Memory>(pointer).is_pinned, "memory from cuMemAllocHost");
  return Remove<Memory>(pointer);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  const Entry entry;
  controls.uploaded_bytes += static_cast<int64_t>(size);
  return EnqueueCopy(to, false, reinterpret_cast<uintptr_t>(from), true, size, stream);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  const Entry entry;
  controls.downloaded_bytes += static_cast<int64_t>(size);
  return EnqueueCopy(reinterpret_cast<uintptr_t>(to), true, from, false, size, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  const Entry entry;
  return EnqueueCopy(to, false, from, false, size, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t size, CUstream stream) {
  const Entry entry;
  return Enqueue(stream, [=] {
    Require(IsAllocated(to, size), "a live allocation");
    std::memset(reinterpret_cast<void*>(to), byte, size);
  });
}

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  const std::string text = static_cast<const char*>(image);
  absl::StatusOr<ptx::Machine> machine = ptx::Machine::Load(text);
  Require(machine.ok(), machine.status().message());
  Require(machine->kernel().shared_bytes <= 48 << 10 && machine->kernel().num_parameters <= 512,
          "at most 48 KiB of static shared memory and 4 KiB of parameters");
  const Entry entry;
  if (const char* folder = std::getenv("STAND_IN_PTX_FOLDER")) {
    std::ofstream(absl::StrCat(folder, "/", absl::Hex(std::hash<std::string>()(text)), ".ptx"))
        << text;
  }
  auto module = std::make_unique<Module>();
  module->machine = *std::move(machine);
  return Add(handle, std::move(module));
}

CUresult cuModuleUnload(CUmodule module) {
  const Entry entry;
  return Remove<Module>(module);
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  const Entry entry;
  *function = reinterpret_cast<CUfunction>(module);
  return Get<Module>(module).machine.kernel().name == name ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  const Entry entry;
  ++controls.kernel_launches;
  return Enqueue(stream, WorkOf({function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                 shared_bytes, parameters, extra}));
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  const Entry entry;
  Require(flags == CU_STREAM_NON_BLOCKING, "a stream that does not hold up other libraries");
  return Add(stream, std::make_unique<Queue>());
}

CUresult cuStreamDestroy(CUstream stream) {
  const Entry entry;
  Require(Get<Queue>(stream).pending.empty(), "an idle stream, since its memory is about to go");
  return Remove<Queue>(stream);
}

CUresult cuStreamSynchronize(CUstream stream) {
  const Entry entry;
  if (stream != nullptr) Drain(Get<Queue>(stream));
  return static_cast<CUresult>(std::exchange(controls.error_of_next_wait, 0));
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  const Entry entry;
  Require(flags == CU_EVENT_DEFAULT, "an event that keeps time");
  return Add(event, std::make_unique<Event>());
}

CUresult cuEventDestroy(CUevent event) {
  const Entry entry;
  return Remove<Event>(event);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  const Entry entry;
  Get<Event>(event).is_complete = false;
  return Enqueue(stream, [=] {
    if (objects.contains(reinterpret_cast<uintptr_t>(event))) Get<Event>(event).is_complete = true;
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  const Entry entry;
  *milliseconds = 1;
  return Get<Event>(start).is_complete && Get<Event>(end).is_complete ? CUDA_SUCCESS
                                                                      : CUDA_ERROR_NOT_READY;
}

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
  const Entry entry;
  Require(flags == 0, "no flags");
  return Add(graph, std::make_unique<Graph>());
}

CUresult cuGraphDestroy(CUgraph graph) {
  const Entry entry;
  return Remove<Graph>(graph);
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS* launch) {
  const Entry entry;
  std::vector<Work>& nodes = Get<Graph>(graph).nodes;
  Require(nodes.empty() ? count == 0
                        : count == 1 && *after == reinterpret_cast<CUgraphNode>(nodes.size()),
          "a node that depends on the one before, since they share an arena");
  nodes.push_back(WorkOf(*launch));
  *node = reinterpret_cast<CUgraphNode>(nodes.size());
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* handle, CUgraph graph, unsigned long long flags) {
  const Entry entry;
  Require(flags == 0, "no flags");
  auto instance = std::make_unique<GraphInstance>();
  instance->nodes = Get<Graph>(graph).nodes;
  return Add(handle, std::move(instance));
}

CUresult cuGraphExecDestroy(CUgraphExec instance) {
  const Entry entry;
  return Remove<GraphInstance>(instance);
}

CUresult cuGraphLaunch(CUgraphExec instance, CUstream stream) {
  const Entry entry;
  ++controls.graph_launches;
  for (const Work& node : Get<GraphInstance>(instance).nodes) Enqueue(stream, node);
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
