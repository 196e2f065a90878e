#include "backend/cuda/kernels/stencil.h"

namespace graphwright::jit::cuda {
namespace {

// The loads of unrolled taps wait for memory together.
void ForTaps(int64_t taps, int64_t most_unrolled, const std::function<void(Index tap)>& body) {
  if (taps > most_unrolled) return For(0, taps, [&](Int tap) { body(tap); });
  for (int64_t tap = 0; tap < taps; ++tap) body(tap);
}

// One tap of a run of channels. Its inputs are zero unless it lies on the image.
struct Tap {
  Index number;
  Index channel;
  Vecs inputs;
  Mask is_inside;
};

// `add` gives a total with one more tap of the channel at `index` within the run.
Kernel GenerateStencil(const ImageWindow& window, const Reducer& reducer, const Array& images,
                       const Epilogue& epilogue,
                       const std::function<Vec(Vec total, const Tap& tap, int index)>& add) {
  constexpr int64_t kMostUnrolledInLine = 7, kMostUnrolled = 9;
  const SlidingAxis &y = window.y, &x = window.x;
  const Axis channels = images.layout.columns();
  const int64_t multiplier = int64_t{epilogue.layout().columns().size} / int64_t{channels.size};
  const int run = multiplier == 1 ? RunLengthIn(channels.size) : 1;
  const auto is_inside = [](const SlidingAxis& axis, Index input) {
    return axis.reads_padding() ? InRange(input, axis.input.size) : kAllLanes;
  };
  return ForEachRun(epilogue.layout(), run, [&](Index pixel, Index channel) {
    const Index line = pixel / x.outputs;
    const Index origin = line / y.outputs * window.batch.stride + channel / multiplier;
    const Index top = line % y.outputs * y.step + -y.padding;
    const Index left = pixel % x.outputs * x.step + -x.padding;
    const Mask exists = InRange(pixel, epilogue.all_rows().size);
    std::vector<Var> totals = Accumulators(run, reducer.identity);
    Var count(0);
    ForTaps(y.taps, kMostUnrolled / x.taps, [&](Index y_tap) {
      // A subtotal per line keeps the sum over a large window accurate.
      std::vector<Var> subtotals = Accumulators(run, reducer.identity);
      ForTaps(x.taps, kMostUnrolledInLine, [&](Index x_tap) {
        const Index down = top + y_tap * y.dilation, across = left + x_tap * x.dilation;
        const Mask inside = exists & is_inside(y, down) & is_inside(x, across);
        const Index offset = origin + down * y.input.stride + across * x.input.stride;
        const Tap tap = {y_tap * x.taps + x_tap, channel,
                         images.Read(offset, channels, run, inside), inside};
        for (int i = 0; i < run; ++i) subtotals[i].Set(add(subtotals[i], tap, i));
        if (reducer.averages) count.Set(count + Select(inside, Vec(1), Vec(0)));
      });
      for (int i = 0; i < run; ++i) totals[i].Set(reducer.combine(totals[i], subtotals[i]));
    });
    Vecs values;
    for (const Var& total : totals) values.push_back(reducer.averages ? total / count : Vec(total));
    epilogue.Write({pixel, channel, values});
  });
}

}  // namespace

Kernel GenerateDepthwise(const ImageWindow& window, const Array& images, const Array& weights,
                         const Epilogue& epilogue) {
  const Axis channels = weights.layout.columns();
  const auto add = [&](Vec total, const Tap& tap, int index) {
    const Vecs factors = weights.Read(tap.number * channels.size + tap.channel, channels,
                                      static_cast<int>(tap.inputs.size()), kAllLanes);
    return MultiplyAdd(tap.inputs[index], factors[index], total);
  };
  return GenerateStencil(window, Reducer::Sum(), images, epilogue, add);
}

Kernel GeneratePool(const ImageWindow& window, const Reducer& reducer, const Array& images,
                    const Epilogue& epilogue) {
  const auto add = [&](Vec total, const Tap& tap, int index) {
    return Select(tap.is_inside, reducer.combine(total, tap.inputs[index]), total);
  };
  return GenerateStencil(window, reducer, images, epilogue, add);
}

}  // namespace graphwright::jit::cuda
