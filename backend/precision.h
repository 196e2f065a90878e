#pragma once

namespace graphwright {

// How a GPU's tensor cores take the factors of float32 products. Sums are float32 in any case.
enum class Precision {
  kF32,   // In two parts, which together are as accurate as float32.
  kTf32,  // Rounded to 11 bits.
  kF16,   // Rounded to float16, which also has 11 bits, but ends at 65,504.
};

}  // namespace graphwright
