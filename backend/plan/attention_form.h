// The composite op Attention as every device's kernel sees it.
#pragma once

#include <functional>
#include <vector>

#include "backend/kernel/problems.h"
#include "backend/plan/schedule_builder.h"

namespace graphwright::jit {

// Any other form of the op is expanded.
bool HasAttentionForm(const Node& node);

struct AttentionForm {
  // Gives a term in the layout that a kernel reads best. `attention` lacks its steps as yet.
  using Arrange = std::function<BufferView(const Attention& attention, const BufferView& term)>;

  AttentionForm(const Node& node, ScheduleBuilder& builder, const Layout& result,
                const Arrange& arrange = nullptr);

  Attention attention;
  std::vector<Address> inputs;  // The queries, the keys, the values, and then the terms.
  Extent flops;
};

}  // namespace graphwright::jit
