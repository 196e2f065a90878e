#include "support/status.h"
#include "tools/commands.h"
#include "tools/load.h"

namespace graphwright {

absl::Status OptimizeCommand(const OptimizeFlags& flags) {
  ASSIGN_OR_RETURN(const Model model, LoadModel(flags.model));
  return model.Save(flags.output);
}

}  // namespace graphwright
