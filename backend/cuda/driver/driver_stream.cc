#include "backend/cuda/driver/driver_stream.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backend/kernel/layout.h"
#include "backend/kernel/warp.h"

namespace graphwright::jit::cuda {
namespace {

// The GPU copies only from and to pinned memory without blocking, so transfers pass through some.
constexpr int64_t kPinnedBytes = 16 << 20;
// While the GPU moves one piece, the host copies the next.
constexpr int64_t kPieceBytes = 1 << 20;

// A call as the driver takes it. It reads only as many parameters as the kernel declares.
class LaunchShape {
 public:
  explicit LaunchShape(const KernelCall& call) {
    pointers_.push_back(const_cast<int64_t*>(&call.tasks));
    for (const uint64_t& argument : call.arguments) {
      pointers_.push_back(const_cast<uint64_t*>(&argument));
    }
    const auto& kernel = static_cast<const DriverKernel&>(*call.kernel);
    node_ = {.function = kernel.function,
             .grid = {static_cast<unsigned>(CeilDiv(call.tasks, kernel.warps_per_block)), 1, 1},
             .block = {static_cast<unsigned>(kWarpLanes * kernel.warps_per_block), 1, 1},
             .parameters = pointers_.data()};
  }

  const KernelNode& node() const { return node_; }

 private:
  std::vector<void*> pointers_;
  KernelNode node_;
};

struct DriverGraph : KernelGraph {
  Context::Owned instance;
};

class DriverStream : public Stream {
 public:
  DriverStream(std::shared_ptr<const Context> context, Context::Owned pinned, Context::Owned stream)
      : context_(std::move(context)), pinned_(std::move(pinned)), stream_(std::move(stream)) {}

  ~DriverStream() override { context_->Call("", &Api::synchronize, stream_.get()).IgnoreError(); }

  absl::Status Upload(DeviceBytes to, const void* from) override {
    return InPieces(to.size, [&](char* pinned, int64_t done, int64_t size) {
      std::memcpy(pinned, static_cast<const char*>(from) + done, size);
      return Enqueue("receiving data", &Api::upload, to.address + done, pinned, size);
    });
  }

  absl::Status Download(void* to, DeviceBytes from) override {
    return InPieces(from.size, [&](char* pinned, int64_t done, int64_t size) {
      arrivals_.push_back({static_cast<char*>(to) + done, pinned, size});
      return Enqueue("sending data", &Api::download, pinned, from.address + done, size);
    });
  }

  absl::Status Copy(DeviceBytes to, DeviceAddress from) override {
    if (to.size == 0) return absl::OkStatus();
    return Enqueue("copying data", &Api::copy, to.address, from, to.size);
  }

  absl::Status Zero(DeviceBytes memory) override {
    return Enqueue("clearing memory", &Api::fill, memory.address, 0, memory.size);
  }

  absl::Status Launch(const KernelCall& call) override {
    const LaunchShape shape(call);
    const KernelNode& node = shape.node();
    return InContext(
        context_->Call("starting a kernel", &Api::launch, node.function, node.grid[0], 1, 1,
                       node.block[0], 1, 1, 0, stream_.get(), node.parameters, nullptr),
        "node '", call.node, "'");
  }

  absl::Status Launch(const KernelGraph& graph) override {
    return Enqueue("starting a graph", &Api::launch_graph,
                   static_cast<const DriverGraph&>(graph).instance.get());
  }

  absl::Status Wait() override {
    const std::vector<Arrival> arrivals = std::exchange(arrivals_, {});
    RETURN_IF_ERROR(Enqueue("running", &Api::synchronize));
    for (const auto& [to, pinned, size] : arrivals) std::memcpy(to, pinned, size);
    pinned_in_use_ = 0;
    return absl::OkStatus();
  }

  absl::StatusOr<double> Time(absl::FunctionRef<absl::Status()> enqueue) override {
    const auto new_event = [&] {
      return context_->Create("timing", &Api::create_event, &Api::destroy_event, 0);
    };
    ASSIGN_OR_RETURN(const Context::Owned start, new_event());
    ASSIGN_OR_RETURN(const Context::Owned end, new_event());
    RETURN_IF_ERROR(Enqueue("timing", &Api::record_event, start.get()));
    RETURN_IF_ERROR(enqueue());
    RETURN_IF_ERROR(Enqueue("timing", &Api::record_event, end.get()));
    RETURN_IF_ERROR(Wait());
    float milliseconds = 0;
    RETURN_IF_ERROR(
        context_->Call("timing", &Api::elapsed_time, &milliseconds, start.get(), end.get()));
    return milliseconds / 1e3;
  }

 private:
  // A piece of a download, which the host copies on once it has arrived.
  struct Arrival {
    char* to;
    const char* pinned;
    int64_t size;
  };

  // For a function whose last parameter is the stream.
  template <typename Function, typename... Arguments>
  absl::Status Enqueue(std::string_view doing, Function Api::* function, Arguments... arguments) {
    return context_->Call(doing, function, arguments..., stream_.get());
  }

  absl::Status InPieces(int64_t bytes,
                        absl::FunctionRef<absl::Status(char*, int64_t, int64_t)> move) {
    // A forked child does not have the pinned pages.
    RETURN_IF_ERROR(context_->api().CheckProcess());
    for (int64_t done = 0; done < bytes; done += kPieceBytes) {
      const int64_t size = std::min(bytes - done, kPieceBytes);
      if (pinned_in_use_ + size > kPinnedBytes) RETURN_IF_ERROR(Wait());
      RETURN_IF_ERROR(move(static_cast<char*>(pinned_.get()) + pinned_in_use_, done, size));
      pinned_in_use_ += CeilDiv(size, kDeviceAlignment) * kDeviceAlignment;
    }
    return absl::OkStatus();
  }

  const std::shared_ptr<const Context> context_;
  const Context::Owned pinned_;
  const Context::Owned stream_;
  int64_t pinned_in_use_ = 0;
  std::vector<Arrival> arrivals_;
};

}  // namespace

// The nodes are added one by one. Capturing a stream would fail whenever another library in the
// process waited for the whole device.
absl::StatusOr<std::unique_ptr<KernelGraph>> NewDriverGraph(const Context& context,
                                                            std::span<const KernelCall> calls) {
  constexpr std::string_view kDoing = "making a graph";
  ASSIGN_OR_RETURN(const Context::Owned graph,
                   context.Create(kDoing, &Api::create_graph, &Api::destroy_graph, 0));
  Handle last = nullptr;
  for (const KernelCall& call : calls) {
    const Handle before = last;
    const LaunchShape shape(call);
    RETURN_IF_ERROR(context.Call(kDoing, &Api::add_kernel_node, &last, graph.get(),
                                 before ? &before : nullptr, before ? 1 : 0, &shape.node()));
  }
  auto made = std::make_unique<DriverGraph>();
  ASSIGN_OR_RETURN(made->instance, context.Create(kDoing, &Api::instantiate, &Api::destroy_instance,
                                                  graph.get(), 0));
  return made;
}

absl::StatusOr<std::unique_ptr<Stream>> NewDriverStream(std::shared_ptr<const Context> context) {
  ASSIGN_OR_RETURN(Context::Owned pinned, context->Create("pinning memory", &Api::allocate_pinned,
                                                          &Api::free_pinned, kPinnedBytes));
  ASSIGN_OR_RETURN(Context::Owned stream,
                   context->Create("creating a stream", &Api::create_stream, &Api::destroy_stream,
                                   kNonBlockingStream));
  return std::make_unique<DriverStream>(std::move(context), std::move(pinned), std::move(stream));
}

}  // namespace graphwright::jit::cuda
