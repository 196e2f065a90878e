#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/attr.h"
#include "ir/op_def.h"
#include "ir/type.h"

namespace graphwright {

class Node;

// One result of a node.
struct Value {
  Node* node = nullptr;
  int port = 0;

  explicit operator bool() const { return node != nullptr; }
  bool operator==(const Value&) const = default;

  const Type& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  // The tensor, if this is the result of a Const.
  const Tensor* constant() const;
  bool is_read() const;
  // "node", or "node:1".
  std::string name() const;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, Value value) {
    return Hash::combine(std::move(hash), value.node, value.port);
  }
};

using Values = std::vector<Value>;

// Input `index` of `user`.
struct Use {
  Node* user;
  int index;

  Value value() const;
};

// A body of nodes: the graph's own, or a branch or loop that a node owns. Its nodes may read
// values of the regions around it.
struct Region {
  Node* owner = nullptr;
  std::vector<Node*> arguments;
  // Reads the region's results, and has the effects that must happen as its control inputs.
  Node* yield = nullptr;
};

// An application of an op. The graph owns it and makes every change to it.
class Node {
 public:
  // Dense, in order of creation, and never reused: fit to index a vector.
  int id() const { return id_; }
  // For messages and exports only. Not unique, and without meaning to any rewrite.
  const std::string& name() const { return name_; }
  const OpDef& op() const { return *op_; }
  bool Is(std::string_view op_name) const { return op_->name == op_name; }
  bool IsOneOf(std::initializer_list<std::string_view> op_names) const;
  const std::string& device() const { return device_; }

  const AttrMap& attrs() const { return attrs_; }
  const Attr& attr(std::string_view attr_name) const { return attrs_[attr_name]; }

  const Values& inputs() const { return inputs_; }
  Value input(int index) const { return inputs_[index]; }
  int num_inputs() const { return static_cast<int>(inputs_.size()); }

  int num_outputs() const { return static_cast<int>(types_.size()); }
  Value output(int port = 0) const { return {const_cast<Node*>(this), port}; }
  const Type& type(int port = 0) const { return types_[port]; }
  // The readers of all results, in no particular order.
  std::span<const Use> uses() const { return uses_; }

  // Control edges only order effects: each leaves a node that has_effects.
  std::span<Node* const> control_inputs() const { return control_inputs_; }
  std::span<Node* const> control_users() const { return control_users_; }

  Region* region() const { return region_; }
  std::span<Region* const> regions() const { return regions_; }

  // Stateful or unknown, or reads a mutable variable.
  bool has_effects() const { return has_effects_; }
  // Inference knows the op and this form of it.
  bool is_understood() const { return understood_; }
  // Its results depend on its inputs alone, and nothing orders it: free to fold, merge or move.
  bool is_pure() const {
    return !has_effects_ && !op_->Has(kFeedable) && control_inputs_.empty() && regions_.empty();
  }
  // An erased node keeps its address, id, name and op, so a worklist may hold on to it.
  bool erased() const { return erased_; }

  // "node 'NAME' (OP)", to begin an error message.
  std::string Label() const;

 private:
  friend class Graph;

  int id_ = 0;
  bool has_effects_ = false;
  bool understood_ = false;
  bool is_graph_input_ = false;
  bool erased_ = false;
  const OpDef* op_ = nullptr;
  std::string name_;
  std::string device_;
  AttrMap attrs_;
  Values inputs_;
  std::vector<int> use_positions_;  // Where each input's producer lists it, for O(1) removal.
  std::vector<Type> types_;
  std::vector<Use> uses_;
  std::vector<Node*> control_inputs_;
  std::vector<Node*> control_users_;
  Region* region_ = nullptr;
  std::vector<Region*> regions_;
};

inline const Type& Value::type() const { return node->type(port); }
inline Value Use::value() const { return user->input(index); }

}  // namespace graphwright
