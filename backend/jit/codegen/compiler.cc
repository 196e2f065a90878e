#include "backend/jit/codegen/compiler.h"

#include <atomic>
#include <mutex>
#include <utility>

#include "backend/jit/codegen/translate.h"
#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"
#include "support/status.h"

namespace graphwright::jit {
namespace {

namespace orc = llvm::orc;

absl::Status ToStatus(llvm::Error error) {
  return error ? Internal("LLVM: ", llvm::toString(std::move(error))) : absl::OkStatus();
}

template <typename T>
absl::StatusOr<T> ToStatusOr(llvm::Expected<T> result) {
  if (!result) return ToStatus(result.takeError());
  return std::move(*result);
}

orc::JITTargetMachineBuilder DescribeMachine(const Target& target) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    // Kernels come with their addresses in shape, and searching for better takes half the time.
    if (llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup("disable-lsr")) {
      option->addOccurrence(0, option->ArgStr, "true");
    }
  });
  orc::JITTargetMachineBuilder machine((llvm::Triple(llvm::sys::getProcessTriple())));
  machine.setCPU(target.cpu).setFeatures(target.features);
  machine.setCodeModel(llvm::CodeModel::Small).setRelocationModel(llvm::Reloc::PIC_);
  // Only kMultiplyAdd may fuse; the ops of a graph round one by one, as the interpreter's do.
  machine.getOptions().AllowFPOpFusion = llvm::FPOpFusion::Standard;
  return machine;
}

}  // namespace

// LLVM's side of the compiler. Thread-safe, and kept alive by the code that it has made.
class Compiler::Engine : public std::enable_shared_from_this<Engine> {
 public:
  Engine(Target target, std::unique_ptr<orc::LLJIT> jit)
      : target_(std::move(target)), jit_(std::move(jit)) {}

  VectorUnit unit() const { return target_.unit; }

  absl::StatusOr<MachineCode> Compile(const Program& program) {
    const std::string name = absl::StrCat("kernel", num_kernels_++);
    ASSIGN_OR_RETURN(std::unique_ptr<llvm::MemoryBuffer> object, GenerateObject(program, name));
    const orc::ResourceTrackerSP memory = jit_->getMainJITDylib().createResourceTracker();
    RETURN_IF_ERROR(ToStatus(jit_->addObjectFile(memory, std::move(object))));
    ASSIGN_OR_RETURN(const orc::ExecutorAddr address, ToStatusOr(jit_->lookup(name)));
    const auto loaded =
        std::make_shared<LoadedKernel>(shared_from_this(), memory, address.toPtr<KernelFunction>());
    return MachineCode(loaded, &loaded->function);
  }

 private:
  struct LoadedKernel {
    std::shared_ptr<Engine> engine;
    orc::ResourceTrackerSP memory;
    KernelFunction function;

    ~LoadedKernel() { llvm::consumeError(memory->remove()); }
  };

  absl::StatusOr<std::unique_ptr<llvm::MemoryBuffer>> GenerateObject(const Program& program,
                                                                     const std::string& name) {
    ASSIGN_OR_RETURN(std::unique_ptr<llvm::TargetMachine> machine, TakeMachine());
    llvm::LLVMContext context;
    context.setDiscardValueNames(true);
    llvm::Module module(name, context);
    module.setDataLayout(jit_->getDataLayout());
    module.setTargetTriple(jit_->getTargetTriple());
    Translate(program, target_.unit, name, module);
    auto object = ToStatusOr(orc::SimpleCompiler(*machine)(module));
    const std::lock_guard lock(mutex_);
    idle_machines_.push_back(std::move(machine));
    return object;
  }

  // A TargetMachine is slow to set up and serves one thread at a time.
  absl::StatusOr<std::unique_ptr<llvm::TargetMachine>> TakeMachine() {
    const std::lock_guard lock(mutex_);
    if (idle_machines_.empty()) return ToStatusOr(DescribeMachine(target_).createTargetMachine());
    return idle_machines_.pop_back_val();
  }

  const Target target_;
  const std::unique_ptr<orc::LLJIT> jit_;
  std::atomic<int64_t> num_kernels_ = 0;
  std::mutex mutex_;
  llvm::SmallVector<std::unique_ptr<llvm::TargetMachine>> idle_machines_;
};

absl::StatusOr<Compiler> Compiler::Create(Target target) {
  ASSIGN_OR_RETURN(std::unique_ptr<orc::LLJIT> jit,
                   ToStatusOr(orc::LLJITBuilder()
                                  .setJITTargetMachineBuilder(DescribeMachine(target))
                                  .setPlatformSetUp(orc::setUpInactivePlatform)
                                  .create()));
  // Without SSE4.1, rounding calls the C library.
  jit->getMainJITDylib().addToLinkOrder(*jit->getProcessSymbolsJITDylib());
  return Compiler(std::make_shared<Engine>(std::move(target), std::move(jit)));
}

VectorUnit Compiler::unit() const { return engine_->unit(); }

absl::StatusOr<std::vector<MachineCode>> Compiler::Compile(std::span<const Program> programs,
                                                           ThreadPool& threads) {
  // Another thread may drop a plan at any time, so the code in use is held from here on.
  std::map<Program, absl::StatusOr<MachineCode>> distinct;
  std::vector<decltype(distinct)::iterator> missing;
  for (const Program& program : programs) {
    const auto [entry, is_new] = distinct.try_emplace(program, compiled_[program].lock());
    if (is_new && *entry->second == nullptr) missing.push_back(entry);
  }
  threads.Run(std::ssize(missing), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) missing[i]->second = engine_->Compile(missing[i]->first);
  });

  std::vector<MachineCode> code;
  for (const Program& program : programs) {
    ASSIGN_OR_RETURN(code.emplace_back(), distinct.at(program));
    compiled_[program] = code.back();
  }
  std::erase_if(compiled_, [](const auto& entry) { return entry.second.expired(); });
  return code;
}

}  // namespace graphwright::jit
