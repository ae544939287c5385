/* Compiles only if forgenet's declarations match NVIDIA's headers. Without those it checks nothing,
 * so test_forgenet_releases.py defines FN_REAL_HEADERS, and also confirms that a wrong declaration fails. */
#ifdef FN_REAL_HEADERS

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#include "simulation/real_nvidia.h"

#include "forgenet/cuda/nvidia_api.h"

#define SAME_SIGNATURE(result, symbol, parameters)                                                           \
    _Static_assert(__builtin_types_compatible_p(__typeof__(symbol), result parameters), #symbol);
FN_DRIVER_FUNCTIONS(SAME_SIGNATURE)
FN_CUBLAS_FUNCTIONS(SAME_SIGNATURE)
FN_CUDNN_FUNCTIONS(SAME_SIGNATURE)
FN_NVRTC_FUNCTIONS(SAME_SIGNATURE)
FN_NVRTC_CUBIN_FUNCTIONS(SAME_SIGNATURE)

#define SAME_VALUE(name, value) _Static_assert((name) == (value), #name);
FN_CONSTANTS(SAME_VALUE)
SAME_VALUE(CUDA_SUCCESS, 0)
SAME_VALUE(NVRTC_SUCCESS, 0)
SAME_VALUE(CUBLAS_STATUS_SUCCESS, 0)
SAME_VALUE(CUDNN_STATUS_SUCCESS, 0)
SAME_VALUE(CUDNN_STATUS_NOT_SUPPORTED,
           CUDNN_MAJOR < 9 ? (int)FN_CUDNN_8_NOT_SUPPORTED : (int)FN_CUDNN_9_NOT_SUPPORTED)
#if CUDNN_MAJOR >= 9
FN_CUDNN_9_FUNCTIONS(SAME_SIGNATURE)
FN_CUDNN_BACKEND_FUNCTIONS(SAME_SIGNATURE)
FN_BACKEND_CONSTANTS(SAME_VALUE)
SAME_VALUE(CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED, (int)FN_CUDNN_9_DEVICE_ALLOCATION_FAILED)
#else
SAME_VALUE(CUDNN_STATUS_ALLOC_FAILED, (int)FN_CUDNN_8_ALLOC_FAILED)
#endif
#if CUDA_VERSION >= 11040
FN_GRAPH_FUNCTIONS(SAME_SIGNATURE)
#endif
#if CUDA_VERSION >= 11080
FN_LAUNCH_FUNCTIONS(SAME_SIGNATURE)
SAME_VALUE(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
           (int)FN_CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
SAME_VALUE(sizeof(CUlaunchAttribute), sizeof(fn_launch_attribute))
SAME_VALUE(offsetof(CUlaunchAttribute, value), offsetof(fn_launch_attribute, value))
SAME_VALUE(offsetof(CUlaunchConfig, hStream), offsetof(fn_launch_settings, stream))
SAME_VALUE(offsetof(CUlaunchConfig, numAttrs), offsetof(fn_launch_settings, attribute_count))
#endif
#if CUDNN_MAJOR >= 8
SAME_VALUE(CUDNN_FMA_MATH, (int)FN_CUDNN_FMA_MATH)
#endif

/* The build that ships takes each enum for an int, and each handle for a pointer. */
#undef FN_ENUM
#undef FN_HANDLE
#undef FN_RANKING
#define FN_ENUM(real) __typeof__(char[sizeof(real) == sizeof(int) ? 1 : -1]) *
#define FN_HANDLE(real)                                                                                      \
    __typeof__(char[sizeof(*(real *)0 == NULL) && sizeof(real) == sizeof(void *) ? 1 : -1]) *
#define FN_RANKING(real) real
struct sizes {
    FN_DRIVER_FUNCTIONS(FN_DECLARE_FUNCTION)
    FN_CUBLAS_FUNCTIONS(FN_DECLARE_FUNCTION)
    FN_CUDNN_FUNCTIONS(FN_DECLARE_FUNCTION)
    FN_NVRTC_FUNCTIONS(FN_DECLARE_FUNCTION)
};

#define SAME_LAYOUT(real)                                                                                    \
    _Static_assert(sizeof(real) == sizeof(fn_algorithm_rank) &&                                              \
                       offsetof(real, algo) == offsetof(fn_algorithm_rank, algo) &&                          \
                       offsetof(real, status) == offsetof(fn_algorithm_rank, status),                        \
                   #real);
SAME_LAYOUT(cudnnConvolutionFwdAlgoPerf_t)
SAME_LAYOUT(cudnnConvolutionBwdDataAlgoPerf_t)
SAME_LAYOUT(cudnnConvolutionBwdFilterAlgoPerf_t)

#endif
