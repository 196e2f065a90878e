#pragma once

#include <utility>
#include <vector>

#include "backend/plan/schedule_builder.h"

namespace graphwright::jit {

// A node that is becoming a kernel of some device, with its epilogue already in `output`.
template <typename DeviceBuilder>
struct SiteFor {
  const Node& node;
  DeviceBuilder& builder;
  Output output;
  std::vector<Address> output_arguments;

  BufferView Input(int index) const { return builder.ViewOf(node.input(index)); }

  // The site for the results begin, begin + step, ... along one axis.
  SiteFor Slice(int axis, int64_t begin, int64_t size, int64_t step) const {
    SiteFor site = *this;
    for (size_t i = 0; i < output_arguments.size(); ++i) {
      Layout& layout = i == 0 ? site.output.layout : site.output.formula.operands[i - 1];
      const BufferView slice =
          BufferView{output_arguments[i], layout}.Slice(axis, begin, size, step);
      site.output_arguments[i] = slice.address;
      layout = slice.layout;
    }
    return site;
  }

  // Launches the kernel that writes `output`.
  template <typename DeviceKernel>
  void Finish(DeviceKernel kernel, const std::vector<Address>& inputs, Extent flops) const {
    std::vector<Address> arguments = output_arguments;
    arguments.insert(arguments.end(), inputs.begin(), inputs.end());
    builder.AddLaunch(std::move(kernel), std::move(arguments));
    builder.step().flops += flops;
  }
};

}  // namespace graphwright::jit
