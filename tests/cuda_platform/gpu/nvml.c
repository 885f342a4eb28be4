/* NVML for a node with eight GPUs, which GPU_NAME, GPU_CAPABILITY and GPU_GIB describe.
 * Their cores are always busy, and their memory for GPU_MEMORY_PERCENT of the time. Without that
 * variable, activity is not measured, as on a MIG instance. */
#include <stdio.h>
#include <stdlib.h>

typedef unsigned long Device; /* its index, plus one */
typedef struct { unsigned long long total, free, used; } Memory;
typedef struct { unsigned gpu, memory; } Utilization;

static int number(const char *variable) { return atoi(getenv(variable)); }

int nvmlInit(void) { return 0; }
int nvmlInit_v2(void) { return 0; }
int nvmlInitWithFlags(unsigned flags) { return 0; }
int nvmlShutdown(void) { return 0; }
const char *nvmlErrorString(int code) { return "not simulated"; }

int nvmlDeviceGetCount_v2(unsigned *count) { *count = 8; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device *device) { *device = index + 1; return 0; }
int nvmlDeviceGetIndex(Device device, unsigned *index) { *index = device - 1; return 0; }

int nvmlDeviceGetCudaComputeCapability(Device device, int *major, int *minor) {
  *major = number("GPU_CAPABILITY") / 10;
  *minor = number("GPU_CAPABILITY") % 10;
  return 0;
}

int nvmlDeviceGetName(Device device, char *name, unsigned size) {
  snprintf(name, size, "%s", getenv("GPU_NAME"));
  return 0;
}

int nvmlDeviceGetUUID(Device device, char *uuid, unsigned size) {
  snprintf(uuid, size, "GPU-%lu", device);
  return 0;
}

int nvmlDeviceGetMemoryInfo(Device device, Memory *memory) {
  unsigned long long total = (unsigned long long)number("GPU_GIB") << 30;
  *memory = (Memory){.total = total, .free = total};
  return 0;
}

int nvmlDeviceGetUtilizationRates(Device device, Utilization *rates) {
  if (!getenv("GPU_MEMORY_PERCENT")) return 3; /* NVML_ERROR_NOT_SUPPORTED */
  *rates = (Utilization){.gpu = 100, .memory = number("GPU_MEMORY_PERCENT")};
  return 0;
}

int nvmlSystemGetDriverVersion(char *version, unsigned size) {
  snprintf(version, size, "580.82.07");
  return 0;
}

int nvmlSystemGetCudaDriverVersion(int *version) { *version = 13000; return 0; }
int nvmlSystemGetCudaDriverVersion_v2(int *version) { *version = 13000; return 0; }
