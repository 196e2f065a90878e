#include <algorithm>
#include <string>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "backend/jit/lowering.h"
#include "ir/builder.h"
#include "support/status.h"

namespace graphwright::jit {
namespace {

// An array with a character for each axis.
struct Labeled {
  Value value;
  std::string labels;

  Ints SizesOf(std::string_view some) const {
    Ints sizes;
    for (char label : some) sizes.push_back(value.shape().dim(labels.find(label)).number());
    return sizes;
  }
};

// Names the axes under "..." with control characters, counting from the last as broadcasting does.
Labeled Label(Value value, std::string_view term) {
  std::string hidden;
  for (int axis = value.shape().rank() - (static_cast<int>(term.size()) - 3); axis > 0; --axis) {
    hidden.push_back(static_cast<char>(axis));
  }
  return {value, absl::StrReplaceAll(term, {{"...", hidden}})};
}

std::string Shared(std::string labels, std::string_view others) {
  std::erase_if(labels, [&](char label) { return others.find(label) == std::string_view::npos; });
  return labels;
}

std::string Without(std::string labels, std::string_view others) {
  std::erase_if(labels, [&](char label) { return others.find(label) != std::string_view::npos; });
  return labels;
}

bool NamesEachAxisOnce(const Labeled& array, std::string labels) {
  std::ranges::sort(labels);
  return std::ranges::adjacent_find(labels) == labels.end() &&
         std::ranges::is_permutation(labels, array.labels);
}

Value Arrange(Builder& b, const Labeled& array, std::string_view order) {
  Ints permutation;
  for (char label : order) permutation.push_back(array.labels.find(label));
  return order == array.labels ? array.value
                               : b.Op("Transpose", {array.value, b.IntVector(permutation)});
}

// A needless Reshape would cost a strided view a copy.
Value Resize(Builder& b, Value value, const Ints& sizes) {
  return !value || value.shape().sizes() == sizes ? value
                                                  : b.Op("Reshape", {value, b.IntVector(sizes)});
}

Value AsMatrices(Builder& b, const Labeled& array, const std::string& batch,
                 const std::string& rows, const std::string& columns) {
  Ints sizes = array.SizesOf(batch);
  for (const std::string& merged : {rows, columns}) {
    sizes.push_back(*CountElements(array.SizesOf(merged)));
  }
  return Resize(b, Arrange(b, array, batch + rows + columns), sizes);
}

}  // namespace

absl::StatusOr<Values> LowerEinsum(Builder& b, const Node& node) {
  const std::vector<std::string_view> sides =
      absl::StrSplit(node.attr("equation").AsString(), "->");
  const std::vector<std::string_view> terms = absl::StrSplit(sides[0], ',');
  if (terms.size() != 2) return Unimplemented("not a product");
  const Labeled x = Label(node.input(0), terms[0]);
  const Labeled y = Label(node.input(1), terms[1]);
  const Labeled result = Label(node.output(), sides[1]);

  const std::string batch = Shared(Shared(result.labels, x.labels), y.labels);
  const std::string rows = Without(Shared(x.labels, result.labels), batch);
  const std::string columns = Without(Shared(y.labels, result.labels), batch);
  const std::string summed = Without(Shared(x.labels, y.labels), batch);
  const std::string product_labels = batch + rows + columns;
  if (!NamesEachAxisOnce(x, batch + rows + summed) ||
      !NamesEachAxisOnce(y, batch + summed + columns) ||
      !NamesEachAxisOnce(result, product_labels)) {
    return Unimplemented("takes a diagonal, or sums over an axis of one operand");
  }
  const Value product = b.Op("BatchMatMulV2", {AsMatrices(b, x, batch, rows, summed),
                                               AsMatrices(b, y, batch, summed, columns)});
  return Values{Arrange(b, {Resize(b, product, result.SizesOf(product_labels)), product_labels},
                        result.labels)};
}

}  // namespace graphwright::jit
