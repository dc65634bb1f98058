// One thread block of a GPU, on the host. It is as unforgiving as the real one is allowed to be:
// - Each CUDA thread is a coroutine. A warp runs on to the next barrier before the next warp starts.
// - Shared memory starts as NaN, and so does the target of an asynchronous copy until it is waited for.
// - Every load and store must be aligned, and inside a tensor of the launch, shared memory or the stack.
// The register layouts are those of the PTX ISA, under "ldmatrix" and "Matrix Fragments for mma.m16n8k8"
// and "mma.m16n8k16".
#include "machine.h"

#include <cuda.h>
#include <setjmp.h>
#include <ucontext.h>

#include <cstdint>
#include <cstring>
#include <vector>

namespace {

struct Span {
  uintptr_t start, bytes;
  bool holds(const void* address, size_t size) const {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - start;
    return offset < bytes && size <= bytes - offset;
  }
};

struct Copy { void* to; const void* from; int bytes; };
enum State { FRESH, AT_WARP, AT_BLOCK, DONE };

struct Thread {
  jmp_buf place;
  State state;
  std::vector<Copy> copies;
  unsigned* registers;  // its part in the warp's instruction
  const void* row;
  float* c;
  const unsigned *a, *b;
};

constexpr int MAX_THREADS = 1024, STACK_BYTES = 1 << 15;
alignas(128) char shared[1 << 18], stacks[MAX_THREADS][STACK_BYTES];
Thread threads[MAX_THREADS];
std::vector<Span> tensors;
Span shared_span;
unsigned current, block;
jmp_buf scheduler;
CUresult status;
void (*kernel)(void**);
void** arguments;

void pause_at(State state) {
  threads[current].state = state;
  if (!_setjmp(threads[current].place)) _longjmp(scheduler, 1);
}

void fail(CUresult error) {
  status = error;
  pause_at(DONE);
}

void thread_main() {
  kernel(arguments);
  pause_at(DONE);
}

// makecontext gives a thread its stack. After that _longjmp switches, for it makes no system call.
__attribute__((noinline)) void resume(unsigned thread) {
  current = thread;
  if (_setjmp(scheduler)) return;
  if (threads[current].state != FRESH) _longjmp(threads[current].place, 1);
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stacks[current];
  context.uc_stack.ss_size = STACK_BYTES;
  makecontext(&context, thread_main, 0);
  setcontext(&context);
}

// Runs a warp up to a barrier of the block, or to its end. Returns whether it ended.
bool run_warp(unsigned first) {
  State state;
  do {
    for (unsigned lane = 0; lane < 32 && !status; ++lane) resume(first + lane);
    state = threads[first].state;
    for (unsigned lane = 0; lane < 32 && !status; ++lane)
      if (threads[first + lane].state != state) status = CUDA_ERROR_ILLEGAL_INSTRUCTION;  // the lanes diverged
  } while (state == AT_WARP && !status);
  return state == DONE;
}

// The last lane to arrive does the whole warp's work.
template <class Work>
void as_warp(Work work) {
  if (current % 32 == 31) work(threads + current - 31);
  pause_at(AT_WARP);
}

bool in_tensor(const void* address, size_t size) {
  for (const Span& tensor : tensors)
    if (tensor.holds(address, size)) return true;
  return false;
}

inline void require(bool inside, const void* address, size_t alignment) {
  if (!inside) fail(CUDA_ERROR_ILLEGAL_ADDRESS);
  if (reinterpret_cast<uintptr_t>(address) % alignment) fail(CUDA_ERROR_MISALIGNED_ADDRESS);
}

inline void touch(const void* address, size_t size, size_t alignment) {
  if (Span{reinterpret_cast<uintptr_t>(stacks[current]), STACK_BYTES}.holds(address, size)) return;
  require(shared_span.holds(address, size) || in_tensor(address, size), address, alignment);
}

float element(unsigned word, int i, Format format) {
  if (format == Format::TF32) return __builtin_bit_cast(float, word & 0xffffe000);
  const unsigned short bits = word >> 16 * i;
  if (format == Format::BFLOAT16) return __builtin_bit_cast(float, static_cast<unsigned>(bits) << 16);
  return __builtin_bit_cast(_Float16, bits);
}

}  // namespace

Index thread_index() { return {current}; }
Index block_index() { return {block}; }
char* shared_memory() { return shared; }
void block_barrier() { pause_at(AT_BLOCK); }
unsigned short float16_bits(float value) { return __builtin_bit_cast(unsigned short, static_cast<_Float16>(value)); }

