#include "backend/threads/thread_pool.h"

#include <emmintrin.h>
#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <system_error>

namespace graphwright::jit {
namespace {

constexpr int64_t kChunksPerThread = 32;
// Longer than the gaps between the kernels of a run.
constexpr std::chrono::microseconds kSpinTime(500);

// Whether `condition` came true within the spin time. Between bursts it offers the core to others:
// the thread that it waits for may need this very one.
template <typename Condition>
bool SpinUntil(const Condition& condition) {
  constexpr int kSpinsPerBurst = 1024;
  std::optional<std::chrono::steady_clock::time_point> start;
  while (true) {
    for (int spin = 0; spin < kSpinsPerBurst; ++spin) {
      if (condition()) return true;
      _mm_pause();
    }
    std::this_thread::yield();
    const auto now = std::chrono::steady_clock::now();
    if (!start) start = now;
    if (now - *start > kSpinTime) return false;
  }
}

int ForksSoFar() {
  static std::atomic<int> count = 0;
  [[maybe_unused]] static const int kWatching = pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count.load(std::memory_order_relaxed);
}

}  // namespace

ThreadPool::ThreadPool(int size) : shares_(size), num_forks_(ForksSoFar()) { StartWorkers(); }

void ThreadPool::StartWorkers() {
  try {
    for (int thread = std::ssize(workers_) + 1; thread < size() && !out_of_threads_; ++thread) {
      workers_.emplace_back(&ThreadPool::Serve, this, thread);
    }
  } catch (const std::system_error&) {
    out_of_threads_ = true;  // Those that run take the others' shares.
  }
}

// A fork copies no thread, so their handles can be neither joined nor detached.
void ThreadPool::ForgetWorkersOfParent() {
  if (num_forks_ == ForksSoFar()) return;
  num_forks_ = ForksSoFar();
  for (std::thread& worker : workers_) std::construct_at(&worker);
  workers_.clear();
  sleepers_ = 0;
}

ThreadPool::~ThreadPool() {
  ForgetWorkersOfParent();
  stopping_ = true;
  ++epoch_;
  epoch_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::Run(int64_t tasks, Job job) {
  if (tasks <= 1 || size() == 1 || busy_.test_and_set(std::memory_order_acquire)) {
    job(0, 0, tasks);
    return;
  }
  ForgetWorkersOfParent();
  StartWorkers();
  job_.emplace(job);
  tasks_ = tasks;
  chunks_ = std::min(tasks, kChunksPerThread * size());
  unfinished_chunks_.store(chunks_, std::memory_order_relaxed);
  const auto border = [&](int thread) { return static_cast<uint32_t>(chunks_ * thread / size()); };
  for (int thread = 0; thread < size(); ++thread) {
    shares_[thread].unclaimed.store({border(thread), border(thread + 1)},
                                    std::memory_order_release);
  }
  ++epoch_;
  if (sleepers_ > 0) epoch_.notify_all();

  Work(0);
  while (!SpinUntil([&] { return unfinished_chunks_ == 0; })) std::this_thread::yield();
  busy_.clear(std::memory_order_release);
}

void ThreadPool::Serve(int thread) {
  for (uint32_t epoch = AwaitJobAfter(0); !stopping_; epoch = AwaitJobAfter(epoch)) Work(thread);
}

uint32_t ThreadPool::AwaitJobAfter(uint32_t epoch) {
  if (!SpinUntil([&] { return epoch_ != epoch; })) {
    ++sleepers_;
    epoch_.wait(epoch);
    --sleepers_;
  }
  return epoch_;
}

void ThreadPool::Work(int thread) {
  int64_t finished = 0;
  for (int distance = 0; distance < size(); ++distance) {
    while (const std::optional<Chunks> mine = Claim((thread + distance) % size(), distance == 0)) {
      (*job_)(thread, tasks_ * mine->first / chunks_, tasks_ * mine->end / chunks_);
      finished += mine->end - mine->first;
    }
  }
  if (finished > 0) unfinished_chunks_ -= finished;
}

// The owner takes from the front and the others from the back, each a part of what is left: few
// claims at first, and small ones at the end, where they even out the finish.
std::optional<ThreadPool::Chunks> ThreadPool::Claim(int owner, bool own) {
  std::atomic<Chunks>& unclaimed = shares_[owner].unclaimed;
  for (Chunks left = unclaimed; left.first < left.end;) {
    const uint32_t count = (left.end - left.first + 2) / 3;
    const uint32_t cut = own ? left.first + count : left.end - count;
    const Chunks front{left.first, cut};
    const Chunks back{cut, left.end};
    if (unclaimed.compare_exchange_weak(left, own ? back : front)) return own ? front : back;
  }
  return std::nullopt;
}

}  // namespace graphwright::jit
