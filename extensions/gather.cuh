// Brings the blocks of a group of families into shared memory: in 3D, 64 rows a family where its eight
// siblings, each on its own, would fetch 216. Set when compiling: THREADS, the size of a thread block.
#pragma once
#include "family.cuh"
#include "tile.cuh"

constexpr int GROUP = 16;  // families: one for each row of a matrix instruction
constexpr int WARPS = THREADS / 32;
using Blocks = Tile<CELLS * GROUP, STEP>;  // row cell * GROUP + family; STEP channels at a time

// The first few warps take turns at the cells. In a warp, two lanes serve each family, with a piece each.
struct Gather {
  static constexpr int LOADERS = WARPS >= 8 ? 8 : WARPS >= 4 ? 4 : 2, TURNS = CELLS / LOADERS;
  const unsigned warp = threadIdx.x / 32, family = threadIdx.x % 32 / 2, column = threadIdx.x % 2 * PIECE;
  int rows[TURNS];

  __device__ unsigned cell(int turn) const { return turn * LOADERS + warp % LOADERS; }

  __device__ void find(const int* __restrict__ around, int families, int first_family) {
    const bool present = warp < LOADERS && first_family + family < families;
#pragma unroll
    for (int turn = 0; turn < TURNS; ++turn)
      rows[turn] = present ? row_of(around, families, first_family + family, cell(turn)) : -1;
  }

  // x (N, channels). Missing nodes, and channels past the last, read as zeros.
  __device__ void copy(Blocks& blocks, const Number* __restrict__ x, int channels, int first_channel) const {
    if (warp >= LOADERS) return;
    const int channel = first_channel + column;
#pragma unroll
    for (int turn = 0; turn < TURNS; ++turn)
      copy_piece(blocks.at(cell(turn) * GROUP + family, column), x,
                 static_cast<long long>(rows[turn]) * channels + channel, rows[turn] >= 0 && channel < channels);
  }
};
