#include "backend/cpu/kernels/stencil.h"

#include <algorithm>
#include <map>
#include <optional>

namespace graphwright::jit {
namespace {

// A strip is a run of pixels in one output row, one vector of channels deep. It stays in registers,
// and each input that it loads serves all the pixels whose windows cover it.
constexpr int kLongestStrip = 8;
// Beyond these, unrolling the taps of a row would make too much code.
constexpr int kMostUnrolledTaps = 11;
constexpr int kMostBorderStrips = 6;
constexpr int64_t kEnoughTasksPerThread = 14;

struct Range {
  Int begin;
  Int end;
};

// The taps of one output that fall on the image.
Range TapsInside(const SlidingAxis& slide, Int output) {
  if (!slide.reads_padding()) return {0, slide.taps};
  const auto first_tap_from = [&](Int input) {
    const Int distance = Max(input - slide.InputAt(output, 0), 0);
    return Min((distance + (slide.dilation - 1)) / slide.dilation, slide.taps);
  };
  return {first_tap_from(0), first_tap_from(slide.input.size)};
}

class StencilGenerator {
 public:
  StencilGenerator(const ImageWindow& window, const Reducer& reducer,
                   std::optional<Factors> weights, const Output& output)
      : window_(window),
        x_(window.x),
        reducer_(reducer),
        weights_(weights),
        output_(output),
        channels_(output.layout.columns().size) {
    if (window.is_open()) return;
    const int64_t width = x_.outputs;
    strip_length_ = CeilDiv(width, CeilDiv(width, kLongestStrip));
    // The inner strips are full and clear of the padding, so one loop serves them all.
    inner_begin_ = std::min(CeilDiv(x_.padding, x_.step * strip_length_) * strip_length_, width);
    inner_end_ = inner_begin_;
    while (inner_end_ + strip_length_ <= width &&
           x_.InputAt(inner_end_ + strip_length_ - 1, x_.taps - 1) < x_.input.size) {
      inner_end_ += strip_length_;
    }
    const int64_t border_pixels = width - (inner_end_ - inner_begin_);
    unrolled_ = x_.taps <= kMostUnrolledTaps && border_pixels <= kMostBorderStrips * strip_length_;
  }

  // A task is one row of the output, or where rows are few, some of its channels. With open
  // sizes it is one pixel.
  Kernel Generate(VectorUnit unit) const {
    const int64_t vectors = CeilDiv(channels_, unit.lanes);
    const int64_t cycles_per_vector =
        (x_.taps * window_.y.taps + output_.formula.instructions()) / 2 + 2;
    const Extent pixels = output_.layout.rows().size(),
                 cycles = pixels * (vectors * cycles_per_vector);
    if (window_.is_open()) {
      const auto compute_pixel = [&](Int pixel) {
        ComputeStrips(pixel / x_.outputs, pixel % x_.outputs, 1, {0, vectors});
      };
      return {Record(unit, compute_pixel), pixels, cycles};
    }
    const int64_t rows = window_.batch.size * window_.y.outputs;
    const int64_t parts =
        std::min(vectors, CeilDiv(kEnoughTasksPerThread * std::max(unit.threads, 2), rows));
    const auto compute_row = [&](Int task) {
      const Int part = task % parts;
      ComputeRow(task / parts, {part * vectors / parts, (part + 1) * vectors / parts});
    };
    return {.code = Record(unit, compute_row),
            .tasks = rows * parts,
            .cycles = cycles,
            .image_lines = {{window_, parts}}};
  }

 private:
  struct Strip {
    Int row;  // Counted through the whole batch.
    Int x;
    int length;
    Int channel;
    int lanes;
  };

  void ComputeStrips(Int row, Int x, int length, Range vectors) const {
    For(vectors.begin, vectors.end, [&](Int vector) {
      InBlock(vector, channels_, Lanes(),
              [&](Int channel, int lanes) { ComputeStrip({row, x, length, channel, lanes}); });
    });
  }

  void ComputeRow(Int row, Range vectors) const {
    const auto compute_strips = [&](Int x, int length) { ComputeStrips(row, x, length, vectors); };
    const auto compute_border = [&](int64_t begin, int64_t end) {
      for (int64_t x = begin; x < end; x += strip_length_) {
        compute_strips(x, std::min<int64_t>(strip_length_, end - x));
      }
    };
    if (!unrolled_) return For(0, x_.outputs, [&](Int x) { compute_strips(x, 1); });
    compute_border(0, inner_begin_);
    For(inner_begin_, inner_end_, strip_length_, [&](Int x) { compute_strips(x, strip_length_); });
    compute_border(inner_end_, x_.outputs);
  }

