// A program with what the simulator needs to know of each instruction before it runs.
#pragma once

#include <memory>
#include <vector>

#include "backend/cuda/gpu.h"

namespace graphwright::jit::cuda {

struct DecodedKernel : LoadedKernel {
  // A number is the same in all lanes: an integer, a condition, or a pointer as an offset in
  // elements.
  enum class Kind : uint8_t { kNumber, kFloats, kIntegers };

  struct Facts {
    Kind kind = Kind::kNumber;
    int slot =
        0;  // The first register of a vector or a bundle. Values with the same bits share one.
    // Of a pointer: an index into the arguments, or the complement of one into `shared_floats`.
    int region = 0;
    Element element = Element::kF32;
    int partner = 0;  // The kEnd of a kFor or a kIf, and the reverse.
    int next = 0;     // The first instruction from here on that does anything.
  };

  // Fails if the program needs what a GPU lacks.
  static absl::StatusOr<std::shared_ptr<const DecodedKernel>> Decode(const Program& program);

  Program program;
  std::vector<Facts> facts;  // By instruction, and one more.
  int num_slots = 0;
  int warps_per_block = 0;
  std::vector<int64_t> shared_floats;
};

}  // namespace graphwright::jit::cuda
