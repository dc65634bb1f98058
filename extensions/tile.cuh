// Small matrices in shared memory, and how a warp multiplies them.
// Set when compiling: PRECISION, one of the four below. Sums are always kept in float32.
#pragma once
#include "hardware.cuh"

#define FLOAT32 0
#define TF32 1  // stored as float32; the tensor cores read the first 10 bits of the mantissa
#define FLOAT16 2
#define BFLOAT16 3

#if PRECISION == FLOAT32 || PRECISION == TF32
using Number = float;
__device__ inline float widen(Number value) { return value; }
__device__ inline Number narrow(float value) { return value; }
#elif PRECISION == FLOAT16
using Number = unsigned short;  // only the tensor cores ever read these bits
__device__ inline Number narrow(float value) { return float16_bits(value); }
#else
using Number = unsigned short;  // the upper half of a float32
__device__ inline float widen(Number bits) { return __uint_as_float(static_cast<unsigned>(bits) << 16); }
__device__ inline Number narrow(float value) {
  const unsigned bits = __float_as_uint(value);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;  // to nearest, ties to even
}
#endif

// Memory moves in pieces of 16 bytes, so every row of a tensor must be a whole number of them.
constexpr int PIECE = 16 / sizeof(Number);
constexpr int STEP = 2 * PIECE;  // how many terms one matrix instruction adds to each sum
struct alignas(16) Piece { unsigned words[4]; };
struct alignas(2 * sizeof(Number)) Pair { Number first, second; };

// Starts to copy the piece at from[offset] into shared memory, or zeros if it is not `present`.
__device__ inline void copy_piece(Number* to, const Number* __restrict__ from, long long offset, bool present) {
#if __CUDA_ARCH__ >= 800
  copy_async(to, present ? from + offset : from, present ? 16 : 0);
#else
  Piece piece = {};
  if (present) piece = *reinterpret_cast<const Piece*>(from + offset);
  *reinterpret_cast<Piece*>(to) = piece;
#endif
}

// After this, every thread of the block sees every piece.
__device__ inline void finish_copies() {
#if __CUDA_ARCH__ >= 800
  wait_for_copies();
#endif
  __syncthreads();
}

// A matrix in shared memory, stored as strips one piece wide. Eight rows of a strip are 128 adjacent bytes,
// which all 32 banks serve at once. The gaps between strips spread the pieces of one row over the banks too.
template <int ROWS, int COLUMNS>
struct Tile {
  static constexpr int STRIPS = COLUMNS / PIECE, SKEW = STRIPS == 4 ? 2 : 1;
  Piece pieces[STRIPS * (ROWS + 8)];

  __device__ static int offset(int row, unsigned column) {
    const int strip = column / PIECE, within = column % PIECE;
    return (strip * (ROWS + 4) + strip / 2 * SKEW + row) * PIECE + within;
  }
  __device__ Number* at(int row, int column) { return reinterpret_cast<Number*>(pieces) + offset(row, column); }

  // One side of a product, from some corner of the tile on. Its lines are the rows of a left side, or the
  // columns of a right side. The summed index k runs along the tile's rows, or across them.
  template <bool K_ALONG>
  struct Operand {
    static constexpr bool ALONG = K_ALONG;
    const Number* corner;
    __device__ Operand from(int line, int k) const { return {corner + (ALONG ? offset(line, k) : offset(k, line))}; }
  };
  __device__ Operand<true> along(int row, int column) { return {at(row, column)}; }
  __device__ Operand<false> across(int row, int column) { return {at(row, column)}; }
};

// Of each (16, 8) matrix of sums a lane holds four entries. Entry i is in this row and this column.
__device__ inline int sum_row(int i) { return threadIdx.x % 32 / 4 + i / 2 * 8; }
__device__ inline int sum_column(int i) { return threadIdx.x % 4 * 2 + i % 2; }

// multiply() is the work of one warp:  sums[m][n] (16, 8) += a[m] (16, STEP) b[n] (STEP, 8).
// a(m) and b(n) give the operands.
#if PRECISION == FLOAT32 || (PRECISION != FLOAT16 && __CUDA_ARCH__ < 800)
constexpr bool TENSOR_CORES = false;  // none does exact float32, and those of sm_75 know only float16

template <int M, int N, class A, class B>
__device__ inline void multiply(float (&sums)[M][N][4], A a, B b) {
#pragma unroll(decltype(a(0))::ALONG ? STEP : 2)  // along a row, one load serves several k
  for (int k = 0; k < STEP; ++k)
#pragma unroll
    for (int n = 0; n < N; ++n)
#pragma unroll
      for (int m = 0; m < M; ++m) {
        const auto left = a(m).from(sum_row(0), 0);
        const auto right = b(n).from(sum_column(0), 0);
#pragma unroll
        for (int i = 0; i < 4; ++i)
          sums[m][n][i] += widen(*left.from(i / 2 * 8, k).corner) * widen(*right.from(i % 2, k).corner);
      }
}

#else
constexpr bool TENSOR_CORES = true;

// This lane's share of an operand: 4 registers for 16 lines (rows of a), 2 for 8 lines (columns of b).
// Each register is cut from a patch of 8 lines by one piece of k; the lines count first.
template <int COUNT, class Operand>
__device__ inline void load_fragment(unsigned (&fragment)[COUNT], Operand operand) {
  const int lane = threadIdx.x % 32;
  const auto patch = [&](int j) { return operand.from(j % (COUNT / 2) * 8, j / (COUNT / 2) * PIECE); };
  if constexpr (Operand::ALONG) {
    load_matrices<false>(fragment, patch(lane / 8 % COUNT).from(lane % 8, 0).corner);
  } else if constexpr (sizeof(Number) == 2) {
    load_matrices<true>(fragment, patch(lane / 8 % COUNT).from(0, lane % 8).corner);
  } else {  // the hardware transposes only 16-bit numbers
#pragma unroll
    for (int j = 0; j < COUNT; ++j) fragment[j] = __float_as_uint(*patch(j).from(lane / 4, lane % 4).corner);
  }
}

__device__ inline void mma(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
#if PRECISION == TF32
  mma_tf32_k8(c, a, b);
#elif PRECISION == BFLOAT16
  mma_bfloat16_k16(c, a, b);
#elif __CUDA_ARCH__ >= 800
  mma_float16_k16(c, a, b);
#else
  mma_float16_k8(c, a[0], a[1], b[0]);
  mma_float16_k8(c, a[2], a[3], b[1]);
#endif
}

template <int M, int N, class A, class B>
__device__ inline void multiply(float (&sums)[M][N][4], A a, B b) {
  unsigned left[M][4], right[2];
#pragma unroll
  for (int m = 0; m < M; ++m) load_fragment(left[m], a(m));
#pragma unroll
  for (int n = 0; n < N; ++n) {
    load_fragment(right, b(n));
#pragma unroll
    for (int m = 0; m < M; ++m) mma(sums[m][n], left[m], right);
  }
}
#endif
