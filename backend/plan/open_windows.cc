#include "backend/plan/open_windows.h"

#include <algorithm>

#include "ir/copier.h"
#include "ops/views/window.h"
#include "support/status.h"

namespace graphwright::jit {
namespace {

bool IsOpen(const WindowAxis& axis) { return !axis.input.is_number(); }
bool HasKnownPadding(const WindowAxis& axis) { return axis.pad_before.is_number(); }

absl::StatusOr<const Node*> WithPadding(Graph& graph, const Node& node, const Window& window) {
  Ints paddings(8);
  for (int i : {0, 1}) {
    paddings[2 * i + 2] = window.axes[i].pad_before.number();
    paddings[2 * i + 3] = window.axes[i].pad_after.number();
  }
  NodeSpec spec = SpecLike(node, node.inputs());
  if (std::ranges::max(paddings) == 0) {
    spec.attrs.Set("padding", "VALID");
  } else if (node.Is("AvgPool")) {  // It takes no explicit padding.
    return &node;
  } else {
    spec.attrs.Set("padding", "EXPLICIT");
    spec.attrs.Set("explicit_paddings", paddings);
  }
  return graph.AddNode(std::move(spec));
}

}  // namespace

bool SlidesAlongSequence(const Node& node) {
  if (!node.IsOneOf({"Conv2D", "DepthwiseConv2dNative", "MaxPool", "AvgPool"}) ||
      !node.is_understood() || !IsFloat(node.type().dtype) ||
      !node.input(0).shape().dim(-1).is_number() ||
      (node.num_inputs() > 1 && !node.input(1).shape().is_static())) {
    return false;
  }
  const Window window = *WindowOf(node);
  return !window.channels_first && std::ranges::count_if(window.axes, IsOpen) == 1;
}

bool HasOpenWindow(const Node& node) {
  return SlidesAlongSequence(node) && std::ranges::all_of(WindowOf(node)->axes, HasKnownPadding);
}

absl::StatusOr<const Node*> WithDerivedLength(Graph& graph, const Node& node, SizeClass& size_class,
                                              const std::set<int64_t>& fixed) {
  Window window = *WindowOf(node);
  const int spatial = IsOpen(window.axes[0]) ? 0 : 1;
  WindowAxis& axis = window.axes[spatial];
  const Extent length(axis.input);
  const int64_t stride = axis.stride, reach = (axis.kernel.number() - 1) * axis.dilation + 1;
  const Node* restated = &node;
  if (!HasKnownPadding(axis)) {
    const int64_t total = size_class.Pin([=](SymbolSizes sizes) {
      return std::max<int64_t>(reach - 1 - (length.At(sizes) - 1) % stride, 0);
    });
    axis.pad_before = total / 2;
    axis.pad_after = total - total / 2;
    ASSIGN_OR_RETURN(restated, WithPadding(graph, node, window));
  }
  if (FollowsFromInputs(restated->type().shape)) return restated;
  const int64_t added = axis.pad_before.number() + axis.pad_after.number() - reach + stride;
  const auto results = [=](SymbolSizes sizes) { return (length.At(sizes) + added) / stride; };
  if (results(size_class.sample()) <= 0) return restated;  // Its reference kernel judges that.
  Dims dims = restated->type().shape.dims();
  dims[1 + spatial] = size_class.Derive(results, fixed);
  RETURN_IF_ERROR(graph.RefineType(restated->output(), {.shape = Shape(std::move(dims))}));
  return restated;
}

}  // namespace graphwright::jit
