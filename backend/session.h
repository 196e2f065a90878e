#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <shared_mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/precision.h"
#include "ir/graph.h"

namespace graphwright {

enum class Backend { kJit, kInterpreter, kCuda, kCudaSimulator };

// The names that users type, in the order of the enumerators.
inline constexpr std::array<std::string_view, 4> kBackendNames = {"jit", "interpreter", "cuda",
                                                                  "cuda-simulator"};
inline constexpr std::array<std::string_view, 3> kPrecisionNames = {"f32", "tf32", "f16"};

// Whose memory a tensor lies in.
enum class Residence { kHost, kDevice };

struct BackendOptions {
  static constexpr int kMaxThreads = 1024;

  Backend backend = Backend::kJit;
  int threads = 0;  // 0: one per core that this process may use.
  std::string cpu;  // An LLVM CPU name, such as "haswell"; empty for the host's.
  // Rules out Winograd's method, which rounds differently from a convolution's direct sum.
  bool exact = false;
  std::string kernel_cache;               // A folder for compiled kernels; empty for none.
  FileReader read_file;                   // Empty if the model may read no file.
  int device = 0;                         // The GPU's number, for kCuda.
  Precision precision = Precision::kF32;  // For kCuda and kCudaSimulator.
};

// The user's own: $GRAPHWRIGHT_KERNEL_CACHE if that is set, or else one under the cache home.
std::string DefaultKernelCache();

// What one kernel of one run cost.
struct KernelProfile {
  std::string node;              // The last of the nodes that it computes.
  std::vector<std::string> ops;  // Those nodes' ops, in order.
  bool generated = false;        // False for a reference kernel.
  double seconds = 0;
  int64_t flops = 0;   // Of the direct method.
  std::string method;  // If it is not the direct one.
};

// The method of a profile's entry that moves a tensor to, from or within a GPU.
inline constexpr char kTransfer[] = "transfer";

using Profile = std::vector<KernelProfile>;

class GraphState;

// What a backend does for a session. Run may be called from several threads.
class Engine {
 public:
  virtual ~Engine() = default;

  // May restate the graphs, once and before any run, but not their inputs and outputs.
  virtual absl::Status Prepare(std::span<Graph> /*graphs*/) { return absl::OkStatus(); }

  // The graph must stay as it is for as long as the engine lives.
  virtual absl::StatusOr<Tensors> Run(const Graph& graph, std::span<const Tensor> feeds,
                                      GraphState& state, Profile* profile, Residence outputs) = 0;

  virtual absl::StatusOr<Tensor> Move(const Tensor& tensor, Residence) { return tensor; }
};

// Graphs that are ready to run, over one copy of their weights and their state. Run may be called
// from several threads.
class Session {
 public:
  // Runs the initializer, if there is one. Fails, naming them all, if a graph has ops that cannot
  // run.
  static absl::StatusOr<std::unique_ptr<Session>> Create(std::vector<Graph> graphs,
                                                         std::optional<Graph> initializer,
                                                         const BackendOptions& options);
  static absl::StatusOr<std::unique_ptr<Session>> Create(Graph graph,
                                                         const BackendOptions& options);

  ~Session();

  const Graph& graph(int index = 0) const { return graphs_[index]; }
  // Whether a run may keep a feed, as in a variable.
  bool has_state() const;

  // What the user should know about where the model runs. Empty if that is as they chose.
  const std::string& notice() const { return notice_; }

  // One feed per graph input, as CheckFeeds describes; one tensor per graph output. With kCuda,
  // feeds may lie on the session's GPU, and outputs other than strings may stay there.
  absl::StatusOr<Tensors> Run(std::span<const Tensor> feeds, Profile* profile = nullptr,
                              int index = 0, Residence outputs = Residence::kHost);
  // Copies a tensor to the session's GPU or from it.
  absl::StatusOr<Tensor> Move(const Tensor& tensor, Residence to);

 private:
  enum class Access { kNone, kReads, kWrites };

  Session();
  static Access AccessOf(const Graph& graph);
  absl::Status StartEngine(const BackendOptions& options);
  // Fails unless the session runs on a GPU, which must be `device` if that is given.
  absl::Status CheckHasGpu(std::optional<int> device = std::nullopt) const;

  std::vector<Graph> graphs_;
  std::vector<Access> accesses_;  // What each graph does with the state.
  std::optional<Graph> initializer_;
  std::shared_mutex state_mutex_;
  std::unique_ptr<GraphState> state_;
  std::unique_ptr<Engine> engine_;
  std::optional<int> gpu_;
  std::string notice_;
};

}  // namespace graphwright
