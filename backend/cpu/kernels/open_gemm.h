// A matrix product or a convolution whose sizes are left to the run. It has the microkernel and the
// packed weights of gemm.h, and no padding.
#pragma once

#include "backend/cpu/kernels/gemm.h"

namespace graphwright::jit {

struct OpenGemm {
  // As in Gemm.
  Layout rows;
  Layout taps;
  Extent depth;
  Extent columns;
  Layout product_inputs;
  Layout product_weights;
  bool side_by_side = false;
  // The distance between the rows of weights that are not packed.
  std::optional<Extent> weight_stride;
  int panel_width = 0;

  static OpenGemm Convolution(const ImageWindow& window, int64_t depth, int64_t columns);

  Extent terms() const { return taps.size() * depth; }
};

// The panel width that suits any number of rows.
int PanelWidthForAnyRows(VectorUnit unit);

// Inputs: the input and the weights.
Kernel GenerateOpenGemm(VectorUnit unit, const OpenGemm& gemm, const Output& output);

}  // namespace graphwright::jit
