// Our declarations of the driver's functions, beside those of cuda.h.
#include "backend/cuda/driver/api.h"

#include <array>
#include <cstddef>
#include <type_traits>

#include "cuda.h"
#include "support/testing.h"

namespace graphwright::jit::cuda {
namespace {

// How a parameter is passed: its size, and for a pointer to a number that number's.
template <typename T>
constexpr std::array<size_t, 2> PassingOf() {
  using Pointee = std::remove_cv_t<std::remove_pointer_t<T>>;
  if constexpr (std::is_pointer_v<T> &&
                (std::is_arithmetic_v<Pointee> || std::is_pointer_v<Pointee>)) {
    return {0, sizeof(Pointee)};  // NOLINT(bugprone-sizeof-expression)
  } else {
    return {std::is_pointer_v<T> ? 0 : sizeof(T), 0};  // NOLINT(bugprone-sizeof-expression)
  }
}

template <typename Returned, typename... Parameters>
std::vector<std::array<size_t, 2>> SignatureOf(std::type_identity<Returned (*)(Parameters...)>) {
  return {PassingOf<Returned>(), PassingOf<Parameters>()...};
}

#define GW_TEXT(symbol) #symbol

// The header maps a name to its newest version, so a name that it changes is an outdated one.
TEST(ApiTest, FunctionsHaveTheHeadersVersionsAndSignatures) {
#define GW_COMPARE(name, symbol, ...)                               \
  EXPECT_STREQ(#symbol, GW_TEXT(symbol));                           \
  EXPECT_EQ(SignatureOf(std::type_identity<decltype(Api::name)>()), \
            SignatureOf(std::type_identity<decltype(&::symbol)>())) \
      << #symbol;
  GW_DRIVER_FUNCTIONS(GW_COMPARE)
}

TEST(ApiTest, ConstantsAndStructuresAreTheHeaders) {
  EXPECT_EQ(kSuccess, CUDA_SUCCESS);
  EXPECT_EQ(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(kNoDevice, CUDA_ERROR_NO_DEVICE);
  EXPECT_EQ(kMultiprocessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT_EQ(kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_EQ(kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  EXPECT_EQ(kNonBlockingStream, CU_STREAM_NON_BLOCKING);
  EXPECT_EQ(sizeof(KernelNode), sizeof(CUDA_KERNEL_NODE_PARAMS));
  EXPECT_EQ(offsetof(KernelNode, block), offsetof(CUDA_KERNEL_NODE_PARAMS, blockDimX));
  EXPECT_EQ(offsetof(KernelNode, parameters), offsetof(CUDA_KERNEL_NODE_PARAMS, kernelParams));
  EXPECT_EQ(offsetof(KernelNode, context), offsetof(CUDA_KERNEL_NODE_PARAMS, ctx));
}

}  // namespace
}  // namespace graphwright::jit::cuda
