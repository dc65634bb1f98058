// Included ahead of a kernel's source, this makes it plain C++. It takes the place of hardware.cuh.
// ENTRY(name), after the source, adds the function that driver.cpp calls.
#define HARDWARE_CUH
#include "machine.h"

#define __device__
#define __global__
#define __launch_bounds__(...)
#define __syncthreads block_barrier
#define threadIdx thread_index()
#define blockIdx block_index()

inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }

template <bool TRANSPOSE, int COUNT>
inline void load_matrices(unsigned (&r)[COUNT], const void* row) { warp_load_matrices(r, COUNT, TRANSPOSE, row); }

inline void copy_async(void* to, const void* from, int bytes) { start_copy(to, from, bytes); }

inline void mma_float16_k8(float (&c)[4], unsigned a0, unsigned a1, unsigned b) {
  const unsigned a[2] = {a0, a1};
  warp_multiply(c, a, &b, 1, Format::FLOAT16);
}

#define DEFINE_MMA(name, format)                                                       \
  inline void name(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {    \
    warp_multiply(c, a, b, 2, Format::format);                                         \
  }
DEFINE_MMA(mma_float16_k16, FLOAT16)
DEFINE_MMA(mma_bfloat16_k16, BFLOAT16)
DEFINE_MMA(mma_tf32_k8, TF32)

// As the driver does, read each argument from its address, at the size that the kernel declares.
template <class... Arguments>
__attribute__((no_sanitize_address)) void unpack(void (*kernel)(Arguments...), void** addresses) {
  struct Call {  // braces evaluate from left to right
    Call(void (*kernel)(Arguments...), Arguments... arguments) { kernel(arguments...); }
  };
  Call{kernel, *static_cast<Arguments*>(*addresses++)...};
}

#define ENTRY(name) extern "C" void entry_##name(void** addresses) { unpack(name, addresses); }
