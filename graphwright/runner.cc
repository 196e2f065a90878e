#include "graphwright/runner.h"

#include "graphwright/feeds.h"
#include "support/status.h"

namespace graphwright {

absl::StatusOr<Runner> Runner::Create(Model model, const BackendOptions& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<Session> session,
                   Session::Create(std::move(model.graph()), options));
  return Runner(std::move(session));
}

absl::StatusOr<NamedTensors> Runner::Run(const NamedTensors& feeds, Profile* profile) const {
  ASSIGN_OR_RETURN(const Tensors arranged, ArrangeFeeds(graph(), feeds));
  ASSIGN_OR_RETURN(Tensors results, session_->Run(arranged, profile));
  NamedTensors outputs;
  for (Graph::Terminal& output : graph().outputs()) {
    outputs.push_back({std::move(output.name), std::move(results[outputs.size()])});
  }
  return outputs;
}

}  // namespace graphwright
