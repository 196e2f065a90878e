#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "backend/session.h"
#include "formats/npz.h"
#include "graphwright/model.h"

namespace graphwright {

// Runs a model, with inputs and outputs by name. Run may be called from several threads.
class Runner {
 public:
  // Fails, naming them all, if the model has ops that cannot run.
  static absl::StatusOr<Runner> Create(Model model, const BackendOptions& options = {});

  const Graph& graph() const { return session_->graph(); }

  absl::StatusOr<NamedTensors> Run(const NamedTensors& feeds, Profile* profile = nullptr) const;

 private:
  explicit Runner(std::unique_ptr<Session> session) : session_(std::move(session)) {}

  std::unique_ptr<Session> session_;
};

}  // namespace graphwright
