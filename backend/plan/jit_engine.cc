#include "backend/plan/jit_engine.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "backend/plan/open_sizes.h"
#include "backend/plan/placement.h"
#include "backend/plan/planned_route.h"
#include "ir/regions.h"
#include "ops/evaluate.h"
#include "support/status.h"

namespace graphwright::jit {
namespace {

LiveValue::Origin OriginOf(Value result) {
  using enum LiveValue::Origin;
  return result.constant() ? kConstant : IsSizes(*result.node) ? kSizes : kData;
}

class JitEngine : public Engine {
 public:
  explicit JitEngine(std::unique_ptr<Device> device) : device_(std::move(device)) {}

  absl::Status Prepare(std::span<Graph> graphs) override { return device_->Prepare(graphs); }

  absl::StatusOr<Tensors> Run(const Graph& graph, std::span<const Tensor> feeds, GraphState& state,
                              Profile* profile, Residence residence) override {
    RETURN_IF_ERROR(CheckFeeds(graph, feeds));
    if (std::ranges::any_of(feeds, &Tensor::is_on_device)) RETURN_IF_ERROR(device_->AwaitFeeds());
    if (profile) profile->clear();

    Call call{graph, state, profile};
    std::vector<bool> is_fed;
    for (size_t i = 0; i < feeds.size(); ++i) {
      is_fed.push_back(static_cast<bool>(feeds[i]));
      if (feeds[i]) call.live[graph.inputs()[i].value] = {feeds[i]};
    }
    ASSIGN_OR_RETURN(Tensors outputs,
                     RunRoute(RouteThrough(graph, graph.body(), is_fed), call, residence));
    for (Tensor& output : outputs) {
      ASSIGN_OR_RETURN(output, output.Dense());
    }
    return outputs;
  }

  absl::StatusOr<Tensor> Move(const Tensor& tensor, Residence to) override {
    return device_->Move(tensor, to);
  }

 private:
  struct Call {
    const Graph& graph;
    GraphState& state;
    Profile* profile;
    LiveValues live;
  };

  PlannedRoute& RouteThrough(const Graph& graph, const Region& region,
                             const std::vector<bool>& is_fed = {}) {
    const std::lock_guard lock(routes_mutex_);
    std::unique_ptr<PlannedRoute>& route = routes_[{&region, is_fed}];
    if (route != nullptr) return *route;
    Values given = ArgumentsOf(region);
    for (size_t i = 0; i < is_fed.size(); ++i) {
      if (is_fed[i]) given.push_back(graph.inputs()[i].value);
    }
    return *(route = std::make_unique<PlannedRoute>(graph, region, given));
  }

  // Runs segment after segment, and gives the region's results. Between segments, values are on the
  // host.
  absl::StatusOr<Tensors> RunRoute(PlannedRoute& route, Call& call, Residence residence) {
    for (size_t position = 0;;) {
      SizeClass::Sizes sizes;
      ASSIGN_OR_RETURN(const std::shared_ptr<const Plan> plan,
                       PlanFor(route, position, call.live, sizes));
      const Segment& segment = plan->segment;
      position = segment.end;
      if (position + 1 == route.tasks.size()) return RunPlan(*plan, sizes, call, residence);
      ASSIGN_OR_RETURN(Tensors results, RunPlan(*plan, sizes, call, Residence::kHost));
      for (size_t i = 0; i < results.size(); ++i) {
        const Value made = segment.graph.body().yield->input(static_cast<int>(i));
        call.live[segment.results[i]] = {std::move(results[i]), OriginOf(made)};
      }
      for (Value value : segment.finished) call.live.erase(value);
      if (segment.ends_at_control_flow) RETURN_IF_ERROR(RunRegions(route, position++, call));
    }
  }

  static absl::StatusOr<Tensors> RunPlan(const Plan& plan, SymbolSizes sizes, const Call& call,
                                         Residence residence) {
    const Segment& segment = plan.segment;
    const auto on_host = [&](int id, const Tensors& inputs) -> absl::StatusOr<Tensors> {
      const Node& node = *segment.graph.node(id);
      if (IsSizes(node)) return Tensors{EvaluateSizes(node, sizes)};
      const auto owner = segment.state_owners.find(&node);
      KernelState none;
      return EvaluateNode(
          node, inputs, owner == segment.state_owners.end() ? none : call.state.Of(*owner->second));
    };
    Tensors inputs;
    for (const SizeClass::Input& input : segment.size_class.inputs()) {
      inputs.push_back(call.live.at(input.value).tensor);
    }
    return plan.executor->Run(inputs, sizes, on_host, call.profile, residence);
  }

  // Runs a branch or a loop that depends on the data. Its regions have routes of their own.
  absl::Status RunRegions(const Route& route, size_t position, Call& call) {
    const Task& task = route.tasks[position];
    Tensors inputs;
    for (Value input : task.node->inputs()) {
      inputs.push_back(input.constant() ? *input.constant() : call.live.at(input).tensor);
    }
    if (!IsLoop(*task.node)) {  // A feed may choose the branch.
      ASSIGN_OR_RETURN(inputs[0], device_->Move(inputs[0], Residence::kHost));
    }
    const auto run_region = [&](const Region& region, const Tensors& arguments) {
      for (size_t i = 0; i < arguments.size(); ++i) {
        call.live[region.arguments[i]->output()] = {arguments[i]};
      }
      return RunRoute(RouteThrough(call.graph, region), call, Residence::kHost);
    };
    ASSIGN_OR_RETURN(Tensors results, RunControlFlow(*task.node, std::move(inputs), run_region));
    for (Value operand : task.operands) {
      const bool is_own = operand.node->region() == &route.region;
      if (is_own && route.last_readers.at(operand) == position) call.live.erase(operand);
    }
    for (int port = 0; port < std::ssize(results); ++port) {
      call.live[task.node->output(port)] = {std::move(results[port])};
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(PlannedRoute& route, size_t position,
                                                      const LiveValues& live,
                                                      SizeClass::Sizes& sizes) {
    if (auto plan = route.Find(position, live, sizes)) return plan;
    const std::lock_guard lock(planning_mutex_);
    if (auto plan = route.Find(position, live, sizes)) return plan;  // Made while we waited.

    Specialization request{route, position, live, *device_, weights_};
    request.fixes_sizes_to_unroll = route.IsWorthUnrolling(position);
    while (true) {
      ASSIGN_OR_RETURN(Segment segment, Specialize(request));
      absl::StatusOr<Schedule> schedule = MakeSchedule(segment, *device_);
      sizes = segment.size_class.sample();
      if (absl::IsUnimplemented(schedule.status()) && segment.size_class.is_open()) {
        request.fixed.insert(sizes.begin(), sizes.end());
        continue;
      }
      RETURN_IF_ERROR(schedule.status());
      ASSIGN_OR_RETURN(std::unique_ptr<Executor> executor, device_->Load(*std::move(schedule)));
      auto plan = std::make_shared<const Plan>(std::move(segment), std::move(executor));
      route.Add(position, plan);
      weights_.Trim();
      return plan;
    }
  }

  std::mutex planning_mutex_;  // Guards the device and the derived weights.
  const std::unique_ptr<Device> device_;
  DerivedWeights weights_;
  std::mutex routes_mutex_;
  // By region, and for a graph's body by which of its inputs are fed.
  std::map<std::pair<const Region*, std::vector<bool>>, std::unique_ptr<PlannedRoute>> routes_;
};

}  // namespace

std::unique_ptr<Engine> NewJitEngine(std::unique_ptr<Device> device) {
  return std::make_unique<JitEngine>(std::move(device));
}

}  // namespace graphwright::jit
