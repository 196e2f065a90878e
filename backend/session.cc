#include "backend/session.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <mutex>

#include "backend/cpu/cpu_device.h"
#include "backend/cuda/cuda_device.h"
#include "backend/cuda/driver/driver_gpu.h"
#include "backend/cuda/simulator/simulated_gpu.h"
#include "backend/plan/jit_engine.h"
#include "backend/threads/usable_cores.h"
#include "ops/evaluate.h"
#include "ops/unsupported.h"
#include "support/option_names.h"
#include "support/status.h"

namespace graphwright {
namespace {

// Runs the graph node by node with the reference kernels, on the caller's thread.
class Interpreter : public Engine {
 public:
  absl::StatusOr<Tensors> Run(const Graph& graph, std::span<const Tensor> feeds, GraphState& state,
                              Profile* profile, Residence) override {
    const auto start = std::chrono::steady_clock::now();
    absl::StatusOr<Tensors> outputs = Evaluate(graph, feeds, state);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (profile) *profile = {{.node = "(whole graph)", .seconds = elapsed.count()}};
    return outputs;
  }
};

bool IsForGpu(Backend backend) {
  return backend == Backend::kCuda || backend == Backend::kCudaSimulator;
}

absl::Status CheckOptions(const BackendOptions& options) {
  if (options.threads < 0 || options.threads > BackendOptions::kMaxThreads) {
    return Invalid(Option("threads"), " must be between 0 and ", BackendOptions::kMaxThreads,
                   ", not ", options.threads);
  }
  if (options.device != 0 && options.backend != Backend::kCuda) {
    return Invalid(Option("device"), " chooses a GPU, and so needs ", Option("backend", "cuda"));
  }
  if (options.precision != Precision::kF32 && !IsForGpu(options.backend)) {
    return Invalid(Option("precision"), " is for a GPU's tensor cores, and so needs ",
                   Option("backend", "cuda"));
  }
  return absl::OkStatus();
}

// A node that computes on quantized integers, or null.
const Node* FindQuantizedLayer(std::span<const Graph> graphs) {
  for (const Graph& graph : graphs) {
    for (const Node* node : graph.TopologicalOrder()) {
      if (node->IsOneOf({"Rescale", "RescaleInDouble"})) return node;
    }
  }
  return nullptr;
}

absl::StatusOr<std::unique_ptr<jit::cuda::Gpu>> OpenGpu(const BackendOptions& options) {
  if (options.backend == Backend::kCuda)
    return jit::cuda::OpenGpu(options.device, options.kernel_cache);
  return jit::cuda::NewSimulatedGpu(options.threads);
}

}  // namespace

std::string DefaultKernelCache() {
  if (const char* chosen = std::getenv("GRAPHWRIGHT_KERNEL_CACHE")) return chosen;
  const auto below = [](const char* variable, std::string_view path) {
    const char* folder = std::getenv(variable);
    return folder && *folder == '/' ? absl::StrCat(folder, path, "/graphwright/kernels") : "";
  };
  const std::string folder = below("XDG_CACHE_HOME", "");
  return folder.empty() ? below("HOME", "/.cache") : folder;
}

Session::Session() = default;
Session::~Session() = default;

// A variable is made by its first use, so even a graph that only reads one may change the state.
Session::Access Session::AccessOf(const Graph& graph) {
  Access access = Access::kNone;
  for (const Node* node : graph.TopologicalOrder()) {
    if (!node->has_effects() || !node->regions().empty()) continue;
    const bool only_reads =
        node->op().Has(kOnlyReads) || node->IsOneOf({"Assert", "CheckNumerics", "CheckNumericsV2"});
    if (!only_reads || node->IsOneOf({"StoredVariable", "VarHandleOp"})) return Access::kWrites;
    access = Access::kReads;
  }
  return access;
}

bool Session::has_state() const { return std::ranges::count(accesses_, Access::kWrites) > 0; }

absl::Status Session::StartEngine(const BackendOptions& options) {
  if (options.backend == Backend::kInterpreter) {
    engine_ = std::make_unique<Interpreter>();
    return absl::OkStatus();
  }
  std::unique_ptr<jit::Device> device;
  if (IsForGpu(options.backend)) {
    ASSIGN_OR_RETURN(std::unique_ptr<jit::cuda::Gpu> gpu, OpenGpu(options));
    if (const Node* layer = FindQuantizedLayer(graphs_)) {
      notice_ = absl::StrCat(
          "the model runs on the CPU, since the GPU has no kernels for quantized "
          "layers such as ",
          layer->Label(), "; ", Option("dequantize"), " restates them in floats");
    } else {
      device = jit::cuda::NewCudaDevice(std::move(gpu), options.precision, options.threads);
      if (options.backend == Backend::kCuda) gpu_ = options.device;
    }
  }
  if (device == nullptr) {
    ASSIGN_OR_RETURN(device, jit::NewCpuDevice(options));
  }
  engine_ = jit::NewJitEngine(std::move(device));
  return engine_->Prepare(graphs_);
}

absl::Status Session::CheckHasGpu(std::optional<int> device) const {
  if (!gpu_) {
    return Invalid("an array on a GPU needs ", Option("backend", "cuda"),
                   notice_.empty() ? "" : ", but ", notice_);
  }
  if (device.value_or(*gpu_) == *gpu_) return absl::OkStatus();
  return Invalid("the array is on GPU ", *device, ", but the session runs on GPU ", *gpu_);
}

absl::StatusOr<Tensor> Session::Move(const Tensor& tensor, Residence to) {
  RETURN_IF_ERROR(
      CheckHasGpu(tensor.is_on_device() ? std::optional(tensor.device()) : std::nullopt));
  return engine_->Move(tensor, to);
}

absl::StatusOr<Tensors> Session::Run(std::span<const Tensor> feeds, Profile* profile, int index,
                                     Residence outputs) {
  if (outputs == Residence::kDevice) RETURN_IF_ERROR(CheckHasGpu());
  const std::vector<Graph::Terminal>& inputs = graphs_[index].inputs();
  for (size_t i = 0; i < std::min(feeds.size(), inputs.size()); ++i) {
    if (!feeds[i].is_on_device()) continue;
    RETURN_IF_ERROR(InContext(CheckHasGpu(feeds[i].device()), "input '", inputs[i].name, "'"));
  }
  std::unique_lock writing(state_mutex_, std::defer_lock);
  std::shared_lock reading(state_mutex_, std::defer_lock);
  if (accesses_[index] == Access::kWrites) writing.lock();
  if (accesses_[index] == Access::kReads) reading.lock();
  return engine_->Run(graphs_[index], feeds, *state_, profile, outputs);
}

absl::StatusOr<std::unique_ptr<Session>> Session::Create(Graph graph,
                                                         const BackendOptions& options) {
  std::vector<Graph> graphs;
  graphs.push_back(std::move(graph));
  return Create(std::move(graphs), std::nullopt, options);
}

absl::StatusOr<std::unique_ptr<Session>> Session::Create(std::vector<Graph> graphs,
                                                         std::optional<Graph> initializer,
                                                         const BackendOptions& options) {
  RETURN_IF_ERROR(CheckOptions(options));
  std::unique_ptr<Session> session(new Session);
  for (const Graph& graph : graphs) {
    RETURN_IF_ERROR(CheckRunnable(graph));
    session->accesses_.push_back(AccessOf(graph));
  }
  session->graphs_ = std::move(graphs);
  BackendOptions complete = options;
  if (complete.threads == 0) complete.threads = jit::UsableCores();
  RETURN_IF_ERROR(session->StartEngine(complete));

  Surroundings surroundings{.read_file = options.read_file};
  if (initializer) {
    RETURN_IF_ERROR(InContext(CheckRunnable(*initializer), "the model's initializer"));
    surroundings.initializer = &session->initializer_.emplace(*std::move(initializer));
  }
  session->state_ = std::make_unique<GraphState>(std::nullopt, std::move(surroundings));
  RETURN_IF_ERROR(session->state_->Initialize());
  return session;
}

}  // namespace graphwright
