// The calls of the CUDA driver that octree_edu makes, with the driver's own refusals. NVIDIA's header fixes
// their exported names, their arguments and the constants. A "module" is the path of a host library.
#include <cuda.h>
#include <dlfcn.h>

#include <string>
#include <vector>

CUresult run_grid(void (*entry)(void**), void** addresses, unsigned blocks, unsigned count, unsigned shared_bytes);

struct CUctx_st {};
struct CUfunc_st {
  void (*entry)(void**);
  unsigned shared_limit = 48 * 1024;
};

static CUctx_st primary;
static thread_local std::vector<CUcontext> contexts;
static bool ours() { return !contexts.empty() && contexts.back() == &primary; }

extern "C" {

// The tests set and read these.
int block_shared_bytes;
CUstream last_stream;
int pushed_contexts() { return contexts.size(); }

CUresult cuInit(unsigned flags) { return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS; }

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = error == CUDA_ERROR_ILLEGAL_ADDRESS      ? "an illegal memory access was encountered"
          : error == CUDA_ERROR_MISALIGNED_ADDRESS ? "misaligned address"
                                                   : nullptr;
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = 100 + ordinal;  // a handle need not equal its ordinal
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  *context = &primary;
  return device == 100 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  contexts.push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  if (contexts.empty()) return CUDA_ERROR_INVALID_CONTEXT;
  *context = contexts.back();
  contexts.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  if (!ours()) return CUDA_ERROR_INVALID_CONTEXT;
  *module = static_cast<CUmodule>(dlopen(static_cast<const char*>(image), RTLD_NOW));
  return *module ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  void* entry = dlsym(module, (std::string("entry_") + name).c_str());
  if (!entry) return CUDA_ERROR_NOT_FOUND;
  *function = new CUfunc_st{reinterpret_cast<void (*)(void**)>(entry)};
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value > block_shared_bytes)
    return CUDA_ERROR_INVALID_VALUE;
  function->shared_limit = value;
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* count, CUfunction, int, size_t shared_bytes) {
  *count = shared_bytes ? block_shared_bytes / shared_bytes : 16;
  return ours() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned threads,
                        unsigned threads_y, unsigned threads_z, unsigned shared_bytes, CUstream stream,
                        void** addresses, void** extra) {
  if (!ours()) return CUDA_ERROR_INVALID_CONTEXT;
  const bool flat = blocks_y == 1 && blocks_z == 1 && threads_y == 1 && threads_z == 1;
  if (!flat || !blocks || !threads || threads % 32 || threads > 1024 || shared_bytes > function->shared_limit || extra)
    return CUDA_ERROR_INVALID_VALUE;
  last_stream = stream;
  return run_grid(function->entry, addresses, blocks, threads, shared_bytes);
}
}
