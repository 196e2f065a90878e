// What the generators of the CPU's kernels share.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "backend/kernel/formula.h"
#include "backend/kernel/reducer.h"

namespace graphwright::jit {

struct Kernel {
  Code code;
  Count tasks;
  Count cycles;           // A rough total, to tell whether threads will pay.
  Extent scratch_floats;  // Per thread.

  // Set for a GEMM or a map whose tasks write its result in order, in tiles of whole rows. See
  // chain.h.
  struct RowTiles {
    Axis rows;
    int64_t rows_per_tile;
    int64_t tasks_per_tile;
  };
  std::optional<RowTiles> row_tiles;
  // Set if each of those rows is a product of one row of the input, of which these are the rows.
  std::optional<Axis> input_rows;
  // Set for a stencil whose tasks write its result in order, line by line.
  struct ImageLines {
    ImageWindow window;
    int64_t tasks_per_line;
  };
  std::optional<ImageLines> image_lines;
};

// Code for one block of an axis. Its length is known while recording, so it can be unrolled.
using BlockBody = std::function<void(Int start, int length)>;

// These cut [0, size) into blocks, the last of which may be short, and run `body` on one or on all.
void InBlock(Int index, int64_t size, int block_length, const BlockBody& body);
void ForBlocks(int64_t size, int block_length, const BlockBody& body);

// The elements in each vector of a block: full vectors, then the rest.
std::vector<int> VectorLengths(int block_length);

// The same for a size that may be open, which leaves the number of lanes to the run.
void ForVectors(Int size, const std::function<void(Int start, Int lanes)>& body);
// Runs `body` on block number `index` of `vectors` vectors each. The last vectors may have no
// lanes.
void InVectors(Int index, Extent size, int vectors,
               const std::function<void(Int start, const std::vector<Int>& lanes)>& body);

// What each 32-bit lane of a product's factors holds: a float, two 16-bit integers or four bytes.
enum class Factors { kFloats, kPairs, kBytes };
void AddProduct(Var& sum, Vec input, Vec weight, Factors factors);

// The microkernel of a matrix product. For each k below `depth`, adds `scalar(r, k)` times
// `vector(v, k)` to sum number r * vectors + v.
void AddOuterProducts(std::vector<Var>& sums, int vectors, Int depth,
                      const std::function<Ptr(int r, Int k)>& scalar,
                      const std::function<Vec(int v, Int k)>& vector);

}  // namespace graphwright::jit
