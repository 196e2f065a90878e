#include "graphwright/runner.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"
#include "python/native/bindings.h"
#include "python/native/call.h"
#include "support/deadline.h"
#include "support/printable.h"
#include "support/status.h"

namespace graphwright::python {
namespace {

namespace nb = nanobind;

// Runs on arrays that Python may change afterwards, and gives arrays that it may change too.
class ArrayRunner {
 public:
  explicit ArrayRunner(Runner runner) : runner_(std::move(runner)) {}

  absl::StatusOr<std::vector<Tensor>> Run(const std::string& signature, NamedTensors feeds,
                                          Residence residence) const {
    for (auto& [name, tensor] : feeds) {
      if (tensor.is_on_device()) continue;
      // A variable would keep the feed, and kernels read narrow elements a whole word at a time.
      if (!runner_.has_state() && ByteWidth(tensor.dtype()) >= ByteWidth(DType::kF32)) continue;
      ASSIGN_OR_RETURN(tensor, tensor.Copy());
    }
    ASSIGN_OR_RETURN(NamedTensors outputs,
                     runner_.RunSignature(signature, feeds, nullptr, residence));
    std::vector<Tensor> results;
    for (auto& [name, tensor] : outputs) {
      // It may be a feed, a weight, a variable or another output.
      if (!tensor.is_on_device() && (!tensor.is_sole_owner() || IsHandle(tensor.dtype()))) {
        ASSIGN_OR_RETURN(tensor, InContext(tensor.Copy(), "output '", name, "'"));
      }
      results.push_back(std::move(tensor));
    }
    return results;
  }

  const Runner& runner() const { return runner_; }

 private:
  Runner runner_;
};

template <typename Enum>
Enum Chosen(std::string_view keyword, std::span<const std::string_view> names,
            const std::string& word) {
  const auto found = std::ranges::find(names, word);
  if (found == names.end()) {
    Check(Invalid(keyword, " is one of '", absl::StrJoin(names, "', '"), "', not '", word, "'"));
  }
  return static_cast<Enum>(found - names.begin());
}

// Leaves `model` empty.
ArrayRunner Create(Model& model, const std::string& backend, int threads, const std::string& cpu,
                   bool exact, int device, const std::string& precision) {
  const BackendOptions options = {
      .backend = Chosen<Backend>("backend", kBackendNames, backend),
      .threads = threads,
      .cpu = cpu,
      .exact = exact,
      .kernel_cache = DefaultKernelCache(),
      .device = device,
      .precision = Chosen<Precision>("precision", kPrecisionNames, precision)};
  return ArrayRunner(Call([&] { return Runner::Create(std::move(model), options); }));
}

Residence ResidenceOf(bool on_device) { return on_device ? Residence::kDevice : Residence::kHost; }

std::vector<Tensor> Run(const ArrayRunner& runner, const nb::str& signature,
                        const std::vector<std::pair<nb::str, Tensor>>& feeds, double timeout,
                        bool on_device) {
  NamedTensors named;
  for (const auto& [name, tensor] : feeds) named.push_back({FromText(name), tensor});
  const Deadline deadline(timeout);
  return Call([&, key = FromText(signature)] {
    return runner.Run(key, std::move(named), ResidenceOf(on_device));
  });
}

Tensor Move(const ArrayRunner& runner, const Tensor& tensor, bool to_device) {
  return Call([&] { return runner.runner().Move(tensor, ResidenceOf(to_device)); });
}

}  // namespace

void BindRunner(nb::module_& module) {
  nb::class_<ArrayRunner>(module, "Runner")
      .def_static("create", Create, nb::arg("model"), nb::arg("backend"), nb::arg("threads"),
                  nb::arg("cpu"), nb::arg("exact"), nb::arg("device"), nb::arg("precision"))
      .def_prop_ro(
          "notice",
          [](const ArrayRunner& self) { return ToText(Printable(self.runner().notice())); })
      .def("move", Move)
      .def("run", Run);
}

}  // namespace graphwright::python
