#include "ops/ops.h"

#include "support/embedded_file.h"

namespace graphwright {

std::span<const EmbeddedFile> SignatureFiles();

const OpRegistry& BuiltinOps() {
  static const OpRegistry* const registry = [] {
    auto* ops = new OpRegistry(SignatureFiles().front().text);
    return ops;
  }();
  return *registry;
}

}  // namespace graphwright
