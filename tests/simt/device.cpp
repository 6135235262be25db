#include <cstdio>
#include <utility>

#include "tests/simt/runtime.h"

namespace {

cudaError_t last_error = cudaSuccess;

int multiprocessors = 1;

cudaError_t check_ordinal(int ordinal) {
  return ordinal == 0 ? cudaSuccess : simt::fail(cudaErrorInvalidDevice);
}

cudaError_t answer(int* where, int value) {
  *where = value;
  return cudaSuccess;
}

}  // namespace

simt::Activity& simt::activity() {
  static Activity activity;
  return activity;
}

void simt::set_multiprocessors(int count) { multiprocessors = count; }

cudaError_t simt::fail(cudaError_t error) { return last_error = error; }

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorMemoryAllocation) return "out of memory";
  return error >= cudaErrorStreamCaptureUnsupported ? "not permitted in a capture" : "invalid call";
}

cudaError_t cudaGetDeviceCount(int* count) { return answer(count, 1); }
cudaError_t cudaGetDevice(int* ordinal) { return answer(ordinal, 0); }
cudaError_t cudaSetDevice(int ordinal) { return check_ordinal(ordinal); }
cudaError_t cudaDriverGetVersion(int* version) { return answer(version, 0); }
cudaError_t cudaRuntimeGetVersion(int* version) { return answer(version, 0); }

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*attribute*/, int ordinal) {
  *value = multiprocessors;
  return check_ordinal(ordinal);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int ordinal) {
  *properties = {};
  std::snprintf(properties->name, sizeof(properties->name), "host executor (not a GPU)");
  properties->totalGlobalMem = simt::kDeviceBytes;
  properties->multiProcessorCount = multiprocessors;
  properties->l2CacheSize = 64 << 10;
  properties->warpSize = 32;
  return check_ordinal(ordinal);
}

cudaError_t cudaDeviceGetPCIBusId(char* id, int length, int ordinal) {
  std::snprintf(id, length, "none");
  return check_ordinal(ordinal);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  *attributes = {};
  return kernel != nullptr ? cudaSuccess : simt::fail(cudaErrorInvalidValue);
}
