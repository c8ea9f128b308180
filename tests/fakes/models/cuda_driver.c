/* A fake libcuda.so.1 with one GPU. It is too old for any CUDA runtime, and runs no kernel. */
#include <stdio.h>
#include <stdlib.h>

int cuInit(unsigned flags) {
    const char *result = getenv("FAKE_CUINIT_RESULT");
    return result ? atoi(result) : 0;
}

int cuDriverGetVersion(int *version) {
    *version = 10020;
    return 0;
}

int cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return 0;
}

int cuDeviceGetName(char *name, int length, int device) {
    snprintf(name, length, "Fake GPU %s", getenv("CUDA_VISIBLE_DEVICES"));
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == 75 ? 6 : 1;
    return 0;
}
