// Builds a graph with seeded data, and compares the JIT with the interpreter on it.
#pragma once

#include <random>
#include <string>
#include <vector>

#include "backend/session.h"
#include "ir/builder.h"
#include "support/testing.h"

namespace graphwright {

class Model : private Graph, public Builder {
 public:
  Model();

  // Uniform in [low, high).
  Tensor Random(const Ints& sizes, double low = -1, double high = 1);
  Value Weights(const Ints& sizes) { return Constant(Random(sizes)); }
  Value Input(const Ints& sizes) { return Input(Random(sizes)); }
  Value Input(const Tensor& feed) { return Input(feed, feed.shape()); }
  Value Input(const Tensor& feed, const Shape& declared);
  Value IntMatrix(const Ints& pairs);
  void Output(Value value);

  Tensors& feeds() { return feeds_; }
  std::unique_ptr<Session> Open(const BackendOptions& options);

  // Runs the JIT session and expects the interpreter's outputs. Leaves a GPU's transfers out of the
  // profile.
  Profile Compare(Session& session, const Tensors& feeds);
  Profile Compare(const BackendOptions& options) { return Compare(*Open(options), feeds_); }

 private:
  std::mt19937 random_;
  Tensors feeds_;
};

// Equal types, the same NaNs and infinities, and an error within 2e-5 of the largest value.
void ExpectClose(const Tensor& actual, const Tensor& expected);

// Each kernel's ops, joined by '+'. A reference kernel's is in parentheses.
std::vector<std::string> KernelsOf(const Profile& profile);

Tensor WithElements(const Tensor& tensor, const std::vector<std::pair<int64_t, double>>& changes);

}  // namespace graphwright
