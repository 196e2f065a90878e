#include "backend/kernel/code.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "backend/kernel/recorder.h"

namespace graphwright::jit {
namespace {

using enum Opcode;

struct Recorder {
  VectorUnit unit;
  Program program;
  std::vector<Extent> sizes;
  std::map<Instruction, int> in_scope;  // The pure instructions that can be reused here.
};

thread_local Recorder* recorder = nullptr;

void EndBlock(int opener) {
  Effect({kEnd});
  std::erase_if(recorder->in_scope, [&](const auto& entry) { return entry.second > opener; });
}

Int PureInt(const Instruction& instruction) { return {Pure(instruction), 0}; }
Vec PureVec(const Instruction& instruction) { return Vec::FromId(Pure(instruction)); }
IntVec PureIntVec(const Instruction& instruction) { return IntVec::FromId(Pure(instruction)); }

}  // namespace

int Effect(const Instruction& instruction) {
  recorder->program.push_back(instruction);
  return static_cast<int>(recorder->program.size()) - 1;
}

int Pure(const Instruction& instruction) {
  const auto [entry, is_new] = recorder->in_scope.try_emplace(instruction);
  if (is_new) entry->second = Effect(instruction);
  return entry->second;
}

int Id(Int value) {
  if (value.is_number()) return Pure({.opcode = kInteger, .i = value.constant});
  return value.constant == 0 ? value.term : Pure({kAdd, value.term, Id(value.constant)});
}

int Id(Ptr pointer) {
  if (pointer.displacement == 0) return pointer.base;
  return Pure({kOffset, pointer.base, Id(pointer.displacement)});
}

Code Record(VectorUnit unit, const std::function<void(Int task)>& body) {
  Recorder recording{unit};
  recorder = &recording;
  For(PureInt({kFirstTask}), PureInt({kEndTask}), body);
  recorder = nullptr;
  return {std::move(recording.program), std::move(recording.sizes)};
}

Int::Int(Extent extent) {
  if (!extent.is_open()) {
    constant = extent;
    return;
  }
  std::vector<Extent>& sizes = recorder->sizes;
  const int64_t index = std::ranges::find(sizes, extent) - sizes.begin();
  if (index == std::ssize(sizes)) sizes.push_back(extent);
  term = Pure({.opcode = kSize, .i = index});
}

int Lanes() { return recorder->unit.lanes; }

Vec::Vec(float number) : id(Pure({.opcode = kSplat, .i = std::bit_cast<uint32_t>(number)})) {}

Vec Vec::FromId(int id) {
  Vec vector;
  vector.id = id;
  return vector;
}

IntVec::IntVec(int32_t number) : IntVec(FromBits(std::bit_cast<float>(number))) {}
IntVec IntVec::FromBits(Vec bits) { return PureIntVec({kAsIntegers, bits.id}); }
Vec IntVec::bits() const { return PureVec({kAsFloats, id}); }

IntVec IntVec::FromId(int id) {
  IntVec vector;
  vector.id = id;
  return vector;
}

Var::Var(Vec initial) : id_(Effect({kVariable, initial.id})) {}
Var::operator Vec() const { return Vec::FromId(Effect({kGet, id_})); }
void Var::Set(Vec value) { Effect({kSet, id_, value.id}); }

Int operator+(Int a, Int b) {
  const int term = a.is_number() ? b.term : b.is_number() ? a.term : Pure({kAdd, a.term, b.term});
  return {term, a.constant + b.constant};
}

Int operator-(Int a, Int b) {
  if (b.is_number()) return a + -b.constant;
  if (a.term == b.term) return a.constant - b.constant;
  return {Pure({kSubtract, Id(Int(a.term, 0)), b.term}), a.constant - b.constant};
}

Int operator*(Int a, Int b) {
  if (a.is_number()) std::swap(a, b);
  if (!b.is_number()) return PureInt({kMultiply, Id(a), Id(b)});
  if (a.is_number() || b.constant == 0) return a.constant * b.constant;
  if (b.constant == 1) return a;
  return {Pure({kMultiply, a.term, Id(b)}), a.constant * b.constant};
}

Int operator/(Int a, Int b) {
  if (a.is_number() && b.is_number()) return a.constant / b.constant;
  if ((a.is_number() && a.constant == 0) || (b.is_number() && b.constant == 1)) return a;
  return PureInt({kDivide, Id(a), Id(b)});
}

Int operator%(Int a, Int b) { return a - a / b * b; }
Int Ceiling(Int a, int64_t divisor) { return (a + (divisor - 1)) / divisor; }

Int Min(Int a, Int b) {
  if (a.term == b.term) return {a.term, std::min(a.constant, b.constant)};
  return PureInt({kSelect, (a < b).id, Id(a), Id(b)});
}

Int Max(Int a, Int b) {
  if (a.term == b.term) return {a.term, std::max(a.constant, b.constant)};
  return PureInt({kSelect, (a < b).id, Id(b), Id(a)});
}

Bool operator<(Int a, Int b) { return {Pure({kLess, Id(a), Id(b)})}; }
Bool operator==(Int a, Int b) { return {Pure({kEqual, Id(a), Id(b)})}; }
Bool InRange(Int index, Int size) { return {Pure({kBelow, Id(index), Id(size)})}; }
Bool operator&(Bool a, Bool b) { return {Pure({kBoth, a.id, b.id})}; }
Bool operator|(Bool a, Bool b) { return {Pure({kEither, a.id, b.id})}; }

Ptr Argument(int index) { return {Pure({.opcode = kArgument, .i = index})}; }
Ptr StackFloats(int64_t count) { return {Effect({.opcode = kStack, .i = count})}; }
Ptr Scratch() { return {Pure({kScratch})}; }

Ptr operator+(Ptr pointer, Int elements) {
  return {elements.is_number() ? pointer.base : Pure({kOffset, pointer.base, elements.term}),
          pointer.displacement + elements.constant};
}

Ptr Select(Bool condition, Ptr a, Ptr b) { return {Pure({kSelect, condition.id, Id(a), Id(b)})}; }

Vec Load(Ptr from, Int lanes, Int stride, Narrowing narrowing) {
  return Vec::FromId(Effect({kLoad, Id(from), Id(lanes), Id(stride), static_cast<int>(narrowing)}));
}

Vec LoadConstant(Ptr from, Int lanes, Int stride, Narrowing narrowing) {
  return PureVec({kLoad, Id(from), Id(lanes), Id(stride), static_cast<int>(narrowing)});
}

Vec LoadSplat(Ptr from) { return Load(from, Lanes(), 0); }
IntVec LoadWordSplat(Ptr from) { return IntVec::FromId(Effect({kLoadWord, Id(from)})); }
Int LoadInt(Ptr from) { return {Effect({kLoadInteger, Id(from)}), 0}; }
Vec Gather(Ptr table, IntVec indices) {
  return Vec::FromId(Effect({kGather, Id(table), indices.id}));
}

void Store(Ptr to, Vec value, Int lanes, Int stride) {
  Effect({.opcode = kStore, .a = Id(to), .b = value.id, .c = Id(lanes), .d = Id(stride)});
}

void Report(Int number) { Effect({kReport, Id(number)}); }
void Prefetch(Ptr address) { Effect({kPrefetch, Id(address)}); }

Vec ToVec(Int value) { return PureVec({kToVector, Id(value)}); }
Vec operator+(Vec a, Vec b) { return PureVec({kAdd, a.id, b.id}); }
Vec operator-(Vec a, Vec b) { return PureVec({kSubtract, a.id, b.id}); }
Vec operator*(Vec a, Vec b) { return PureVec({kMultiply, a.id, b.id}); }
Vec operator/(Vec a, Vec b) { return PureVec({kDivide, a.id, b.id}); }
Vec operator-(Vec a) { return PureVec({kNegate, a.id}); }
Vec MultiplyAdd(Vec a, Vec b, Vec c) { return PureVec({kMultiplyAdd, a.id, b.id, c.id}); }
Vec Abs(Vec a) { return PureVec({kAbs, a.id}); }
Vec CopySign(Vec magnitude, Vec sign) { return PureVec({kCopySign, magnitude.id, sign.id}); }
Vec Sqrt(Vec a) { return PureVec({kSqrt, a.id}); }
Vec Floor(Vec a) { return PureVec({kFloor, a.id}); }
Vec Ceil(Vec a) { return PureVec({kCeil, a.id}); }
Vec RoundEven(Vec a) { return PureVec({kRoundEven, a.id}); }
Vec TimesTwoToThe(Vec a, Vec whole_exponent) { return PureVec({kScale, a.id, whole_exponent.id}); }
Vec RoundTo(Element element, Vec a) {
  return PureVec({.opcode = kRoundTo, .a = a.id, .i = static_cast<int>(element)});
}
Vec ZipLow(Vec a, Vec b) { return PureVec({.opcode = kZip, .a = a.id, .b = b.id, .i = 0}); }
Vec ZipHigh(Vec a, Vec b) { return PureVec({.opcode = kZip, .a = a.id, .b = b.id, .i = 1}); }

Mask operator<(Vec a, Vec b) { return {Pure({kLess, a.id, b.id})}; }
Mask operator==(Vec a, Vec b) { return {Pure({kEqual, a.id, b.id})}; }
Mask FirstLanes(Int count) { return {Pure({kFirstLanes, Id(count)})}; }

Vec Select(Mask condition, Vec a, Vec b) {
  return condition.id == kAllLanes.id ? a : PureVec({kSelect, condition.id, a.id, b.id});
}

Mask operator&(Mask a, Mask b) {
  if (a.id == kAllLanes.id || a.id == b.id) return b;
  return b.id == kAllLanes.id ? a : Mask{Pure({kBoth, a.id, b.id})};
}

Mask operator|(Mask a, Mask b) { return {Pure({kEither, a.id, b.id})}; }

IntVec LaneNumbers() { return PureIntVec({kLaneNumbers}); }
IntVec Truncate(Vec a) { return PureIntVec({kToIntegers, a.id}); }
Vec ToFloats(IntVec a) { return PureVec({kToFloats, a.id}); }
IntVec operator+(IntVec a, IntVec b) { return PureIntVec({kAdd, a.id, b.id}); }
IntVec operator-(IntVec a, IntVec b) { return PureIntVec({kSubtract, a.id, b.id}); }
IntVec operator*(IntVec a, IntVec b) { return PureIntVec({kMultiply, a.id, b.id}); }
IntVec operator&(IntVec a, IntVec b) { return PureIntVec({kBoth, a.id, b.id}); }
IntVec operator|(IntVec a, IntVec b) { return PureIntVec({kEither, a.id, b.id}); }
IntVec operator<<(IntVec a, IntVec bits) { return PureIntVec({kShiftLeft, a.id, bits.id}); }
IntVec operator>>(IntVec a, IntVec bits) { return PureIntVec({kShiftRight, a.id, bits.id}); }
Mask operator<(IntVec a, IntVec b) { return {Pure({kLess, a.id, b.id})}; }
Mask operator==(IntVec a, IntVec b) { return {Pure({kEqual, a.id, b.id})}; }
IntVec Larger(IntVec a, IntVec b) { return Select(a < b, b, a); }
IntVec Smaller(IntVec a, IntVec b) { return Select(a < b, a, b); }

IntVec Select(Mask condition, IntVec a, IntVec b) {
  return condition.id == kAllLanes.id ? a : PureIntVec({kSelect, condition.id, a.id, b.id});
}

IntVec AddPairProducts(IntVec a, IntVec b, IntVec sum) {
  return PureIntVec({kAddPairProducts, a.id, b.id, sum.id});
}

IntVec AddByteProducts(IntVec a, IntVec b, IntVec sum) {
  return PureIntVec({kAddByteProducts, a.id, b.id, sum.id});
}

IntVec ShiftedProduct(IntVec a, IntVec b, IntVec bits, Halves halves) {
  return PureIntVec({kShiftedProduct, a.id, b.id, bits.id, halves == Halves::kAwayFromZero});
}

IntVec DoubleProduct(IntVec a, IntVec high_word, IntVec low_word) {
  return PureIntVec({kDoubleProduct, a.id, high_word.id, low_word.id});
}

void Call(const Code& kernel, std::span<const Ptr> arguments, Int first, Int end) {
  // Before the copy opens any block, so that later code may reuse them.
  const int first_id = Id(first), end_id = Id(end);
  std::vector<int> argument_ids;
  for (Ptr argument : arguments) argument_ids.push_back(Id(argument));
  std::vector<int> ids;
  for (Instruction instruction : kernel.program) {
    for (int* operand : {&instruction.a, &instruction.b, &instruction.c, &instruction.d}) {
      if (*operand != Instruction::kNone) *operand = ids[*operand];
    }
    ids.push_back(instruction.opcode == kArgument    ? argument_ids[instruction.i]
                  : instruction.opcode == kFirstTask ? first_id
                  : instruction.opcode == kEndTask   ? end_id
                                                     : Effect(instruction));
  }
}

void For(Int begin, Int end, const std::function<void(Int)>& body) { For(begin, end, 1, body); }

void For(Int begin, Int end, int64_t step, const std::function<void(Int)>& body) {
  if (begin.term == end.term && end.constant - begin.constant <= step) {
    if (begin.constant < end.constant) body(begin);
    return;
  }
  const int loop = Effect({.opcode = kFor, .a = Id(begin), .b = Id(end), .i = step});
  body(Int(loop, 0));
  EndBlock(loop);
}

void If(Bool condition, const std::function<void()>& body) {
  const int branch = Effect({kIf, condition.id});
  body();
  EndBlock(branch);
}

}  // namespace graphwright::jit
