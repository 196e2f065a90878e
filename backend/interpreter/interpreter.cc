#include "backend/interpreter/interpreter.h"

#include <algorithm>
#include <chrono>
#include <mutex>

#include "ops/evaluate.h"

namespace graphwright {
namespace {

class InterpreterSession : public Session {
 public:
  explicit InterpreterSession(Graph graph)
      : graph_(std::move(graph)),
        has_effects_(std::ranges::any_of(graph_.TopologicalOrder(), &Node::has_effects)) {}

  const Graph& graph() const override { return graph_; }

  absl::StatusOr<Tensors> Run(std::span<const Tensor> feeds, Profile* profile) override {
    std::unique_lock lock(state_mutex_, std::defer_lock);
    if (has_effects_) lock.lock();  // Only nodes with effects touch the state.
    const auto start = std::chrono::steady_clock::now();
    absl::StatusOr<Tensors> outputs = Evaluate(graph_, feeds, state_);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (profile) *profile = {{.node = "(whole graph)", .seconds = elapsed.count()}};
    return outputs;
  }

 private:
  const Graph graph_;
  const bool has_effects_;
  std::mutex state_mutex_;
  GraphState state_;
};

}  // namespace

std::unique_ptr<Session> NewInterpreterSession(Graph graph) {
  return std::make_unique<InterpreterSession>(std::move(graph));
}

}  // namespace graphwright
