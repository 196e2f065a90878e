#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace graphwright::jit {

// Threads that outlive their jobs: they spin briefly for the next one and then sleep. A pool that
// is idle when the process forks works in the child too.
class ThreadPool {
 public:
  using Job = absl::FunctionRef<void(int thread, int64_t first, int64_t end)>;

  // The caller of Run counts as one of the `size` threads.
  explicit ThreadPool(int size);
  ~ThreadPool();

  int size() const { return static_cast<int>(shares_.size()); }

  // Calls `job` on ranges that cover [0, tasks). Thread i starts on part i of that range, so that
  // successive jobs find their data in the same core's cache, and then steals from the others. No
  // one waits for a thread that has not started. If the pool is busy, the caller works alone.
  void Run(int64_t tasks, Job job);
  void ForEach(int64_t tasks, absl::FunctionRef<void(int64_t task)> job) {
    Run(tasks, [&](int, int64_t first, int64_t end) {
      while (first < end) job(first++);
    });
  }

 private:
  static constexpr int kCacheLine = 64;

  // The chunks of a thread's part that no one has claimed.
  struct alignas(8) Chunks {  // Aligned, or Clang takes a lock for an atomic one.
    uint32_t first;
    uint32_t end;
  };
  struct alignas(kCacheLine) Share {
    std::atomic<Chunks> unclaimed;
  };

  void StartWorkers();
  void ForgetWorkersOfParent();
  void Serve(int thread);
  uint32_t AwaitJobAfter(uint32_t epoch);
  void Work(int thread);
  std::optional<Chunks> Claim(int owner, bool own);

  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  bool out_of_threads_ = false;
  int num_forks_ = 0;  // How many forks led to the process that the workers run in.
  std::atomic<bool> stopping_ = false;
  alignas(kCacheLine) std::atomic_flag busy_;

  // A thread may read the job only while it holds a chunk, since only then can the job not end.
  alignas(kCacheLine) std::atomic<uint32_t> epoch_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::optional<Job> job_;
  int64_t tasks_ = 0;
  int64_t chunks_ = 0;

  alignas(kCacheLine) std::atomic<int64_t> unfinished_chunks_ = 0;
};

}  // namespace graphwright::jit
