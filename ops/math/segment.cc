// Reductions over the slices that share an id.
#include <algorithm>

#include "ops/families.h"
#include "ops/kit/accumulate.h"
#include "ops/kit/inference.h"
#include "ops/kit/view.h"

namespace graphwright {
namespace {

// Only the unsorted ops are told how many segments there are.
absl::Status InferSegments(Inference& in) {
  const bool sorted = in.num_inputs() == 2;
  if (sorted) RETURN_IF_ERROR(CheckRank(in, 1, 1));
  ASSIGN_OR_RETURN(Dim count, sorted ? Dim() : IntOperand(in, 2));
  ASSIGN_OR_RETURN(count, AsSize(count, "the number of segments"));
  const Shape& data = in.shape(0);
  const int id_rank = sorted ? 1 : in.shape(1).rank();
  if (!data.has_rank() || id_rank < 0) return absl::OkStatus();
  RETURN_IF_ERROR(CheckMinRank(in, 0, id_rank));
  RETURN_IF_ERROR(CheckShape(in, 1, Shape(SubDims(data, 0, id_rank))));
  in.set_shape(Shape(Join({{count}, SubDims(data, id_rank, data.rank())})));
  return absl::OkStatus();
}

absl::StatusOr<Tensor> NeutralOf(Combiner combiner, DType dtype) {
  if (IsReal(dtype) && combiner == Combiner::kMax) return LowestOf(dtype);
  if (IsReal(dtype) && combiner == Combiner::kMin) return HighestOf(dtype);
  return Convert(Tensor::Scalar(DType::kI32, combiner == Combiner::kMul), dtype);
}

// A negative id drops its slice.
absl::StatusOr<Tensor> ReduceSegments(const Tensor& data, const Ints& ids, const Ints& sizes,
                                      Combiner combiner) {
  RETURN_IF_ERROR(CountElements(sizes).status());
  Slices slices{.length = Product(sizes, 1)};
  for (int64_t id : ids) {
    if (id >= 0) RETURN_IF_ERROR(CheckIndex(id, sizes[0]));
    slices.offsets.push_back(id < 0 ? Slices::kIgnored : id * slices.length);
  }
  ASSIGN_OR_RETURN(const Tensor neutral, NeutralOf(combiner, data.dtype()));
  return Accumulate(neutral.Splat(sizes), slices, data, combiner);
}

template <Combiner kCombiner>
KernelResult Unsorted(const KernelCall& call) {
  return OneResult(
      ReduceSegments(call.inputs[0], call.inputs[1].ToInts(), ResultSizes(call), kCombiner));
}

// How many slices each sorted segment has, in a shape that broadcasts over the result.
absl::StatusOr<Tensor> SegmentLengths(const KernelCall& call, const Tensor& result) {
  Ints sizes(result.rank(), 1);
  sizes[0] = result.size(0);
  const Ints ids = call.inputs[1].ToInts();
  return ReduceSegments(Tensor::Vector(DType::kI64, Ints(ids.size(), 1)), ids, sizes,
                        Combiner::kAdd);
}

// Unlike the unsorted ops, these give 0 for the extremum of an empty segment.
template <Combiner kCombiner>
KernelResult Sorted(const KernelCall& call) {
  const Ints ids = call.inputs[1].ToInts();
  if (!std::ranges::is_sorted(ids) || (!ids.empty() && ids[0] < 0)) {
    return Invalid("the segment ids must be sorted and not negative");
  }
  Ints sizes = ResultSizes(call);
  sizes[0] = ids.empty() ? 0 : ids.back() + 1;
  ASSIGN_OR_RETURN(const Tensor result, ReduceSegments(call.inputs[0], ids, sizes, kCombiner));
  if (kCombiner != Combiner::kMax && kCombiner != Combiner::kMin) return Tensors{result};
  ASSIGN_OR_RETURN(const Tensor lengths, SegmentLengths(call, result));
  ASSIGN_OR_RETURN(const Tensor occupied, Convert(lengths, DType::kBool));
  return OneResult(RunOp("SelectV2", {occupied, result, Tensor::Scalar(result.dtype(), 0)}));
}

KernelResult SegmentMean(const KernelCall& call) {
  ASSIGN_OR_RETURN(const Tensors sum, Sorted<Combiner::kAdd>(call));
  ASSIGN_OR_RETURN(Tensor lengths, SegmentLengths(call, sum[0]));
  ASSIGN_OR_RETURN(lengths, RunOp("Maximum", {lengths, Tensor::Scalar(DType::kI64, 1)}));
  ASSIGN_OR_RETURN(lengths, Convert(lengths, sum[0].dtype()));
  return OneResult(RunOp("Div", {sum[0], lengths}));
}

absl::Status InferBincount(Inference& in) {
  ASSIGN_OR_RETURN(Dim size, IntOperand(in, 1));
  ASSIGN_OR_RETURN(size, AsSize(size, "the number of bins"));
  in.set_shape({size});
  return in.shape(2).num_elements().MayEqual(0) ? absl::OkStatus() : CheckShape(in, 2, in.shape(0));
}

KernelResult Bincount(const KernelCall& call) {
  const Ints sizes = ResultSizes(call);
  Ints ids = call.inputs[0].ToInts();
  for (int64_t& id : ids) {
    if (id < 0) return Invalid("cannot count the negative value ", id);
    if (id >= sizes[0]) id = -1;
  }
  Tensor weights = call.inputs[2];
  if (weights.num_elements() == 0) {
    weights = Tensor::FromInts(weights.dtype(), call.inputs[0].sizes(), Ints(ids.size(), 1));
  }
  return OneResult(ReduceSegments(weights, ids, sizes, Combiner::kAdd));
}

}  // namespace

void DefineSegmentOps(OpRegistry& ops) {
  using enum Combiner;
  ops.Define({.name = "SegmentSum", .infer = InferSegments, .kernel = Sorted<kAdd>});
  ops.Define({.name = "SegmentProd", .infer = InferSegments, .kernel = Sorted<kMul>});
  ops.Define({.name = "SegmentMax", .infer = InferSegments, .kernel = Sorted<kMax>});
  ops.Define({.name = "SegmentMin", .infer = InferSegments, .kernel = Sorted<kMin>});
  ops.Define({.name = "SegmentMean", .infer = InferSegments, .kernel = SegmentMean});
  ops.Define({.name = "UnsortedSegmentSum", .infer = InferSegments, .kernel = Unsorted<kAdd>});
  ops.Define({.name = "UnsortedSegmentProd", .infer = InferSegments, .kernel = Unsorted<kMul>});
  ops.Define({.name = "UnsortedSegmentMax", .infer = InferSegments, .kernel = Unsorted<kMax>});
  ops.Define({.name = "UnsortedSegmentMin", .infer = InferSegments, .kernel = Unsorted<kMin>});
  ops.Define({.name = "Bincount", .infer = InferBincount, .kernel = Bincount});
}

}  // namespace graphwright
