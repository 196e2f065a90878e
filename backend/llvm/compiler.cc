#include "backend/llvm/compiler.h"

#include <atomic>
#include <functional>
#include <utility>

#include "backend/llvm/object_generator.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/ExecutionEngine/Orc/MapperJITLinkMemoryManager.h"
#include "llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h"
#include "llvm/Support/Memory.h"
#include "support/option_names.h"
#include "support/status.h"

namespace graphwright::jit {
namespace {

namespace orc = llvm::orc;

absl::Status ToStatus(llvm::Error error) {
  absl::Status status;
  llvm::handleAllErrors(std::move(error), [&](const llvm::ErrorInfoBase& info) {
    const bool lacks_memory =
        info.isA<llvm::ECError>() && info.convertToErrorCode() == std::errc::not_enough_memory;
    status.Update(lacks_memory ? OutOfMemoryForCompiling() : Internal("LLVM: ", info.message()));
  });
  return status;
}

// A failed ORC lookup does not say why. ORC reports the cause separately, on the same thread.
thread_local absl::Status cause_of_failure;

// SELinux, systemd's MemoryDenyWriteExecute and some sandboxes forbid what any JIT does.
absl::Status CheckMemoryCanBeExecutable() {
  using llvm::sys::Memory;
  std::error_code error;
  const llvm::sys::OwningMemoryBlock page(
      Memory::allocateMappedMemory(1, nullptr, Memory::MF_READ | Memory::MF_WRITE, error));
  if (!error) {
    error = Memory::protectMappedMemory(page.getMemoryBlock(), Memory::MF_READ | Memory::MF_EXEC);
  }
  if (!error) return absl::OkStatus();
  if (error == std::errc::not_enough_memory) return OutOfMemoryForCompiling();
  return absl::FailedPreconditionError(
      absl::StrCat("this system denies the executable memory that the JIT needs (", error.message(),
                   "); use ", Option("backend", "interpreter")));
}

// A process may have only some 65,000 mappings, and pages with other permissions begin a new one.
// So a kernel's constants go on the pages of its code, and kernels lie side by side in slabs.
class OneSegmentPerKernel : public orc::ObjectLinkingLayer::Plugin {
 public:
  void modifyPassConfig(orc::MaterializationResponsibility&, llvm::jitlink::LinkGraph&,
                        llvm::jitlink::PassConfiguration& passes) override {
    passes.PostPrunePasses.emplace_back([](llvm::jitlink::LinkGraph& graph) {
      for (llvm::jitlink::Section& section : graph.sections()) {
        using llvm::operator|;
        section.setMemProt(orc::MemProt::Read | orc::MemProt::Exec);
      }
      return llvm::Error::success();
    });
  }
  llvm::Error notifyFailed(orc::MaterializationResponsibility&) override {
    return llvm::Error::success();
  }
  llvm::Error notifyRemovingResources(orc::JITDylib&, orc::ResourceKey) override {
    return llvm::Error::success();
  }
  void notifyTransferringResources(orc::JITDylib&, orc::ResourceKey, orc::ResourceKey) override {}
};

llvm::Expected<std::unique_ptr<orc::ObjectLayer>> NewLinker(orc::ExecutionSession& session) {
  constexpr size_t kSlabBytes = 4 << 20;
  auto memory =
      orc::MapperJITLinkMemoryManager::CreateWithMapper<orc::InProcessMemoryMapper>(kSlabBytes);
  if (!memory) return memory.takeError();
  auto linker = std::make_unique<orc::ObjectLinkingLayer>(session, std::move(*memory));
  linker->addPlugin(std::make_shared<OneSegmentPerKernel>());
  return linker;
}

template <typename T>
absl::StatusOr<T> ToStatusOr(llvm::Expected<T> result) {
  if (!result) return ToStatus(result.takeError());
  return std::move(*result);
}

}  // namespace

// LLVM's side of the compiler. Thread-safe, and kept alive by the code that it has made.
class Compiler::Engine : public std::enable_shared_from_this<Engine> {
 public:
  Engine(Processor processor, std::string cache_folder, std::unique_ptr<orc::LLJIT> jit)
      : objects_(std::move(processor), std::move(cache_folder)), jit_(std::move(jit)) {
    jit_->getExecutionSession().setErrorReporter(
        [](llvm::Error error) { cause_of_failure.Update(ToStatus(std::move(error))); });
  }

  absl::StatusOr<MachineCode> Compile(const Program& program) {
    cause_of_failure = absl::OkStatus();
    absl::StatusOr<MachineCode> code = GenerateAndLoad(program);
    if (!code.ok()) RETURN_IF_ERROR(cause_of_failure);
    return code;
  }

 private:
  // Each kernel is a library of its own, so that all can have one name and each can be unloaded.
  absl::StatusOr<MachineCode> GenerateAndLoad(const Program& program) {
    ASSIGN_OR_RETURN(const std::string object, objects_.Generate(program));
    const auto loaded = std::make_shared<LoadedKernel>(
        shared_from_this(),
        jit_->getExecutionSession().createBareJITDylib(absl::StrCat(num_kernels_++)));
    // On an older CPU, rounding and conversions call the C library.
    loaded->library.addToLinkOrder(*jit_->getProcessSymbolsJITDylib());
    RETURN_IF_ERROR(ToStatus(
        jit_->addObjectFile(loaded->library, llvm::MemoryBuffer::getMemBufferCopy(object))));
    ASSIGN_OR_RETURN(const orc::ExecutorAddr address,
                     ToStatusOr(jit_->lookup(loaded->library, kKernelSymbol)));
    loaded->function = address.toPtr<KernelFunction>();
    return MachineCode(loaded, &loaded->function);
  }

  struct LoadedKernel {
    std::shared_ptr<Engine> engine;
    orc::JITDylib& library;
    KernelFunction function = nullptr;

    ~LoadedKernel() {
      llvm::consumeError(engine->jit_->getExecutionSession().removeJITDylib(library));
    }
  };

  ObjectGenerator objects_;
  const std::unique_ptr<orc::LLJIT> jit_;
  std::atomic<int64_t> num_kernels_ = 0;
};

absl::StatusOr<Compiler> Compiler::Create(Processor processor, std::string cache_folder) {
  SetUpLlvm();
  RETURN_IF_ERROR(CheckMemoryCanBeExecutable());
  ASSIGN_OR_RETURN(std::unique_ptr<orc::LLJIT> jit,
                   ToStatusOr(orc::LLJITBuilder()
                                  .setPlatformSetUp(orc::setUpInactivePlatform)
                                  .setObjectLinkingLayerCreator(NewLinker)
                                  .create()));
  return Compiler(
      std::make_shared<Engine>(std::move(processor), std::move(cache_folder), std::move(jit)));
}

absl::StatusOr<std::vector<MachineCode>> Compiler::Compile(std::span<const Program> programs,
                                                           ParallelFor parallel_for) {
  return code_.For(programs, parallel_for, std::bind_front(&Engine::Compile, engine_));
}

}  // namespace graphwright::jit
