// Attribute values, to and from their wire form.
#pragma once

#include "absl/status/statusor.h"
#include "formats/graph_def.pb.h"
#include "ir/attr.h"

namespace graphwright {

// What an Attr cannot express, such as a function or a variant tensor, becomes an OpaqueAttr that
// holds the serialized wire::Attr.
absl::StatusOr<Attr> DecodeAttr(const wire::Attr& attr);
absl::Status EncodeAttr(const Attr& attr, wire::Attr& out);

}  // namespace graphwright
