#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/dtype.h"
#include "ir/shape.h"
#include "ir/tensor.h"

namespace graphwright {

// An attribute value that only its file format understands, such as a reference to a function.
struct OpaqueAttr {
  std::string bytes;

  bool operator==(const OpaqueAttr&) const = default;
};

// The value of an attribute. The constructors are implicit so that attributes read as literals.
class Attr {
 public:
  using List = std::vector<Attr>;
  // In the order of the alternatives of `value_`.
  enum class Kind { kOpaque, kInt, kFloat, kBool, kString, kDType, kShape, kTensor, kList };

  Attr() = default;
  Attr(OpaqueAttr value) : value_(std::move(value)) {}
  template <std::integral T>
  Attr(T value) : value_(static_cast<int64_t>(value)) {}
  Attr(bool value) : value_(value) {}
  Attr(double value) : value_(value) {}
  Attr(std::string value) : value_(std::move(value)) {}
  Attr(std::string_view value) : value_(std::string(value)) {}
  Attr(const char* value) : value_(std::string(value)) {}
  Attr(DType value) : value_(value) {}
  Attr(Shape value) : value_(std::move(value)) {}
  Attr(Tensor value) : value_(std::move(value)) {}
  Attr(List values) : value_(std::move(values)) {}
  Attr(const Ints& values) : value_(List(values.begin(), values.end())) {}
  Attr(const std::vector<std::string>& values) : value_(List(values.begin(), values.end())) {}

  Kind kind() const { return static_cast<Kind>(value_.index()); }

  // Each needs the matching kind. A node's attributes have the kinds that its op declares.
  const OpaqueAttr& AsOpaque() const { return std::get<OpaqueAttr>(value_); }
  int64_t AsInt() const { return std::get<int64_t>(value_); }
  // Held as a double for the rule language's sake; those of a node are exact float32 values.
  double AsFloat() const { return std::get<double>(value_); }
  bool AsBool() const { return std::get<bool>(value_); }
  const std::string& AsString() const { return std::get<std::string>(value_); }
  DType AsDType() const { return std::get<DType>(value_); }
  const Shape& AsShape() const { return std::get<Shape>(value_); }
  const Tensor& AsTensor() const { return std::get<Tensor>(value_); }
  const List& AsList() const { return std::get<List>(value_); }
  Ints AsInts() const;
  std::vector<std::string> AsStrings() const;

  bool operator==(const Attr& other) const;
  size_t Hash() const;
  std::string ToString() const;

 private:
  std::variant<OpaqueAttr, int64_t, double, bool, std::string, DType, Shape, Tensor, List> value_;
};

// A node's attributes, sorted by name.
class AttrMap {
 public:
  struct Entry {
    std::string name;
    Attr value;
    // Filled in from the op's signature. Exports leave these out, since an older reader may not
    // know the attribute.
    bool is_default = false;
  };

  AttrMap() = default;
  AttrMap(std::initializer_list<Entry> entries);

  const Attr* Find(std::string_view name) const;
  // The attribute must exist, as every one that a node's op declares does.
  const Attr& operator[](std::string_view name) const;

  void Set(std::string_view name, Attr value, bool is_default = false);
  void Erase(std::string_view name);

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  bool empty() const { return entries_.empty(); }

  // A default equals the same value written out.
  bool operator==(const AttrMap& other) const;
  size_t Hash() const;

 private:
  std::vector<Entry> entries_;
};

template <typename Sink>
void AbslStringify(Sink& sink, const Attr& attr) {
  sink.Append(attr.ToString());
}

}  // namespace graphwright
