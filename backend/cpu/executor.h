#pragma once

#include <memory>
#include <vector>

#include "backend/cpu/pages.h"
#include "backend/llvm/compiler.h"
#include "backend/plan/device.h"
#include "backend/threads/thread_pool.h"

namespace graphwright::jit {

// What all executors of one device share.
struct CpuRuntime {
  ThreadPool threads;
  ArenaPool arenas;
};

// `code` holds the schedule's kernels, compiled. See ReadableBytes for how far they read an input.
std::unique_ptr<Executor> NewCpuExecutor(Schedule schedule, std::vector<MachineCode> code,
                                         CpuRuntime& runtime);

}  // namespace graphwright::jit
