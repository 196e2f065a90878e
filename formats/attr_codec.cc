#include "formats/attr_codec.h"

#include "formats/tensor_codec.h"
#include "support/status.h"

namespace graphwright {
namespace {

using Kind = Attr::Kind;

absl::StatusOr<Attr> DecodeList(const wire::AttrList& list) {
  if (list.func_size() > 0) return Unimplemented("a list of functions");
  Attr::List items;
  for (const std::string& text : list.s()) items.emplace_back(text);
  for (int64_t number : list.i()) items.emplace_back(number);
  for (float number : list.f()) items.emplace_back(number);
  for (bool flag : list.b()) items.emplace_back(flag);
  for (int dtype : list.type()) items.emplace_back(static_cast<DType>(dtype));
  for (const wire::Shape& shape : list.shape()) items.emplace_back(DecodeShape(shape));
  for (const wire::Tensor& tensor : list.tensor()) {
    ASSIGN_OR_RETURN(items.emplace_back(), DecodeTensor(tensor));
  }
  return items;
}

absl::StatusOr<Attr> DecodeExpressible(const wire::Attr& attr) {
  switch (attr.value_case()) {
    case wire::Attr::kS:
      return attr.s();
    case wire::Attr::kI:
      return attr.i();
    case wire::Attr::kF:
      return attr.f();
    case wire::Attr::kB:
      return attr.b();
    case wire::Attr::kType:
      return static_cast<DType>(attr.type());
    case wire::Attr::kShape:
      return DecodeShape(attr.shape());
    case wire::Attr::kTensor:
      return DecodeTensor(attr.tensor());
    case wire::Attr::kList:
    case wire::Attr::VALUE_NOT_SET:  // How the oldest writers spell an empty list.
      return DecodeList(attr.list());
    default:
      return Unimplemented("a function or its parameter");
  }
}

absl::Status EncodeItem(const Attr& item, wire::AttrList& out) {
  switch (item.kind()) {
    case Kind::kString:
      out.add_s(item.AsString());
      break;
    case Kind::kInt:
      out.add_i(item.AsInt());
      break;
    case Kind::kFloat:
      out.add_f(static_cast<float>(item.AsFloat()));
      break;
    case Kind::kBool:
      out.add_b(item.AsBool());
      break;
    case Kind::kDType:
      out.add_type(static_cast<wire::DType>(item.AsDType()));
      break;
    case Kind::kShape:
      EncodeShape(item.AsShape(), *out.add_shape());
      break;
    case Kind::kTensor:
      return EncodeTensor(item.AsTensor(), *out.add_tensor());
    case Kind::kOpaque:
    case Kind::kList:
      return Internal("a GraphDef's list cannot hold ", item);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Attr> DecodeAttr(const wire::Attr& attr) {
  absl::StatusOr<Attr> decoded = DecodeExpressible(attr);
  if (absl::IsUnimplemented(decoded.status())) return OpaqueAttr{attr.SerializeAsString()};
  return decoded;
}

absl::Status EncodeAttr(const Attr& attr, wire::Attr& out) {
  switch (attr.kind()) {
    case Kind::kString:
      out.set_s(attr.AsString());
      break;
    case Kind::kInt:
      out.set_i(attr.AsInt());
      break;
    case Kind::kFloat:
      out.set_f(static_cast<float>(attr.AsFloat()));
      break;
    case Kind::kBool:
      out.set_b(attr.AsBool());
      break;
    case Kind::kDType:
      out.set_type(static_cast<wire::DType>(attr.AsDType()));
      break;
    case Kind::kShape:
      EncodeShape(attr.AsShape(), *out.mutable_shape());
      break;
    case Kind::kTensor:
      return EncodeTensor(attr.AsTensor(), *out.mutable_tensor());
    case Kind::kOpaque:
      if (!out.ParseFromString(attr.AsOpaque().bytes)) return Internal("not a GraphDef attribute");
      break;
    case Kind::kList: {
      wire::AttrList& list = *out.mutable_list();
      for (const Attr& item : attr.AsList()) RETURN_IF_ERROR(EncodeItem(item, list));
    }
  }
  return absl::OkStatus();
}

}  // namespace graphwright
