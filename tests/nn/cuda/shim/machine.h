// What the host's stand-in for a GPU (driver.cpp) offers to the kernels that run on it (device.h).
#pragma once

struct Index { unsigned x; };
enum class Format { FLOAT16, BFLOAT16, TF32 };

// Within one CUDA thread these never change, and saying so keeps the kernels' loops tight.
__attribute__((const)) Index thread_index();
__attribute__((const)) Index block_index();
__attribute__((const)) char* shared_memory();

void block_barrier();
void start_copy(void* to, const void* from, int bytes);
void wait_for_copies();
void warp_load_matrices(unsigned* registers, int count, bool transpose, const void* row);
// a has 2 * patches registers and b has patches; each patch is 16 bytes of the summed index.
void warp_multiply(float* c, const unsigned* a, const unsigned* b, int patches, Format format);
unsigned short float16_bits(float value);