  void ComputeStrip(const Strip& strip) const {
    const SlidingAxis& y = window_.y;
    const Int output_y = strip.row % y.outputs;
    const Ptr image = output_.KernelInput(0) + strip.row / y.outputs * window_.batch.stride;
    const Range y_taps = TapsInside(y, output_y);
    std::vector<Var> totals = Accumulators(strip.length, reducer_.identity);
    For(y_taps.begin, y_taps.end, [&](Int y_tap) {
      const Ptr inputs = image + y.InputAt(output_y, y_tap) * y.input.stride + strip.channel;
      if (unrolled_) {
        AddUnrolledTaps(strip, inputs, y_tap, totals);
      } else {
        AddLoopedTaps(strip, inputs, y_tap, totals[0]);
      }
    });
    for (int pixel = 0; pixel < strip.length; ++pixel) {
      Vec value = totals[pixel];
      if (reducer_.averages) {
        const Range x_taps =
            unrolled_ && !IsBorder(strip) ? Range{0, x_.taps} : TapsInside(x_, strip.x + pixel);
        value = value * (1 / ToVec((y_taps.end - y_taps.begin) * (x_taps.end - x_taps.begin)));
      }
      output_.Write(strip.row * x_.outputs + strip.x + pixel, strip.channel, strip.lanes, value);
    }
  }

  void AddUnrolledTaps(const Strip& strip, Ptr inputs, Int y_tap, std::vector<Var>& totals) const {
    std::vector<Vec> weights;
    for (int tap = 0; tap < x_.taps; ++tap) weights.push_back(Weight(strip, y_tap, tap));
    // Ordering the taps by the input that they read frees each register soonest.
    std::map<int64_t, std::vector<std::pair<int, int>>> readers;
    for (int pixel = 0; pixel < strip.length; ++pixel) {
      for (int tap = 0; tap < x_.taps; ++tap) {
        readers[pixel * x_.step + tap * x_.dilation].emplace_back(pixel, tap);
      }
    }
    for (const auto& [distance, pixels_and_taps] : readers) {
      const Int x = x_.InputAt(strip.x, 0) + distance;
      if (IsBorder(strip) && (x.constant < 0 || x.constant >= x_.input.size)) continue;
      const Vec input = Load(inputs + x * x_.input.stride, strip.lanes);
      for (const auto& [pixel, tap] : pixels_and_taps) Add(totals[pixel], input, weights[tap]);
    }
  }

  // A subtotal per row keeps the sum over a large window accurate.
  void AddLoopedTaps(const Strip& strip, Ptr inputs, Int y_tap, Var& total) const {
    const Range x_taps = TapsInside(x_, strip.x);
    Var subtotal(reducer_.identity);
    For(x_taps.begin, x_taps.end, [&](Int tap) {
      const Vec input = Load(inputs + x_.InputAt(strip.x, tap) * x_.input.stride, strip.lanes);
      Add(subtotal, input, Weight(strip, y_tap, tap));
    });
    total.Set(reducer_.combine(total, subtotal));
  }

  // Only border strips have a constant x. The others are in the loop over inner strips.
  static bool IsBorder(const Strip& strip) { return strip.x.is_number(); }

  Vec Weight(const Strip& strip, Int y_tap, Int x_tap) const {
    if (!weights_) return 1;
    const Int tap = y_tap * x_.taps + x_tap;
    return Load(output_.KernelInput(1) + tap * channels_ + strip.channel, strip.lanes);
  }

  void Add(Var& total, Vec input, Vec weight) const {
    if (!weights_) return total.Set(reducer_.combine(total, input));
    AddProduct(total, input, weight, *weights_);
  }

  const ImageWindow& window_;
  const SlidingAxis& x_;
  const Reducer reducer_;
  const std::optional<Factors> weights_;  // None for a pool.
  const Output& output_;
  const int64_t channels_;
  int strip_length_ = 1;
  int64_t inner_begin_ = 0;
  int64_t inner_end_ = 0;
  bool unrolled_ = false;
};

}  // namespace

Kernel GenerateDepthwise(VectorUnit unit, const ImageWindow& window, Factors factors,
                         const Output& output) {
  const Reducer sum = factors == Factors::kFloats ? Reducer::Sum() : Reducer::IntSum();
  return StencilGenerator(window, sum, factors, output).Generate(unit);
}

Kernel GeneratePool(VectorUnit unit, const ImageWindow& window, const Reducer& reducer,
                    const Output& output) {
  return StencilGenerator(window, reducer, std::nullopt, output).Generate(unit);
}

}  // namespace graphwright::jit
