#include "formats/graph_def.h"

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"
#include "support/status.h"

namespace graphwright {
namespace {

using google::protobuf::TextFormat;

constexpr size_t kMaxBytes = std::numeric_limits<int32_t>::max();
constexpr int kMaxNesting = 100;  // As in the binary parser.

absl::Status CheckSize(size_t bytes) {
  if (bytes <= kMaxBytes) return absl::OkStatus();
  return absl::OutOfRangeError(
      absl::StrCat("a GraphDef is limited to 2 GiB, and this one takes ", bytes, " bytes"));
}

class FirstError : public google::protobuf::io::ErrorCollector {
 public:
  void RecordError(int line, int column, std::string_view message) override {
    status.Update(Invalid("line ", line + 1, ", column ", column + 1, ": ", message));
  }

  absl::Status status;
};

}  // namespace

absl::Status ParseBinary(const absl::Cord& bytes, wire::GraphDef& graph_def) {
  RETURN_IF_ERROR(CheckSize(bytes.size()));
  if (graph_def.ParseFromString(bytes)) return absl::OkStatus();
  return Invalid("the file is truncated, damaged or not a GraphDef");
}

absl::Status ParseText(std::string_view text, wire::GraphDef& graph_def) {
  RETURN_IF_ERROR(CheckSize(text.size()));
  FirstError error;
  TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kMaxNesting);
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (parser.ParseFromString(absl::StripPrefix(text, kByteOrderMark), &graph_def)) {
    return absl::OkStatus();
  }
  error.status.Update(Invalid("the syntax is wrong"));
  return InContext(error.status, "not a valid text GraphDef");
}

absl::StatusOr<absl::Cord> SerializeBinary(const wire::GraphDef& graph_def) {
  RETURN_IF_ERROR(CheckSize(graph_def.ByteSizeLong()));
  absl::Cord bytes;
  if (!graph_def.SerializeToString(&bytes)) return Internal("cannot serialize the GraphDef");
  return bytes;
}

absl::StatusOr<absl::Cord> SerializeText(const wire::GraphDef& graph_def) {
  RETURN_IF_ERROR(CheckSize(graph_def.ByteSizeLong()));
  google::protobuf::io::CordOutputStream stream;
  if (!TextFormat::Print(graph_def, &stream)) return Internal("cannot print the GraphDef");
  absl::Cord text = stream.Consume();
  RETURN_IF_ERROR(CheckSize(text.size()));
  return text;
}

TensorName TensorName::Parse(std::string_view text) {
  if (text.starts_with('^')) return {text.substr(1), kControlPort};
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return {text};
  const std::string_view digits = text.substr(colon + 1);
  int port = 0;
  if (!std::ranges::all_of(digits, absl::ascii_isdigit) || !absl::SimpleAtoi(digits, &port)) {
    return {text};
  }
  return {text.substr(0, colon), port};
}

std::string TensorName::ToString() const {
  if (port == kControlPort) return absl::StrCat("^", node);
  return port == 0 ? std::string(node) : absl::StrCat(node, ":", port);
}

}  // namespace graphwright
