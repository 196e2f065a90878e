// What a session's plans share: threads, weights, memory and the kernel cache.
#include <pthread.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include "backend/cpu/pages.h"
#include "backend/cpu/weight_cache.h"
#include "backend/llvm/kernel_cache.h"
#include "backend/plan/memory_plan.h"
#include "backend/tests/model.h"
#include "backend/threads/thread_pool.h"
#include "backend/threads/usable_cores.h"

namespace graphwright {
namespace {

using testing::Each;
using testing::ElementsAre;

TEST(WeightCacheTest, PlansSharePackedWeights) {
  jit::ThreadPool threads(1);
  jit::WeightCache cache({.lanes = 4, .registers = 16}, threads);
  const Tensor weights = Model().Random({6, 10});
  const jit::Layout matrix = jit::Layout::Dense(weights.sizes());
  ASSERT_OK_AND_ASSIGN(const Tensor packed, cache.Packed(weights, matrix, 8));
  EXPECT_EQ(cache.PanelWidth({weights, matrix}), 8);
  EXPECT_EQ(cache.Packed(weights, matrix, 8)->data(), packed.data());
}

TEST(ThreadPoolTest, RunsEveryTaskOnce) {
  jit::ThreadPool pool(3);
  for (int64_t round = 0; round < 2000; ++round) {
    std::vector<std::atomic<int>> visits(round % 250);
    pool.Run(std::ssize(visits), [&](int, int64_t first, int64_t end) {
      for (int64_t task = first; task < end; ++task) ++visits[task];
    });
    ASSERT_THAT(std::vector<int>(visits.begin(), visits.end()), Each(1));
    if (round % 500 == 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));  // They sleep too.
    }
  }
}

TEST(ThreadPoolTest, RunsOnTheCallerIfNoThreadCanStart) {
  pthread_attr_t usual, impossible;
  ASSERT_EQ(pthread_getattr_default_np(&usual), 0);
  pthread_attr_init(&impossible);
  pthread_attr_setstacksize(&impossible, size_t{1} << 60);
  ASSERT_EQ(pthread_setattr_default_np(&impossible), 0);
  jit::ThreadPool pool(3);
  ASSERT_EQ(pthread_setattr_default_np(&usual), 0);

  std::vector<int> thread_of_task(100, -1);
  pool.Run(std::ssize(thread_of_task), [&](int thread, int64_t first, int64_t end) {
    std::fill(thread_of_task.begin() + first, thread_of_task.begin() + end, thread);
  });
  EXPECT_THAT(thread_of_task, Each(0));
}

TEST(MemoryPlanTest, ReusesWhatHasDied) {
  const std::vector<jit::Lifetime> buffers = {{0, 1}, {1, 3}, {2, 4}, {3, 4, {1}}, {3, 4, {2}}};
  const jit::MemoryPlan plan = jit::PlanMemory(buffers, Ints{32, 16, 32, 16, 32});
  EXPECT_THAT(plan.offsets, ElementsAre(0, 32, 0, 32, 48));
  EXPECT_EQ(plan.bytes, 80);
}

TEST(ArenaPoolTest, KeepsMemoryBetweenCallsAndGivesItBackAfterABurst) {
  jit::ArenaPool pool(std::chrono::milliseconds(200));
  const char* first = pool.Borrow(1 << 20)->get();
  EXPECT_EQ(pool.Borrow(1 << 20)->get(), first);
  {
    const auto burst = {*pool.Borrow(64 << 20), *pool.Borrow(64 << 20)};
    EXPECT_NE(burst.begin()[0], burst.begin()[1]);
  }
  while (pool.idle_bytes() >= 64 << 20) {  // Small calls go on, and must not keep a large arena.
    ASSERT_OK(pool.Borrow(1 << 20));
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

TEST(KernelCacheTest, KeepsToItsLimitWhileInUse) {
  const std::string folder = testing::TempDir() + "/limited";
  const jit::KernelCache cache(folder, /*max_bytes=*/100'000);
  for (int i = 0; i < 200; ++i)
    cache.Add(jit::KernelCache::KeyOf(absl::StrCat(i)), std::string(5000, 'k'));
  uintmax_t bytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) bytes += entry.file_size();
  EXPECT_THAT(bytes, testing::AllOf(testing::Gt(20'000), testing::Le(130'000)));
}

std::optional<int> QuotaWith(const std::string& name,
                             const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = std::filesystem::path(testing::TempDir()) / name;
  for (const auto& [path, text] : files) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  }
  return jit::CoreQuota(root);
}

TEST(CoreQuotaTest, IsTheLowestOfAGroupAndItsAncestors) {
  EXPECT_EQ(QuotaWith("nested", {{"proc/self/cgroup", "0::/pod/job\n"},
                                 {"sys/fs/cgroup/pod/cpu.max", "250000 100000\n"},
                                 {"sys/fs/cgroup/pod/job/cpu.max", "max 100000\n"}}),
            3);
  EXPECT_EQ(
      QuotaWith("first_version", {{"proc/self/cgroup", "5:memory:/a\n4:cpu,cpuacct:/docker/a\n"},
                                  {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n"},
                                  {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
      2);
  EXPECT_EQ(QuotaWith("unlimited", {{"proc/self/cgroup", "4:cpu:/\n"},
                                    {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                                    {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            std::nullopt);
}

}  // namespace
}  // namespace graphwright
