// The weight's gradient:  result[tap] = sum over nodes of  outer(x[neighbor(node, tap)], grad[node]).
//
// A thread block computes STEP inputs by WIDTH outputs, for all taps, over its share of the families. The
// caller adds up the shares; without atomic additions, every run gives the same bits.
#include "gather.cuh"

constexpr int M = WIDTH / 16, PER_TAP = STEP / 8, N = 3 * PER_TAP;  // a warp takes three taps
using Grads = Tile<SIBLINGS * GROUP, WIDTH>;                        // row sibling * GROUP + family

struct Shared {
  Blocks blocks;
  Grads grads;
};
static_assert(sizeof(Shared) <= SHARED_BYTES && 3 * WARPS == TAPS, "the launch does not fit the kernel");

// How many thread blocks a processor should hold. This caps the registers of a thread.
constexpr int RESIDENT = __CUDA_ARCH__ < 800 ? 1 : 2;

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) weight_gradient(
    float* __restrict__ result,       // (shares, TAPS, inputs, outputs)
    const Number* __restrict__ x,     // (families * SIBLINGS, inputs)
    const Number* __restrict__ grad,  // (families * SIBLINGS, outputs)
    const int* __restrict__ around,   // (TAPS, families)
    int families, int inputs, int outputs, int shares) {
  Shared& shared = *reinterpret_cast<Shared*>(shared_memory());
  const int slices = (outputs + WIDTH - 1) / WIDTH, steps = (inputs + STEP - 1) / STEP;
  const int first_output = blockIdx.x % slices * WIDTH, first_input = blockIdx.x / slices % steps * STEP;
  const int share = blockIdx.x / slices / steps;
  const unsigned first_tap = threadIdx.x / 32 * 3;

  Gather gather;
  gather.find(around, families, share * GROUP);
  float sums[M][N][4] = {};

  for (int first_family = share * GROUP; first_family < families; first_family += shares * GROUP) {
    gather.copy(shared.blocks, x, inputs, first_input);
#pragma unroll 2
    for (unsigned piece = threadIdx.x; piece < SIBLINGS * GROUP * Grads::STRIPS; piece += THREADS) {
      const int place = piece / Grads::STRIPS, column = piece % Grads::STRIPS * PIECE;
      const int family = first_family + place % GROUP, output = first_output + column;
      const long long row = static_cast<long long>(family) * SIBLINGS + place / GROUP;
      copy_piece(shared.grads.at(place, column), grad, row * outputs + output, family < families && output < outputs);
    }
    gather.find(around, families, first_family + shares * GROUP);  // the next rows arrive meanwhile
    finish_copies();

#pragma unroll 1
    for (int sibling = 0; sibling < SIBLINGS; ++sibling)
#pragma unroll(TENSOR_CORES ? 2 : 1)
      for (int family = 0; family < GROUP; family += STEP) {  // here the sum runs over the families
        const int first_cell = cell_of(sibling, first_tap);  // the other two taps read the next two cells
        const auto grads = [&](int m) { return shared.grads.across(sibling * GROUP + family, 16 * m); };
        const auto features = [&](int n) {
          return shared.blocks.across((first_cell + n / PER_TAP) * GROUP + family, n % PER_TAP * 8);
        };
        multiply(sums, grads, features);
      }
    __syncthreads();  // nobody may overwrite the tiles while another warp still reads them
  }

#pragma unroll
  for (int m = 0; m < M; ++m)
#pragma unroll
    for (int n = 0; n < N; ++n)
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int input = first_input + n % PER_TAP * 8 + sum_column(i), output = first_output + 16 * m + sum_row(i);
        const long long matrix = share * TAPS + first_tap + n / PER_TAP;
        if (input < inputs && output < outputs) result[(matrix * inputs + input) * outputs + output] = sums[m][n][i];
      }
}
