// Ops that read a shape, and ops that make a tensor from one.
#include <algorithm>
#include <limits>
#include <utility>

#include "ops/families.h"
#include "ops/kit/compute.h"
#include "ops/kit/inference.h"

namespace graphwright {
namespace {

absl::Status InferShape(Inference& in) {
  for (int port = 0; port < in.num_outputs(); ++port) {
    const Shape& shape = in.shape(port);
    in.set_shape({shape.has_rank() ? Dim(shape.rank()) : Dim()}, port);
    in.set_contents(shape.dims(), port);
  }
  return absl::OkStatus();
}

absl::Status InferSize(Inference& in) {
  in.set_shape(Shape::Scalar());
  in.set_contents({in.shape(0).num_elements()});
  return absl::OkStatus();
}

absl::Status InferRank(Inference& in) {
  in.set_shape(Shape::Scalar());
  if (in.shape(0).has_rank()) in.set_contents({in.shape(0).rank()});
  return absl::OkStatus();
}

absl::StatusOr<Tensor> SizesAsResult(const KernelCall& call, const Ints& sizes, int port = 0) {
  const DType dtype = call.results[port].dtype;
  for (int64_t size : sizes) {
    if (dtype == DType::kI32 && !std::in_range<int32_t>(size)) {
      return Invalid("size ", size, " does not fit in ", dtype);
    }
  }
  return Tensor::FromInts(dtype, ResultSizes(call, port), sizes);
}

KernelResult ShapeOf(const KernelCall& call) {
  Tensors shapes(call.inputs.size());
  for (size_t port = 0; port < shapes.size(); ++port) {
    ASSIGN_OR_RETURN(shapes[port], SizesAsResult(call, call.inputs[port].sizes(), port));
  }
  return shapes;
}

KernelResult Size(const KernelCall& call) {
  return OneResult(SizesAsResult(call, {call.inputs[0].num_elements()}));
}

KernelResult Rank(const KernelCall& call) {
  return OneResult(SizesAsResult(call, {call.inputs[0].rank()}));
}

absl::StatusOr<Shape> BroadcastOperands(const Inference& in) {
  ASSIGN_OR_RETURN(const Shape a, ShapeOperand(in, 0));
  ASSIGN_OR_RETURN(const Shape b, ShapeOperand(in, 1));
  return Broadcast(a, b);
}

absl::Status InferBroadcastArgs(Inference& in) {
  ASSIGN_OR_RETURN(const Shape shape, BroadcastOperands(in));
  in.set_shape({shape.has_rank() ? Dim(shape.rank()) : Dim()});
  in.set_contents(shape.dims());
  return absl::OkStatus();
}

KernelResult BroadcastArgs(const KernelCall& call) {
  return OneResult(SizesAsResult(call, BroadcastOperands(Revisited(call).inference())->sizes()));
}

absl::Status InferFill(Inference& in) {
  RETURN_IF_ERROR(CheckOneElement(in, 1));
  ASSIGN_OR_RETURN(in.result().shape, ShapeOperand(in, 0));
  const Dim count = in.result().shape.num_elements();
  const std::optional<Dims>& value = in.type(1).contents;
  if (value && count.is_number() && count.number() <= Type::kMaxContents) {
    in.set_contents(Dims(count.number(), value->front()));
  }
  return absl::OkStatus();
}

KernelResult SplatResult(const KernelCall& call, const Tensor& value) {
  RETURN_IF_ERROR(CountElements(ResultSizes(call)).status());
  return Tensors{value.Splat(ResultSizes(call))};
}

KernelResult Fill(const KernelCall& call) { return SplatResult(call, call.inputs[1]); }

KernelResult ZerosLike(const KernelCall& call) {
  ASSIGN_OR_RETURN(TensorBuffer zero, TensorBuffer::Zeros(call.results[0].dtype, {}));
  return SplatResult(call, std::move(zero).Finish());
}

KernelResult OnesLike(const KernelCall& call) {
  ASSIGN_OR_RETURN(const Tensor one,
                   Convert(Tensor::Scalar(DType::kI32, 1), call.results[0].dtype));
  return SplatResult(call, one);
}

template <typename T>
absl::StatusOr<int64_t> RangeLength(T start, T limit, T delta) {
  if (delta == 0) return Invalid("the step cannot be 0");
  if (delta > 0 ? !(start <= limit) : !(start >= limit)) {
    return Invalid("steps of ", delta, " do not lead from ", start, " to ", limit);
  }
  double length = 0;
  if constexpr (std::is_integral_v<T>) {
    const __int128 span = static_cast<__int128>(limit) - start;
    const __int128 whole_steps = span / delta;
    length = static_cast<double>(whole_steps + (span % delta != 0));
  } else {
    length = std::ceil(std::abs((limit - start) / delta));
  }
  if (!(length < 0x1p53)) return Invalid("the range is too long");
  return static_cast<int64_t>(length);
}

absl::StatusOr<Dim> IntegerRangeLength(const Inference& in) {
  const Dim start = *IntOperand(in, 0), limit = *IntOperand(in, 1), delta = *IntOperand(in, 2);
  if (!start.is_number() || !limit.is_number() || !delta.is_number()) {
    return AsSize(ExactQuotient(limit - start, delta), "the length");
  }
  ASSIGN_OR_RETURN(const int64_t length,
                   RangeLength(start.number(), limit.number(), delta.number()));
  return length;
}

absl::StatusOr<Dim> FloatRangeLength(const Inference& in) {
  if (!in.constant(0) || !in.constant(1) || !in.constant(2)) return Dim();
  absl::StatusOr<int64_t> length = UnsupportedDType(in.type(0).dtype);
  VisitAs(Floats(), in.type(0).dtype, [&]<typename T>(T) {
    length = RangeLength(ElementAs<T>(*in.constant(0)), ElementAs<T>(*in.constant(1)),
                         ElementAs<T>(*in.constant(2)));
  });
  RETURN_IF_ERROR(length.status());
  return *length;
}

absl::Status InferRange(Inference& in) {
  for (int input : {0, 1, 2}) RETURN_IF_ERROR(CheckOneElement(in, input));
  const bool is_integer = IsInteger(in.type(0).dtype);
  ASSIGN_OR_RETURN(const Dim length, is_integer ? IntegerRangeLength(in) : FloatRangeLength(in));
  in.set_shape({length});
  if (is_integer && length.is_number() && length.number() <= Type::kMaxContents) {
    const Dim start = *IntOperand(in, 0), delta = *IntOperand(in, 2);
    Dims contents;
    for (int64_t i = 0; i < length.number(); ++i) contents.push_back(start + delta * i);
    in.set_contents(std::move(contents));
  }
  return absl::OkStatus();
}

KernelResult Range(const KernelCall& call) {
  return Compute<Reals>(call, []<typename T>(Arrays<T> arrays) {
    for (int64_t i = 0; i < arrays.results[0].num_elements(); ++i) {
      arrays.out()[i] = *arrays.in(0) + static_cast<T>(i) * *arrays.in(2);
    }
  });
}

absl::Status InferLinSpace(Inference& in) {
  for (int input : {0, 1}) RETURN_IF_ERROR(CheckOneElement(in, input));
  ASSIGN_OR_RETURN(Dim count, IntOperand(in, 2));
  ASSIGN_OR_RETURN(count, AsSize(count, "the number of points"));
  if (count == 0) return Invalid("the number of points cannot be 0");
  in.set_shape({count});
  return absl::OkStatus();
}

KernelResult LinSpace(const KernelCall& call) {
  return Compute<Floats>(call, []<typename T>(Arrays<T> arrays) {
    const int64_t last = arrays.results[0].num_elements() - 1;
    const T start = *arrays.in(0), stop = *arrays.in(1);
    for (int64_t i = 1; i < last; ++i) arrays.out()[i] = start + (stop - start) / last * i;
    arrays.out()[last] = stop;
    arrays.out()[0] = start;
  });
}

}  // namespace

void DefineShapeOps(OpRegistry& ops) {
  ops.Define({.name = "Shape", .traits = kCheap, .infer = InferShape, .kernel = ShapeOf});
  ops.Define({.name = "ShapeN", .traits = kCheap, .infer = InferShape, .kernel = ShapeOf});
  ops.Define({.name = "Size", .traits = kCheap, .infer = InferSize, .kernel = Size});
  ops.Define({.name = "Rank", .traits = kCheap, .infer = InferRank, .kernel = Rank});
  ops.Define({.name = "BroadcastArgs", .infer = InferBroadcastArgs, .kernel = BroadcastArgs});
  ops.Define({.name = "Fill", .infer = InferFill, .kernel = Fill});
  ops.Define({.name = "ZerosLike", .infer = InferSameShape, .kernel = ZerosLike});
  ops.Define({.name = "OnesLike", .infer = InferSameShape, .kernel = OnesLike});
  ops.Define({.name = "Range", .infer = InferRange, .kernel = Range});
  ops.Define({.name = "LinSpace", .infer = InferLinSpace, .kernel = LinSpace});
}

}  // namespace graphwright
