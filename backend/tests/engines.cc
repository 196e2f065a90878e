#include "backend/tests/kernel_test.h"

namespace graphwright {

std::vector<std::string> EnginesUnderTest() {
  return {"host", "haswell", "x86-64", "cuda-simulator"};
}

}  // namespace graphwright
