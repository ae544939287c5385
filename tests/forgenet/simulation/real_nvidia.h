/* NVIDIA's own headers, for the builds that define FN_REAL_HEADERS. */
#ifndef SIM_REAL_NVIDIA_H
#define SIM_REAL_NVIDIA_H

#include <cublas_v2.h>
#include <cuda.h>
#include <cudnn.h>
#include <nvrtc.h>

#if CUDNN_MAJOR < 8 /* it has no backend API, whose table is then never filled */
typedef void *cudnnBackendDescriptor_t;
typedef int cudnnBackendDescriptorType_t, cudnnBackendAttributeName_t, cudnnBackendAttributeType_t;
#endif

#endif
