// The families around each family of a level, from the same table of the level above.
// Two families are neighbors if their parents are. One thread for each parent and tap.
#include "family.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) neighbors(
    int* __restrict__ around,              // (TAPS, families), the result
    const int* __restrict__ around_above,  // (TAPS, parents / SIBLINGS); null if the parents are roots
    const bool* __restrict__ split,        // (parents,): which nodes of the level above have a family
    const int* __restrict__ counted,       // (parents,): the running count of split
    int families, int parents) {
  const long long parent = static_cast<long long>(blockIdx.x / TAPS) * THREADS + threadIdx.x;
  const int tap = blockIdx.x % TAPS;
  if (parent >= parents || !split[parent]) return;

  int row = tap == TAPS / 2 ? parent : -1;  // a root has no neighbor but itself
  if (around_above) row = row_of(around_above, parents / SIBLINGS, parent / SIBLINGS, cell_of(parent % SIBLINGS, tap));
  around[static_cast<long long>(tap) * families + counted[parent] - 1] = row >= 0 && split[row] ? counted[row] - 1 : -1;
}
