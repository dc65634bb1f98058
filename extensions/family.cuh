// A family of siblings sees one block, a cube 4 cells wide. Siblings, taps and cells all count x slowest.
// Set when compiling: DIM, 2 or 3.
#pragma once

constexpr int SIBLINGS = 1 << DIM, TAPS = DIM == 3 ? 27 : 9, CELLS = 1 << 2 * DIM;

// The cell of the block that a sibling reads through a tap of the kernel.
__device__ inline int cell_of(unsigned sibling, unsigned tap) {
  const int corner = sibling / 4 * 16 + sibling / 2 % 2 * 4 + sibling % 2;
  const int step = tap / 9 * 16 + tap / 3 % 3 * 4 + tap % 3;
  return corner + step;
}

// The row of the node in that cell; negative if there is none.
// around (TAPS, families) lists the families around each family, with -1 for none.
__device__ inline int row_of(const int* __restrict__ around, int families, int family, unsigned cell) {
  unsigned holder = 0, child = 0;
#pragma unroll
  for (int axis = DIM - 1; axis >= 0; --axis) {
    const unsigned place = (cell >> 2 * axis & 3) + 1;  // counted from the corner of the first family around
    holder = 3 * holder + place / 2;
    child = 2 * child + place % 2;
  }
  return around[static_cast<long long>(holder) * families + family] * SIBLINGS + static_cast<int>(child);
}
