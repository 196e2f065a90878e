// The simulator catches faults that are planted in the GPU's real kernels.
#include <algorithm>

#include "backend/cuda/cuda_device.h"
#include "backend/cuda/simulator/simulated_gpu.h"
#include "backend/plan/jit_engine.h"
#include "backend/tests/model.h"
#include "ops/evaluate.h"

namespace graphwright::jit::cuda {
namespace {

using Fault = std::function<void(Program&)>;
using enum Opcode;

class FaultyGpu : public Gpu {
 public:
  explicit FaultyGpu(Fault fault) : fault_(std::move(fault)) {}

  absl::StatusOr<std::shared_ptr<const LoadedKernel>> Load(const Program& program) override {
    Program changed = program;
    fault_(changed);
    return gpu_->Load(changed);
  }

  int ordinal() const override { return 0; }
  int multiprocessors() const override { return gpu_->multiprocessors(); }
  absl::StatusOr<std::shared_ptr<const DeviceBytes>> Allocate(int64_t bytes) override {
    return gpu_->Allocate(bytes);
  }
  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override { return gpu_->NewStream(); }
  absl::StatusOr<std::unique_ptr<KernelGraph>> NewGraph(
      std::span<const KernelCall> calls) override {
    return gpu_->NewGraph(calls);
  }
  absl::Status AwaitDefaultStream() override { return absl::OkStatus(); }

 private:
  const Fault fault_;
  const std::unique_ptr<Gpu> gpu_ = NewSimulatedGpu(1);
};

class SimulatorTest : public testing::Test, public Model {
 protected:
  // Without the fault, the model must run.
  absl::Status RunWith(const Fault& fault) {
    Compare({.backend = Backend::kCudaSimulator});
    GraphState state;
    return NewJitEngine(NewCudaDevice(std::make_unique<FaultyGpu>(fault), Precision::kF32, 1))
        ->Run(graph(), feeds(), state, nullptr, Residence::kHost)
        .status();
  }

  // Its last tile has 5 of 16 rows, and the warps of a block split its terms.
  Value Product() { return Op("MatMul", {Input({37, 128}), Weights({128, 32})}); }
};

// Replaces an index's constant bound.
Fault MoveBorder(int from, int to) {
  return [=](Program& program) {
    for (Instruction& instruction : program) {
      if (instruction.opcode == kSplat && instruction.i == from) instruction.i = to;
    }
  };
}

// Leaves out one barrier, counted from the first.
Fault DropBarrier(int number) {
  return [=](Program& program) mutable {
    for (Instruction& instruction : program) {
      if (instruction.opcode == kBarrier && number-- == 0) instruction = {kInteger};
    }
  };
}

TEST_F(SimulatorTest, ARowTooManyInATilesBorder) {
  Output(Product());
  EXPECT_ERROR(RunWith(MoveBorder(37, 38)), "node 'MatMul' on the simulated GPU");
  EXPECT_ERROR(RunWith(MoveBorder(37, 38)), "a load is out of bounds");
}

// The arena's memory there has been written, but for a value that is dead by now.
TEST_F(SimulatorTest, ARowTooFewInATilesBorder) {
  const Value x = Op("Softmax", {Op("Softmax", {Input({37, 128})})});
  Output(Op("Softmax", {Op("MatMul", {x, Weights({128, 32})})}));
  const auto in_product = [](Program& program) {
    if (std::ranges::count(program, kMatrixProduct, &Instruction::opcode))
      MoveBorder(37, 36)(program);
  };
  EXPECT_ERROR(RunWith(in_product), "a load is of unwritten memory");
}

TEST_F(SimulatorTest, AResultThatIsLeftUnwritten) {
  Output(Product());
  EXPECT_ERROR(RunWith(MoveBorder(37, 36)), "a copy from the simulated GPU is of unwritten memory");
}

TEST_F(SimulatorTest, AMissingBarrierBeforeLoads) {
  Output(Product());
  EXPECT_THAT(std::string(RunWith(DropBarrier(0)).message()),
              testing::ContainsRegex("(in a race|of unwritten memory).* in shared memory"));
}

// All that is loaded has been written, only perhaps by the next round already.
TEST_F(SimulatorTest, AMissingBarrierBeforeStores) {
  Output(Op("Transpose", {Input(Random({70, 40}), {Dim(), 40}), IntVector({1, 0})}));
  EXPECT_ERROR(RunWith(DropBarrier(1)), "a store is in a race");
}

TEST_F(SimulatorTest, AWideLoadAtAnOddPlace) {
  Output(Op("Neg", {Op("Slice", {Input({64}), IntVector({2}), IntVector({32})})}));
  const auto widen = [](Program& program) {
    std::ranges::find(program, kLoadEach, &Instruction::opcode)->i = 4;
  };
  EXPECT_ERROR(RunWith(widen), "a load is misaligned");
}

}  // namespace
}  // namespace graphwright::jit::cuda
