#include "backend/llvm/object_generator.h"

#include <mutex>
#include <new>
#include <optional>
#include <utility>

#include "backend/llvm/kernel_cache.h"
#include "backend/llvm/translate.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "support/status.h"

namespace graphwright::jit {
namespace {

using Machine = std::unique_ptr<llvm::TargetMachine>;

// Increase this when a setting below changes, since cached objects depend on those.
constexpr char kSettingsVersion[] = "1";

// Where its `malloc` fails, LLVM would abort. This does what `new` does instead.
void OnBadAlloc(void*, const char*, bool) {
  if (const std::new_handler handler = std::get_new_handler()) handler();
  throw std::bad_alloc();
}

absl::StatusOr<Machine> NewMachine(const Processor& processor) {
  SetUpLlvm();
  const llvm::Triple triple(processor.triple);
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (backend == nullptr) return Internal("LLVM: ", error);
  llvm::TargetOptions options;
  // Only kMultiplyAdd may fuse; the ops of a graph round one by one, as the interpreter's do.
  options.AllowFPOpFusion = llvm::FPOpFusion::Standard;
  return Machine(backend->createTargetMachine(triple, processor.cpu, processor.features, options,
                                              llvm::Reloc::PIC_, llvm::CodeModel::Small));
}

// The bitcode names LLVM's version, and whatever changes in our generators changes the bitcode.
std::string CacheKeyOf(const llvm::Module& module, const Processor& processor) {
  std::string recipe =
      absl::StrCat(kSettingsVersion, " ", processor.cpu, " ", processor.features, " ");
  llvm::raw_string_ostream out(recipe);
  llvm::WriteBitcodeToFile(module, out);
  return KernelCache::KeyOf(recipe);
}

absl::StatusOr<std::string> Emit(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::SmallString<0> object;
  llvm::raw_svector_ostream out(object);
  llvm::legacy::PassManager passes;
  using enum llvm::CodeGenFileType;
  const auto type = machine.getTargetTriple().isNVPTX() ? AssemblyFile : ObjectFile;
  if (machine.addPassesToEmitFile(passes, out, nullptr, type)) {
    return Internal("LLVM cannot write object files for this target");
  }
  passes.run(module);
  return std::string(object);
}

}  // namespace

void SetUpLlvm() {
  static std::once_flag done;
  std::call_once(done, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    llvm::install_bad_alloc_error_handler(OnBadAlloc);
    // Loop strength reduction takes half of the compile time, and the generators have already
    // shaped their address arithmetic.
    if (llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup("disable-lsr")) {
      option->addOccurrence(0, option->ArgStr, "true");
    }
  });
}

struct ObjectGenerator::State {
  Processor processor;
  std::optional<KernelCache> cache;
  std::mutex mutex;
  llvm::SmallVector<Machine> idle_machines;  // Each is slow to set up and serves one thread.

  absl::StatusOr<Machine> TakeMachine() {
    const std::lock_guard lock(mutex);
    return idle_machines.empty() ? NewMachine(processor) : idle_machines.pop_back_val();
  }

  absl::StatusOr<std::string> Generate(const Program& program, llvm::TargetMachine& machine) const {
    llvm::LLVMContext context;
    context.setDiscardValueNames(true);
    llvm::Module module(kKernelSymbol, context);
    module.setDataLayout(machine.createDataLayout());
    module.setTargetTriple(machine.getTargetTriple());
    Translate(program, processor, module);
    if (!cache) return Emit(module, machine);

    const std::string key = CacheKeyOf(module, processor);
    if (std::optional<std::string> object = cache->Find(key)) return *std::move(object);
    ASSIGN_OR_RETURN(std::string object, Emit(module, machine));
    cache->Add(key, object);
    return object;
  }
};

ObjectGenerator::ObjectGenerator(Processor processor, std::string cache_folder)
    : state_(std::make_unique<State>()) {
  state_->processor = std::move(processor);
  if (!cache_folder.empty()) state_->cache.emplace(std::move(cache_folder));
}

ObjectGenerator::~ObjectGenerator() = default;

absl::StatusOr<std::string> ObjectGenerator::Generate(const Program& program) {
  ASSIGN_OR_RETURN(Machine machine, state_->TakeMachine());
  absl::StatusOr<std::string> object = state_->Generate(program, *machine);
  const std::lock_guard lock(state_->mutex);
  state_->idle_machines.push_back(std::move(machine));
  return object;
}

}  // namespace graphwright::jit
