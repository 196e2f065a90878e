#include "backend/plan/planned_route.h"

#include <algorithm>
#include <utility>

namespace graphwright::jit {
namespace {

constexpr size_t kMostPlans = 64;  // Only fixed sizes can lead to more than a few.
constexpr int kStreakWorthUnrolling = 16;

}  // namespace

std::shared_ptr<const Plan> PlannedRoute::Find(size_t position, const LiveValues& values,
                                               SizeClass::Sizes& sizes) {
  const auto find_in = [&](Plans& plans) -> std::shared_ptr<const Plan> {
    const auto found = std::ranges::find_if(
        plans, [&](const auto& plan) { return plan->segment.size_class.Admits(values, sizes); });
    if (found == plans.end()) return nullptr;
    plans.splice(plans.begin(), plans, found);
    return plans.front();
  };
  const std::lock_guard lock(mutex_);
  Position& here = positions_[position];
  if (std::shared_ptr<const Plan> plan = find_in(here.preferred)) return plan;
  std::shared_ptr<const Plan> plan = find_in(here.stepwise);
  here.streak = plan && std::exchange(here.last_sizes, sizes) == sizes ? here.streak + 1 : 0;
  return here.streak < kStreakWorthUnrolling ? plan : nullptr;
}

bool PlannedRoute::IsWorthUnrolling(size_t position) {
  const std::lock_guard lock(mutex_);
  const Position& here = positions_[position];
  return (here.preferred.empty() && here.stepwise.empty()) || here.streak >= kStreakWorthUnrolling;
}

void PlannedRoute::Add(size_t position, const std::shared_ptr<const Plan>& plan) {
  const std::lock_guard lock(mutex_);
  Position& here = positions_[position];
  here.streak = 0;
  Plans& plans = plan->segment.could_unroll ? here.stepwise : here.preferred;
  plans.push_front(plan);
  if (plans.size() > kMostPlans) plans.pop_back();
}

}  // namespace graphwright::jit