void start_copy(void* to, const void* from, int bytes) {
  require(shared_span.holds(to, 16), to, 16);
  require(bytes == 0 || in_tensor(from, bytes), from, 16);
  memset(to, 0xff, 16);
  threads[current].copies.push_back({to, from, bytes});
}

void wait_for_copies() {
  for (const Copy& copy : threads[current].copies) memcpy(memset(copy.to, 0, 16), copy.from, copy.bytes);
  threads[current].copies.clear();
}

void warp_load_matrices(unsigned* registers, int count, bool transpose, const void* row) {
  require(shared_span.holds(row, 16), row, 16);  // sm_75 demands this of the unused lanes too
  threads[current].registers = registers;
  threads[current].row = row;
  as_warp([&](Thread* lanes) {
    for (int j = 0; j < count; ++j) {
      unsigned short matrix[8][8];
      for (int i = 0; i < 8; ++i) memcpy(matrix[i], lanes[8 * j + i].row, 16);
      const auto at = [&](int i, int k) -> unsigned { return transpose ? matrix[k][i] : matrix[i][k]; };
      for (int lane = 0; lane < 32; ++lane)
        lanes[lane].registers[j] = at(lane / 4, lane % 4 * 2) | at(lane / 4, lane % 4 * 2 + 1) << 16;
    }
  });
}

void warp_multiply(float* c, const unsigned* a, const unsigned* b, int patches, Format format) {
  threads[current].c = c;
  threads[current].a = a;
  threads[current].b = b;
  as_warp([&](Thread* lanes) {
    const int packed = format == Format::TF32 ? 1 : 2;  // numbers in a register
    float left[16][16] = {}, right[16][8] = {}, product[16][8] = {};
    for (int lane = 0; lane < 32; ++lane)
      for (int patch = 0; patch < patches; ++patch)
        for (int i = 0; i < packed; ++i) {
          const int group = lane / 4, k = (4 * patch + lane % 4) * packed + i;
          left[group][k] = element(lanes[lane].a[2 * patch], i, format);
          left[group + 8][k] = element(lanes[lane].a[2 * patch + 1], i, format);
          right[k][group] = element(lanes[lane].b[patch], i, format);
        }
    for (int row = 0; row < 16; ++row)
      for (int k = 0; k < 16; ++k)
        for (int column = 0; column < 8; ++column) product[row][column] += left[row][k] * right[k][column];
    for (int lane = 0; lane < 32; ++lane)
      for (int i = 0; i < 4; ++i) lanes[lane].c[i] += product[lane / 4 + (i < 2 ? 0 : 8)][lane % 4 * 2 + (i & 1)];
  });
}

CUresult run_grid(void (*entry)(void**), void** addresses, unsigned blocks, unsigned count, unsigned shared_bytes) {
  kernel = entry;
  arguments = addresses;
  shared_span = {reinterpret_cast<uintptr_t>(shared), shared_bytes};
  status = CUDA_SUCCESS;
  for (block = 0; block < blocks && !status; ++block) {
    memset(shared, 0xff, shared_bytes);
    for (unsigned thread = 0; thread < count; ++thread) {
      threads[thread].state = FRESH;
      threads[thread].copies.clear();
    }
    for (unsigned ended = 0; ended < count && !status;) {
      // Odd blocks take their warps backwards, so that a missing barrier shows whichever warp must wait.
      for (unsigned first = 0; first < count; first += 32)
        ended += 32 * run_warp(block % 2 ? count - 32 - first : first);
      if (ended % count && !status) status = CUDA_ERROR_LAUNCH_TIMEOUT;  // some wait at a barrier for ever
    }
  }
  return status;
}

extern "C" {

// The tests list the tensors of the next launch, as pairs of an address and a size.
void allow_tensors(const Span* spans, int count) { tensors.assign(spans, spans + count); }

// Under -fsanitize=kernel-address, the compiler calls these before each load and store of a kernel.
#define WATCH(size)                                                                      \
  void __asan_load##size##_noabort(void* address) { touch(address, size, size); }        \
  void __asan_store##size##_noabort(void* address) { touch(address, size, size); }
WATCH(1) WATCH(2) WATCH(4) WATCH(8) WATCH(16)
void __asan_loadN_noabort(void* address, size_t size) { touch(address, size, 1); }
void __asan_storeN_noabort(void* address, size_t size) { touch(address, size, 1); }
}
