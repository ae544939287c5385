/* NVIDIA's declarations: the real headers with FN_REAL_HEADERS, and otherwise forgenet's own tables.
 * In the first case the compiler holds every signature and number of the simulation to the real one. */
#ifndef SIM_NVIDIA_H
#define SIM_NVIDIA_H

#ifdef FN_REAL_HEADERS
#include "real_nvidia.h"
#define SIM_CONSTANT(name, value) _Static_assert((name) == (value), #name);
#else
#define SIM_CONSTANT(name, value) enum { name = (value) }; // NOLINT(bugprone-macro-parentheses)
#endif

#include "forgenet/cuda/nvidia_api.h"

#define SIM_DRIVER_ERRORS(X)                                                                                 \
    X(CUDA_SUCCESS, 0)                                                                                       \
    X(CUDA_ERROR_INVALID_VALUE, 1)                                                                           \
    X(CUDA_ERROR_NOT_INITIALIZED, 3)                                                                         \
    X(CUDA_ERROR_INVALID_DEVICE, 101)                                                                        \
    X(CUDA_ERROR_INVALID_IMAGE, 200)                                                                         \
    X(CUDA_ERROR_INVALID_CONTEXT, 201)                                                                       \
    X(CUDA_ERROR_NO_BINARY_FOR_GPU, 209)                                                                     \
    X(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)                                                               \
    X(CUDA_ERROR_INVALID_HANDLE, 400)                                                                        \
    X(CUDA_ERROR_ILLEGAL_STATE, 401)                                                                         \
    X(CUDA_ERROR_NOT_FOUND, 500)                                                                             \
    X(CUDA_ERROR_NOT_READY, 600)                                                                             \
    X(CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                                                       \
    X(CUDA_ERROR_LAUNCH_FAILED, 719)                                                                         \
    X(CUDA_ERROR_NOT_SUPPORTED, 801)                                                                         \
    X(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803)                                                                \
    X(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900)                                                            \
    X(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, 901)                                                            \
    X(CUDA_ERROR_STREAM_CAPTURE_MERGE, 902)                                                                  \
    X(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, 903)                                                              \
    X(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, 904)                                                               \
    X(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, 905)                                                              \
    X(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906)                                                               \
    X(CUDA_ERROR_CAPTURED_EVENT, 907)                                                                        \
    X(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, 908)

SIM_DRIVER_ERRORS(SIM_CONSTANT)
FN_CONSTANTS(SIM_CONSTANT)

#define SIM_DECLARE(result, symbol, parameters) result symbol parameters;
FN_DRIVER_FUNCTIONS(SIM_DECLARE)
FN_GRAPH_FUNCTIONS(SIM_DECLARE)
FN_CUBLAS_FUNCTIONS(SIM_DECLARE)
FN_CUDNN_FUNCTIONS(SIM_DECLARE)
FN_CUDNN_9_FUNCTIONS(SIM_DECLARE)

#if !defined FN_REAL_HEADERS || CUDNN_MAJOR >= 9
#define SIM_HAS_BACKEND 1
FN_BACKEND_CONSTANTS(SIM_CONSTANT)
FN_CUDNN_BACKEND_FUNCTIONS(SIM_DECLARE)
#else
#define SIM_HAS_BACKEND 0
#endif

#endif
