#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "backend/plan/specialize.h"

namespace graphwright::jit {

// A segment that is specialized, scheduled and loaded for one class of sizes.
struct Plan {
  Segment segment;
  std::unique_ptr<Executor> executor;
};

// A route, with the most recently used plans at each of its positions. Thread-safe.
//
// A recurrent loop is a few times as fast when it is unrolled, but such a plan serves one length
// and takes as long to make as dozens of runs. So only the first length, and one that keeps coming,
// get one. The others share a plan that runs the loop step by step.
class PlannedRoute : public Route {
 public:
  using Route::Route;

  // Null if a plan is to be made. Otherwise `sizes` gets the run's sizes.
  std::shared_ptr<const Plan> Find(size_t position, const LiveValues& values,
                                   SizeClass::Sizes& sizes);
  bool IsWorthUnrolling(size_t position);
  void Add(size_t position, const std::shared_ptr<const Plan>& plan);

 private:
  using Plans = std::list<std::shared_ptr<const Plan>>;  // The most recently used first.

  struct Position {
    Plans preferred;
    Plans stepwise;
    // The sizes of the last run on a stepwise plan, and how many such runs in a row have had them.
    SizeClass::Sizes last_sizes = {};
    int streak = 0;
  };

  std::mutex mutex_;
  std::map<size_t, Position> positions_;
};

}  // namespace graphwright::jit
