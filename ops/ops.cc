#include "ops/ops.h"

#include "ops/families.h"
#include "support/embedded_file.h"

namespace graphwright {

std::span<const EmbeddedFile> SignatureFiles();

const OpRegistry& BuiltinOps() {
  static const OpRegistry* const registry = [] {
    auto* ops = new OpRegistry(SignatureFiles().front().text);
    for (auto define :
         {DefineUnaryOps, DefineArithmeticOps, DefineLogicOps, DefineReductionOps, DefineMatMulOps,
          DefineIdentityOps, DefineShapeOps, DefineSliceOps, DefineConcatOps, DefinePermuteOps,
          DefinePadOps, DefineGatherOps, DefineConvolutionOps, DefinePoolingOps,
          DefineNormalizationOps, DefineCompositeOps, DefineFusedOps}) {
      define(*ops);
    }
    return ops;
  }();
  return *registry;
}

}  // namespace graphwright
