// Turns the elementwise nodes of a group into one formula: an epilogue, or a kernel by itself.
#include <algorithm>

#include "backend/kernel/emitters.h"
#include "backend/plan/fusion.h"

namespace graphwright::jit {
namespace {

bool HasKernel(const Node* node) { return ElementwiseTable().Find(*node) == nullptr; }

class FormulaBuilder {
 public:
  FormulaBuilder(const Group& group, ScheduleBuilder& builder)
      : builder_(builder),
        result_(builder.ViewOf(group.back()->output())),
        is_epilogue_(std::ranges::any_of(group, HasKernel)) {
    for (const Node* node : group) terms_[node->output()] = HasKernel(node) ? 0 : Apply(*node);
  }

  Output output() const { return {result_.layout, formula_}; }

  std::vector<Address> arguments() const {
    std::vector<Address> addresses = {result_.address};
    for (const BufferView& operand : operands_) addresses.push_back(operand.address);
    return addresses;
  }

  // The operands that are laid out exactly like the result, so that it could be written in place.
  std::vector<int> BuffersLikeResult() const {
    std::vector<int> buffers;
    for (const BufferView& operand : operands_) {
      const bool same_size = operand.layout.size() == result_.layout.size();
      const bool same_dtype =
          builder_.DTypeOf(operand.address) == builder_.DTypeOf(result_.address);
      if (same_size && same_dtype && builder_.FillsBuffer(operand) &&
          builder_.FillsBuffer(result_)) {
        buffers.push_back(operand.address.buffer);
      }
    }
    return buffers;
  }

 private:
  int Add(Formula::Term term) {
    formula_.terms.push_back(std::move(term));
    return static_cast<int>(formula_.terms.size()) - 1;
  }

  int Apply(const Node& node) {
    const ElementwiseEmitter& emitter = *ElementwiseTable().Find(node);
    Formula::Application application{
        .function = [&](std::span<const Vec> inputs) { return emitter.function(node, inputs); },
        .instructions = emitter.instructions};
    for (Value input : node.inputs()) {
      if (input.dtype() == DType::kI64 && emitter.narrowing) {  // Each reader has its own way.
        application.arguments.push_back(Read(input, emitter.narrowing(node)));
        continue;
      }
      if (!terms_.contains(input)) terms_[input] = Read(input);
      application.arguments.push_back(terms_[input]);
    }
    return Add(std::move(application));
  }

  int Read(Value value, Narrowing narrowing = Narrowing::kLowWord) {
    const Tensor* constant = value.constant();
    if (constant && constant->num_stored() == 1) {
      const float number = LaneOf(*constant);
      if (is_epilogue_ || !IsFloat(value.dtype()) || builder_.MayBuildIn(number))
        return Add(number);
      operands_.push_back({builder_.AddWeights(constant->Splat({}))});
    } else {
      operands_.push_back(is_epilogue_ ? builder_.ViewOf(value)
                                       : builder_.MapOperand(value, result_.layout));
    }
    formula_.operands.push_back(operands_.back().layout.BroadcastTo(result_.layout));
    return Add(Formula::Operand{static_cast<int>(operands_.size()) - 1, narrowing});
  }

  ScheduleBuilder& builder_;
  const BufferView result_;
  const bool is_epilogue_;
  Formula formula_;
  std::vector<BufferView> operands_;
  absl::flat_hash_map<Value, int> terms_;
};

}  // namespace

void EmitGroup(const Group& group, ScheduleBuilder& builder) {
  const FormulaBuilder formula(group, builder);
  if (const auto kernel = std::ranges::find_if(group, HasKernel); kernel != group.end()) {
    builder.EmitKernel(**kernel, formula.output(), formula.arguments());
  } else {
    builder.EmitMap(formula.output(), formula.arguments());
    builder.step().flops = formula.output().layout.size() * std::ssize(group);
  }
  for (int buffer : formula.BuffersLikeResult()) {
    int64_t reads = 0;  // The kernel may read the same buffer as one of its own inputs.
    for (const Launch& launch : builder.step().launches) {
      reads += std::ranges::count(launch.arguments, buffer, &Address::buffer);
    }
    if (reads == 1) builder.step().may_overwrite.push_back(buffer);
  }
}

}  // namespace graphwright::jit
