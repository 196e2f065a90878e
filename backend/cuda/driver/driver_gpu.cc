#include "backend/cuda/driver/driver_gpu.h"

#include <array>
#include <new>
#include <utility>

#include "backend/cuda/driver/driver_stream.h"
#include "backend/llvm/object_generator.h"
#include "support/option_names.h"

namespace graphwright::jit::cuda {
namespace {

constexpr int kOldestCapability = 8;

class DriverGpu : public Gpu {
 public:
  DriverGpu(std::shared_ptr<const Context> context, int ordinal, int multiprocessors,
            std::string cache_folder)
      : context_(std::move(context)),
        ordinal_(ordinal),
        multiprocessors_(multiprocessors),
        ptx_(PtxProcessor(), std::move(cache_folder)) {}

  int ordinal() const override { return ordinal_; }
  int multiprocessors() const override { return multiprocessors_; }

  absl::StatusOr<std::shared_ptr<const DeviceBytes>> Allocate(int64_t bytes) override {
    DeviceAddress address = 0;
    RETURN_IF_ERROR(context_->Call(absl::StrCat("allocating ", bytes, " bytes"), &Api::allocate,
                                   &address, bytes));
    return std::shared_ptr<const DeviceBytes>(
        new DeviceBytes{address, bytes}, [context = context_](const DeviceBytes* memory) {
          context->Call("", &Api::free, memory->address).IgnoreError();
          delete memory;
        });
  }

  absl::StatusOr<std::shared_ptr<const LoadedKernel>> Load(const Program& program) override {
    constexpr std::string_view kDoing = "loading a kernel";
    ASSIGN_OR_RETURN(const std::string ptx, ptx_.Generate(program));
    auto kernel = std::make_shared<DriverKernel>();
    kernel->warps_per_block = WarpsPerBlock(program);
    ASSIGN_OR_RETURN(kernel->module,
                     context_->Create(kDoing, &Api::load_module, &Api::unload_module, ptx.c_str()));
    RETURN_IF_ERROR(context_->Call(kDoing, &Api::get_function, &kernel->function,
                                   kernel->module.get(), kKernelSymbol));
    return kernel;
  }

  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override { return NewDriverStream(context_); }

  absl::StatusOr<std::unique_ptr<KernelGraph>> NewGraph(
      std::span<const KernelCall> calls) override {
    return NewDriverGraph(*context_, calls);
  }

  absl::Status AwaitDefaultStream() override {
    return context_->Call("finishing a feed", &Api::synchronize, nullptr);
  }

 private:
  const std::shared_ptr<const Context> context_;
  const int ordinal_;
  const int multiprocessors_;
  ObjectGenerator ptx_;
};

}  // namespace

// A driver refuses a PTX version newer than its own, so this is the oldest that has the
// instructions.
Processor PtxProcessor() { return {"nvptx64-nvidia-cuda", "sm_80", "+ptx70", {.lanes = 1}}; }

absl::StatusOr<std::unique_ptr<Gpu>> OpenGpu(int ordinal, std::string cache_folder) {
  ASSIGN_OR_RETURN(const Api* const api, Api::Open());
  const auto check = [&](Result result) { return api->ToStatus(result, "describing itself"); };
  int count = 0, device = 0, major = 0, minor = 0, multiprocessors = 0;
  RETURN_IF_ERROR(check(api->count_devices(&count)));
  if (ordinal < 0 || ordinal >= count) {
    return Invalid(Option("device", absl::StrCat(ordinal)), ": the driver finds ", count,
                   count == 1 ? " GPU" : " GPUs", ", and the first has the number 0");
  }
  RETURN_IF_ERROR(check(api->get_device(&device, ordinal)));
  RETURN_IF_ERROR(check(api->device_attribute(&major, kCapabilityMajor, device)));
  RETURN_IF_ERROR(check(api->device_attribute(&minor, kCapabilityMinor, device)));
  RETURN_IF_ERROR(check(api->device_attribute(&multiprocessors, kMultiprocessorCount, device)));
  if (major < kOldestCapability) {
    std::array<char, 256> name = {};
    RETURN_IF_ERROR(check(api->device_name(name.data(), name.size() - 1, device)));
    return absl::FailedPreconditionError(absl::StrCat(
        Option("backend", "cuda"), " needs compute capability ", kOldestCapability,
        ".0 or later, but GPU ", ordinal, " (", name.data(), ") has ", major, ".", minor));
  }
  ASSIGN_OR_RETURN(std::shared_ptr<const Context> context, Context::Retain(*api, device));
  return std::make_unique<DriverGpu>(std::move(context), ordinal, multiprocessors,
                                     std::move(cache_folder));
}

}  // namespace graphwright::jit::cuda
