// Sessions on `cuda`. In CI the driver is the stand-in; on a machine with a GPU it is NVIDIA's.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "backend/cuda/tests/stand_in.h"
#include "backend/tests/kernel_test.h"

namespace graphwright {

std::vector<std::string> EnginesUnderTest() { return {"cuda"}; }

namespace {

using testing::ElementsAre;

BackendOptions Cuda() { return {.backend = Backend::kCuda}; }

class DriverTest : public testing::Test, public Model {
 protected:
  // Two kernels, for any number of rows.
  void AddLayers() {
    const Value x = Input(Random({5, 24}), {Dim(), 24});
    Output(Op("Softmax", {Op("MatMul", {x, Weights({24, 40})})}));
  }
};

TEST_F(DriverTest, RunsMayOverlap) {
  AddLayers();
  const std::unique_ptr<Session> session = Open(Cuda());
  std::vector<std::jthread> threads;
  for (int64_t rows : {3, 3, 17, 40, 41, 100}) {
    const Tensors feeds = {Random({rows, 24})};
    const Tensor expected = Open({.backend = Backend::kInterpreter})->Run(feeds)->at(0);
    threads.emplace_back([=, &session] {
      for (int run = 0; run < 4; ++run) ExpectClose(session->Run(feeds).value()[0], expected);
    });
  }
}

TEST_F(DriverTest, TensorsLargerThanThePinnedMemoryArriveWhole) {
  Output(Input(Random({5'000'001})));
  const std::unique_ptr<Session> session = Open(Cuda());
  ASSERT_OK_AND_ASSIGN(const Tensor there, session->Move(feeds()[0], Residence::kDevice));
  ASSERT_OK_AND_ASSIGN(const Tensor back, session->Move(there, Residence::kHost));
  EXPECT_TRUE(back == feeds()[0]);
}

TEST_F(DriverTest, FeedsAndResultsMayStayOnTheDevice) {
  const Value x = Input({6, 7});
  Output(Op("Relu", {x}));
  Output(Op("Sin", {x}));
  Output(x);
  Output(Weights({3}));
  Output(Op("Where", {Op("Less", {x, Scalar(0, x)})}));
  Output(Op("Neg", {Input(Random({0, 2}))}));
  std::unique_ptr<Session> session = Open(Cuda());
  Tensors on_device;
  for (const Tensor& feed : feeds())
    on_device.push_back(session->Move(feed, Residence::kDevice).value());
  ASSERT_OK_AND_ASSIGN(const Tensors results,
                       session->Run(on_device, nullptr, 0, Residence::kDevice));
  ASSERT_OK_AND_ASSIGN(const Tensors expected,
                       Open({.backend = Backend::kInterpreter})->Run(feeds()));
  session = Open(Cuda());  // Results outlive their session.
  for (size_t i = 0; i < expected.size(); ++i) {
    ASSERT_TRUE(results[i].is_on_device());
    ExpectClose(session->Move(results[i], Residence::kHost).value(), expected[i]);
  }
  EXPECT_ERROR(Open({})->Run(on_device), "input 'input1': an array on a GPU needs");
}

TEST_F(DriverTest, TheProfileShowsTransfers) {
  Output(Op("Neg", {Op("Sin", {Op("Relu", {Input({9})})})}));
  Profile profile;
  ASSERT_OK(Open(Cuda())->Run(feeds(), &profile));
  std::vector<std::string> steps;
  for (const KernelProfile& step : profile) steps.push_back(step.ops[0]);
  EXPECT_THAT(steps, ElementsAre("ToDevice", "Relu", "ToHost", "Sin", "ToDevice", "Neg", "ToHost"));
}

TEST_F(DriverTest, AForkedChildGetsAnError) {
  AddLayers();
  std::unique_ptr<Session> session = Open(Cuda());
  Compare(*session, feeds());
  const pid_t child = fork();
  if (child == 0) {
    const auto names_fork = [](const absl::Status& status) {
      return status.message().find("after a fork") != std::string_view::npos;
    };
    const bool is_refused = names_fork(session->Run(feeds()).status()) &&
                            names_fork(Session::Create(graph().Clone(), Cuda()).status());
    session.reset();
    _exit(is_refused ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  Compare(*session, feeds());
}

// These need a driver that fails on request and counts its calls.
class StandInTest : public DriverTest {
 protected:
  void SetUp() override {
    void* library = dlopen("libcuda.so.1", RTLD_NOW);
    driver_ = library ? static_cast<StandIn*>(dlsym(library, kStandInSymbol)) : nullptr;
    if (driver_ == nullptr) GTEST_SKIP() << "The driver is NVIDIA's.";
    before_ = *driver_;
    AddLayers();
  }

  void TearDown() override {
    if (driver_ == nullptr) return;
    EXPECT_EQ(driver_->live_objects, before_.live_objects)
        << "The sessions have left objects behind.";
    *driver_ = before_;
  }

  StandIn& driver() { return *driver_; }

 private:
  StandIn* driver_ = nullptr;
  StandIn before_;
};

TEST_F(StandInTest, ARepeatedCallIsOneGraphAndMovesOnlyItsData) {
  const std::unique_ptr<Session> session = Open(Cuda());
  ASSERT_OK_AND_ASSIGN(const Tensors first, session->Run(feeds()));
  const StandIn before = driver();
  EXPECT_EQ(session->Run(feeds()).value(), first);
  EXPECT_EQ(driver().graph_launches - before.graph_launches, 1);
  EXPECT_EQ(driver().kernel_launches, before.kernel_launches);
  EXPECT_EQ(driver().downloaded_bytes - before.downloaded_bytes, 5 * 40 * 4);
  // One row has a plan of its own, which finds the weights there.
  Compare(*session, {Random({1, 24})});
  EXPECT_EQ(driver().uploaded_bytes - before.uploaded_bytes, (5 + 1) * 24 * 4);
}

TEST_F(StandInTest, TheCardIsChosenAndChecked) {
  const auto open = [&](int device) {
    return Session::Create(graph().Clone(), {.backend = Backend::kCuda, .device = device});
  };
  ASSERT_OK_AND_ASSIGN(const std::unique_ptr<Session> second, open(1));
  EXPECT_EQ(driver().last_device, 1);
  ASSERT_OK_AND_ASSIGN(const Tensor feed, second->Move(feeds()[0], Residence::kDevice));
  EXPECT_ERROR(Open(Cuda())->Run({{feed}}), "is on GPU 1, but the session runs on GPU 0");
  EXPECT_ERROR(open(2), "the driver finds 2 GPUs");
  driver().capability = 7;
  EXPECT_ERROR(open(0), "needs compute capability 8.0 or later, but GPU 0 (Stand-in) has 7.5");
}

TEST_F(StandInTest, ASessionOutlivesRunningOutOfMemory) {
  const std::unique_ptr<Session> session = Open(Cuda());
  for (int64_t free_bytes : {100, 8'000}) {  // Too few for the weights, and for the arena.
    driver().free_bytes = free_bytes;
    const absl::Status status = session->Run({{Random({50, 24})}}).status();
    EXPECT_EQ(status.code(), absl::StatusCode::kResourceExhausted);
    EXPECT_ERROR(status, "the GPU ran out of memory while allocating");
  }
  driver().free_bytes = 1 << 20;
  Compare(*session, {Random({50, 24})});
}

TEST_F(StandInTest, AnErrorOfTheDriverIsNamed) {
  const std::unique_ptr<Session> session = Open(Cuda());
  Compare(*session, feeds());
  constexpr int kUncorrectableMemory = 214;
  driver().error_of_next_wait = kUncorrectableMemory;
  EXPECT_ERROR(session->Run(feeds()), "a memory cell has failed (CUDA_ERROR_ECC_UNCORRECTABLE)");
  Compare(*session, feeds());
}

}  // namespace
}  // namespace graphwright
