#include "backend/cpu/kernels/chain.h"

#include <algorithm>

#include "backend/cpu/kernels/gemm.h"

namespace graphwright::jit {
namespace {

// Neighbouring bands both compute the lines that their windows share. That must cost less than
// this, the cycles that chaining saves on each vector of the image.
constexpr double kCyclesSavedPerVector = 2;

// The number of input lines that this many lines of results read.
int64_t Reach(const SlidingAxis& y, int64_t lines) {
  return (lines - 1) * y.step + (y.taps - 1) * y.dilation + 1;
}

// The number of bands per image, or 0 if chaining does not pay.
int64_t ChooseBands(VectorUnit unit, const ImageWindow& window, double cycles_per_vector) {
  const SlidingAxis& y = window.y;
  const int64_t step = window.batch.size % unit.threads == 0 ? 1 : unit.threads;
  for (int64_t bands = step; bands <= y.outputs; bands += step) {
    const int64_t lines = CeilDiv(y.outputs, bands);
    if (Reach(y, lines) * y.input.stride > unit.cached_floats * 7 / 16) continue;
    const double repeated = static_cast<double>(Reach(y, lines)) / (lines * y.step) - 1;
    return repeated * cycles_per_vector <= kCyclesSavedPerVector ? bands : 0;
  }
  return 0;
}

struct LinkedArguments {
  LinkedArguments(Link link, Ptr image) {
    int next = 0;
    for (int i = 0; i < link.consumer_arguments; ++i) {
      consumer.push_back(i == link.image_argument ? image : Argument(next++));
    }
    producer.push_back(image);
    while (std::ssize(producer) < link.producer_arguments) producer.push_back(Argument(next++));
  }

  std::vector<Ptr> producer;
  std::vector<Ptr> consumer;
};

// A band is a few of the product's tiles, so that its inputs stay in the first cache.
std::optional<Kernel> ChainToProduct(VectorUnit unit, const Kernel& map, const Kernel& product,
                                     Link link) {
  constexpr int64_t kFloatsPerBand = 4 << 10;
  const int64_t rows = map.row_tiles->rows.size, stride = map.row_tiles->rows.stride;
  const auto [results, tile_rows, tasks_per_tile] = *product.row_tiles;
  if (map.row_tiles->rows_per_tile != 1 || map.row_tiles->rows != *product.input_rows ||
      rows * stride <= unit.threads * ResidentFloats(unit) / 2) {
    return std::nullopt;
  }
  const int64_t band_tiles = CeilDiv(kFloatsPerBand, tile_rows * stride),
                band_rows = band_tiles * tile_rows;
  const auto compute_band = [&](Int band) {
    const Int first = Min(band * band_rows, rows - tile_rows);  // The last tile is shifted up.
    const Int end = Min((band + 1) * band_rows, rows);
    const LinkedArguments arguments(link, Scratch() + first * -stride);
    Call(map.code, arguments.producer, first * map.row_tiles->tasks_per_tile,
         end * map.row_tiles->tasks_per_tile);
    Call(product.code, arguments.consumer, band * band_tiles * tasks_per_tile,
         Ceiling(end, tile_rows) * tasks_per_tile);
  };
  return Kernel{Record(unit, compute_band), CeilDiv(rows, band_rows),
                map.cycles.fixed() + product.cycles.fixed(), band_rows * stride};
}

std::optional<Kernel> ChainToStencil(VectorUnit unit, const Kernel& producer,
                                     const Kernel& consumer, Link link) {
  const Kernel::RowTiles& tiles = *producer.row_tiles;
  const ImageWindow& window = consumer.image_lines->window;
  const SlidingAxis& y = window.y;
  const Axis pixels = Layout{{window.batch, y.input, window.x.input}}.Merged().columns();
  const int64_t width = window.x.input.size;
  const bool reads_all_rows =
      pixels == tiles.rows && pixels.size == window.batch.size * y.input.size * width;
  // A small image stays in the caches without chaining.
  if (!reads_all_rows || pixels.size * pixels.stride <= unit.threads * ResidentFloats(unit)) {
    return std::nullopt;
  }
  const int64_t bands = ChooseBands(
      unit, window,
      static_cast<double>(producer.cycles.fixed()) * unit.lanes / (pixels.size * pixels.stride));
  if (bands == 0) return std::nullopt;

  const auto compute_band = [&](Int task) {
    const Int image = task / bands;
    const Int first_line = task % bands * y.outputs / bands;
    const Int end_line = (task % bands + 1) * y.outputs / bands;
    const auto pixel_at = [&](Int line) {
      return (image * y.input.size + Min(Max(line, 0), y.input.size)) * width;
    };
    const Int first_tile = pixel_at(y.InputAt(first_line, 0)) / tiles.rows_per_tile;
    const Int end_pixel = pixel_at(y.InputAt(end_line - 1, y.taps - 1) + 1);
    const Int end_tile = (end_pixel + (tiles.rows_per_tile - 1)) / tiles.rows_per_tile;
    const Ptr whole_image = Scratch() + first_tile * (-tiles.rows_per_tile * pixels.stride);

    const LinkedArguments arguments(link, whole_image);
    Call(producer.code, arguments.producer, first_tile * tiles.tasks_per_tile,
         end_tile * tiles.tasks_per_tile);
    const auto task_at = [&](Int line) {
      return (image * y.outputs + line) * consumer.image_lines->tasks_per_line;
    };
    Call(consumer.code, arguments.consumer, task_at(first_line), task_at(end_line));
  };
  const int64_t scratch_pixels =
      Reach(y, CeilDiv(y.outputs, bands)) * width + 2 * tiles.rows_per_tile;
  return Kernel{Record(unit, compute_band), window.batch.size * bands,
                producer.cycles.fixed() + consumer.cycles.fixed(), scratch_pixels * pixels.stride};
}

}  // namespace

std::optional<Kernel> Chain(VectorUnit unit, const Kernel& producer, const Kernel& consumer,
                            Link link) {
  // Call cannot pass open sizes on, and even a kernel of fixed sizes may read an open stride.
  if (!producer.row_tiles || !producer.code.sizes.empty() || !consumer.code.sizes.empty()) {
    return std::nullopt;
  }
  if (consumer.image_lines) return ChainToStencil(unit, producer, consumer, link);
  return consumer.input_rows ? ChainToProduct(unit, producer, consumer, link) : std::nullopt;
}

}  // namespace graphwright::jit
