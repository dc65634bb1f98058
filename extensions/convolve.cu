// The convolution:  y[node] = sum over taps of  x[neighbor(node, tap)] @ weight[tap].
// With FLIP it is the input's gradient: the same sum, with the taps reversed and each matrix transposed.
//
// A thread block computes WIDTH channels for a group of 16 families. It walks through the input channels,
// STEP at a time: copy the blocks and the weights to shared memory, then multiply them tap by tap.
#include "gather.cuh"

constexpr int M = SIBLINGS / WARPS, N = WIDTH / 8;  // a warp takes M of the siblings, in all 16 families
constexpr int TAP_ROWS = FLIP ? WIDTH : STEP, TAP_COLUMNS = FLIP ? STEP : WIDTH;
using Weights = Tile<TAPS * TAP_ROWS, TAP_COLUMNS>;

struct Shared {
  Blocks blocks;
  Weights weights;
};
static_assert(sizeof(Shared) <= SHARED_BYTES && M * WARPS == SIBLINGS, "the launch does not fit the kernel");

// The same window of every tap's matrix in weight (TAPS, rows, columns). A thread keeps its place in it.
__device__ inline void copy_weights(Weights& tile, const Number* __restrict__ weight, int rows, int columns,
                                    int first_row, int first_column) {
  constexpr int PIECES = TAP_ROWS * Weights::STRIPS, AT_ONCE = THREADS / PIECES;
  const int row = threadIdx.x % PIECES / Weights::STRIPS, column = threadIdx.x % Weights::STRIPS * PIECE;
  const bool present = first_row + row < rows && first_column + column < columns;
  const long long matrix = static_cast<long long>(rows) * columns;
  int tap = threadIdx.x / PIECES;
  long long offset = tap * matrix + static_cast<long long>(first_row + row) * columns + first_column + column;
#pragma unroll 9
  for (int turn = 0; turn * AT_ONCE < TAPS; ++turn, tap += AT_ONCE, offset += AT_ONCE * matrix)
    if (tap < TAPS) copy_piece(tile.at(tap * TAP_ROWS + row, column), weight, offset, present);
}

// Shared memory limits how many thread blocks a processor holds. They may use all of its registers.
constexpr int RESIDENT = __CUDA_ARCH__ < 800 ? 1 : WIDTH <= 16 ? 4 : WIDTH == 32 ? 3 : 2;

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) convolve(
    Number* __restrict__ y,             // (families * SIBLINGS, outputs)
    const Number* __restrict__ x,       // (families * SIBLINGS, inputs)
    const Number* __restrict__ weight,  // (TAPS, inputs, outputs); with FLIP, (TAPS, outputs, inputs)
    const int* __restrict__ around,     // (TAPS, families)
    int families, int inputs, int outputs) {
  Shared& shared = *reinterpret_cast<Shared*>(shared_memory());
  const int slices = (outputs + WIDTH - 1) / WIDTH;  // these run side by side, and share x in the cache
  const int first_output = blockIdx.x % slices * WIDTH, first_family = blockIdx.x / slices * GROUP;
  const unsigned first_sibling = threadIdx.x / 32 * M;

  Gather gather;
  gather.find(around, families, first_family);
  float sums[M][N][4] = {};

  for (int first_input = 0; first_input < inputs; first_input += STEP) {
    gather.copy(shared.blocks, x, inputs, first_input);
    if (FLIP) copy_weights(shared.weights, weight, outputs, inputs, first_output, first_input);
    else copy_weights(shared.weights, weight, inputs, outputs, first_input, first_output);
    finish_copies();

#pragma unroll(TENSOR_CORES ? TAPS : 1)
    for (int tap = 0; tap < TAPS; ++tap) {
      const auto features = [&](int m) { return shared.blocks.along(cell_of(first_sibling + m, tap) * GROUP, 0); };
      const auto plain = [&](int n) { return shared.weights.across(tap * STEP, 8 * n); };
      const auto flipped = [&](int n) { return shared.weights.along((TAPS - 1 - tap) * WIDTH + 8 * n, 0); };
      if (FLIP) multiply(sums, features, flipped);
      else multiply(sums, features, plain);
    }
    __syncthreads();  // nobody may overwrite the tiles while another warp still reads them
  }

#pragma unroll
  for (int m = 0; m < M; ++m)
#pragma unroll
    for (int n = 0; n < N; ++n)
#pragma unroll
      for (int i = 0; i < 4; i += 2) {
        const int family = first_family + sum_row(i), output = first_output + 8 * n + sum_column(i);
        const long long row = static_cast<long long>(family) * SIBLINGS + first_sibling + m;
        if (family < families && output < outputs)
          *reinterpret_cast<Pair*>(y + row * outputs + output) = {narrow(sums[m][n][i]), narrow(sums[m][n][i + 1])};
      }
}
