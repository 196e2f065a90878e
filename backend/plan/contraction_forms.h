// How every device sees a matrix product or a transposed convolution as GEMMs.
#pragma once

#include <vector>

#include "backend/plan/schedule_builder.h"

namespace graphwright::jit {

// The right operand of a GEMM. The axes of `view` are the batch axes, then terms, then columns.
struct Weights {
  BufferView view;
  Tensor constant;  // If set, the layout refers to this tensor, and the address is unused.

  // A constant gets no buffer here, since only its packed form will be read.
  static Weights Of(Value value, ScheduleBuilder& builder);
};

// The layout of a batch of packed matrices.
Layout PackedBatch(Layout batch, int64_t floats_per_matrix);

// The operands of a matrix product, transposed if the node says so.
BufferView OrientedData(const Node& product, BufferView data);
Weights OrientedWeights(const Node& product, ScheduleBuilder& builder);

// The axes of a product's data but the last: those that count independent products, and the rows of
// each. With one matrix of weights, a batch is only more rows.
struct ProductRows {
  Layout products;
  Layout rows;
};
ProductRows RowsOfProduct(const Layout& data, const Layout& weights, const Layout& result);

// Whether a product with open sizes is valid for all of them.
bool FactorsAgree(const Node& node);

// A transposed convolution splits into one phase per residue of its strides. Along one axis, the
// results `first`, `first + step`, ... are a convolution of stride 1 with every `step`-th tap,
// taken backwards.
struct Phase {
  struct Results {
    int64_t first;
    int64_t step;
  };

  Results y, x;
  ImageWindow window;
  Address images;
  Weights filter;
};

bool HasPhases(const Node& node);
absl::StatusOr<std::vector<Phase>> PhasesOf(const Node& node, const BufferView& images,
                                            const Layout& result);

template <typename Site>
Site SiteOfPhase(const Site& site, const Phase& phase) {
  return site.Slice(1, phase.y.first, phase.window.y.outputs, phase.y.step)
      .Slice(2, phase.x.first, phase.window.x.outputs, phase.x.step);
}

}  // namespace graphwright::jit
