#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "backend/session.h"
#include "formats/npz.h"
#include "graphwright/model.h"

namespace graphwright {

// Runs a model's signatures, with inputs and outputs by name, over one copy of its weights and its
// state. It may be called from several threads.
class Runner {
 public:
  // Fails, naming them all, if the default signature has ops that cannot run. Another such
  // signature fails when it is called.
  static absl::StatusOr<Runner> Create(Model model, const BackendOptions& options = {});

  const Graph& graph() const { return session_->graph(); }
  // Whether a run may keep a feed, as in a variable.
  bool has_state() const { return session_->has_state(); }
  // See Session for these two, and for `outputs` below.
  const std::string& notice() const { return session_->notice(); }
  absl::StatusOr<Tensor> Move(const Tensor& tensor, Residence to) const {
    return session_->Move(tensor, to);
  }

  // Calls the default signature.
  absl::StatusOr<NamedTensors> Run(const NamedTensors& feeds, Profile* profile = nullptr) const {
    return RunSignature("", feeds, profile);
  }
  absl::StatusOr<NamedTensors> RunSignature(std::string_view key, const NamedTensors& feeds,
                                            Profile* profile = nullptr,
                                            Residence outputs = Residence::kHost) const;
  // Gives the default signature's outputs their keys, where those are not their names.
  NamedTensors WithKeys(const NamedTensors& outputs) const;

 private:
  Runner(Module entries, std::unique_ptr<Session> session)
      : entries_(std::move(entries)), session_(std::move(session)) {}

  Module entries_;  // The session has taken its graphs.
  std::unique_ptr<Session> session_;
};

}  // namespace graphwright
