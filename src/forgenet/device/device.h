/* The arithmetic that a network needs, behind one table with a CPU and a CUDA implementation.
 *
 * Tensors and other addresses are in the device's memory, which the host must not touch. A plain `float *`
 * holds one value for each channel, or the sums of the loss.
 * Operations take effect in the order given. One with `add` adds to its result or else overwrites it without
 * reading it. The deltas of parameters are always added to.
 * Operations return nothing: a device keeps its first failure, skips later work, and reports the failure
 * from fn_device_download and fn_device_finish. */
#ifndef FN_DEVICE_DEVICE_H
#define FN_DEVICE_DEVICE_H

#include "../../../kernels/descent.h"
#include "../../../kernels/dropout.h"
#include "../../../kernels/head_loss.h"
#include "base/text.h"
#include "forgenet/device/tensor.h"

/* Kernels and cuDNN index with 32-bit integers. */
enum { FN_MAX_TENSOR = 1 << 30, FN_MAX_CHANNELS = 65536 };

/* The coarsest arithmetic that convolutions may use. Tensors are float32 unless fn_device_uses_blocks.
 * FN_FP32 also forbids a GPU's FFT and large Winograd tiles, which round more coarsely than plain sums. */
typedef enum { FN_FP32, FN_TF32, FN_FP16, FN_BF16, FN_MATH_COUNT } fn_math;

extern const char *const fn_math_names[FN_MATH_COUNT];
extern const char *const fn_activation_names[FN_ACTIVATION_COUNT];
extern const char *const fn_box_loss_names[FN_BOX_LOSS_COUNT];

/* A square window that slides over `in` to give `out`. `padding` is the margin at the top and left.
 * `groups` divides both channel counts of a convolution; pooling ignores it. */
typedef struct {
    fn_shape in, out;
    int size, stride, padding, groups;
} fn_window;

/* The parameters of batch normalisation, with one value per channel in each. The forward pass of training
 * leaves the two saved statistics for the backward pass. */
typedef struct {
    const float *scale, *bias;
    float *rolling_mean, *rolling_variance;
    float *saved_mean, *saved_inverse_deviation;
} fn_norm;

/* `count` channels, starting at `from` in one tensor and at `to` in another. */
typedef struct {
    int from, to, count;
} fn_channel_range;

/* The true boxes of a mini-batch. Image i has those from starts[i] up to starts[i + 1]. */
typedef struct {
    int images;
    const int *starts;
    const fn_truth *items;
} fn_truths;

typedef enum { FN_FORWARD, FN_BACKWARD_DATA, FN_BACKWARD_KERNEL, FN_DIRECTION_COUNT } fn_direction;

/* One pass of the convolution y = x * kernel. It writes the tensor that its direction names, and reads the
 * other two. In a backward pass, y and the written tensor are deltas. */
typedef struct {
    fn_direction direction;
    fn_tensor x, kernel, y;
    bool add; /* always false for FN_FORWARD, and always true for FN_BACKWARD_KERNEL */
} fn_pass;

enum { FN_MAX_ALGORITHMS = 16 };

/* One of a library's convolution algorithms. */
typedef struct {
    const char *name;
    bool halves;      /* it was free to convert the tensors to FP16 */
    bool large_tiles; /* of Winograd's method, which magnify rounding errors */
} fn_algorithm_info;

typedef struct fn_device fn_device;
typedef struct fn_block_ops fn_block_ops;
typedef struct fn_feed_ops fn_feed_ops;

/* Only download, wait and await block the host until the device is done. */
typedef struct {
    void *(*allocate)(fn_device *device, size_t bytes); /* NULL only after a failure */
    void (*release)(fn_device *device, void *memory);
    void (*upload)(fn_device *device, const void *host, fn_tensor x); /* host is free on return */
    void (*download)(fn_device *device, fn_tensor x, void *host);
    void (*wait)(fn_device *device);

    /* `send` starts an upload and `fetch` a download. `await` waits for the last fetch and all before it, and
     * until then the host's memory is in use. They are quickest with memory from `allocate_host`, which
     * returns NULL if it has none. All five may be NULL. */
    void (*send)(fn_device *device, const void *host, fn_tensor x);
    void (*fetch)(fn_device *device, fn_tensor x, void *host);
    void (*await)(fn_device *device);
    void *(*allocate_host)(fn_device *device, size_t bytes);
    void (*release_host)(fn_device *device, void *memory);

    void (*zero)(fn_device *device, fn_tensor x);
    void (*add_scaled)(fn_device *device, float factor, fn_tensor x, fn_tensor y);
    void (*copy_channels)(fn_device *device, fn_channel_range range, bool add, fn_tensor from, fn_tensor to);

    /* Announces a convolution at the largest size that it will have, so that the device can take its working
     * memory before the first iteration. May be NULL. */
    void (*reserve_convolution)(fn_device *device, const fn_window *window, bool training);

    /* The tensors have the shapes of the window and of fn_kernel_shape. */
    void (*convolve)(fn_device *device, const fn_window *window, fn_pass pass);

    /* Runs the pass with one algorithm, numbered below FN_MAX_ALGORITHMS, and not with the fastest. False if
     * `convolve` could not choose that one. Only the checks use it. May be NULL. */
    bool (*convolve_with)(fn_device *device, const fn_window *window, fn_pass pass, int algorithm);

    /* y = activation(x + bias), where y may be x. The backward pass turns dy into dx in place, and does not
     * read x for FN_LINEAR. */
    void (*add_bias)(fn_device *device, const float *bias, fn_activation activation, fn_tensor x,
                     fn_tensor y);
    void (*add_bias_backward)(fn_device *device, const float *bias, fn_activation activation, fn_tensor x,
                              fn_tensor dy, float *dbias);

    /* y = activation(batch normalisation of x). Training uses the statistics of x and updates the rolling
     * ones; outside training y may be x. The backward pass turns dy into dx in place. */
    void (*normalise)(fn_device *device, const fn_norm *norm, fn_activation activation, bool training,
                      fn_tensor x, fn_tensor y);
    void (*normalise_backward)(fn_device *device, const fn_norm *norm, fn_activation activation, fn_tensor x,
                               fn_tensor dy, float *dscale, float *dbias);

    /* The batch normalisation of the device's library, without an activation and never in place. Only the
     * checks use it, since other trainers depend on it. Both may be NULL. */
    void (*library_normalise)(fn_device *device, const fn_norm *norm, bool training, fn_tensor x,
                              fn_tensor y);
    void (*library_normalise_backward)(fn_device *device, const fn_norm *norm, fn_tensor x, fn_tensor dy,
                                       fn_tensor dx, float *dscale, float *dbias);

    /* y = activation(a + b). The backward pass turns dy, in place, into the delta of a and of b. */
    void (*shortcut)(fn_device *device, fn_activation activation, fn_tensor a, fn_tensor b, fn_tensor y);
    void (*shortcut_backward)(fn_device *device, fn_activation activation, fn_tensor a, fn_tensor b,
                              fn_tensor dy);

    /* Multiplies by fn_dropout_factor, which serves for both passes. */
    void (*dropout)(fn_device *device, fn_dropout rule, bool add, fn_tensor x, fn_tensor y);

    /* `winners` gets, for each output, the place of its maximum within the input plane. Its data may be NULL.
     */
    void (*maxpool)(fn_device *device, const fn_window *window, fn_tensor x, fn_tensor y, fn_tensor winners);
    void (*maxpool_backward)(fn_device *device, const fn_window *window, bool add, fn_tensor winners,
                             fn_tensor dy, fn_tensor dx);

    /* The height and width of y are the same whole multiple of those of x. */
    void (*upsample)(fn_device *device, fn_tensor x, fn_tensor y);
    void (*upsample_backward)(fn_device *device, bool add, fn_tensor dy, fn_tensor dx);

    /* Overwrites `delta`, multiplied by the scaler's scale, and adds to FN_SUM_COUNT sums. What the head and
     * the truths point to is on the device. */
    void (*head_loss)(fn_device *device, const fn_head *head, fn_truths truths, const fn_scaler *scaler,
                      fn_tensor values, fn_tensor delta, float *sums);

    /* An update is find_overflow on all deltas, sum_squares on them if the step has a limit, descend on each
     * run of them, and then rescale. `descend` clears the deltas, and after an overflow does nothing else. */
    void (*find_overflow)(fn_device *device, fn_tensor deltas, fn_scaler *scaler);
    void (*sum_squares)(fn_device *device, fn_tensor deltas, fn_scaler *scaler);
    void (*descend)(fn_device *device, fn_step step, const fn_scaler *scaler, fn_tensor deltas,
                    fn_tensor parameters, fn_tensor velocities);
    void (*rescale)(fn_device *device, fn_scaler *scaler);
} fn_device_ops;

/* Each device's own struct starts with this one. */
struct fn_device {
    const fn_device_ops *ops;
    const fn_feed_ops *feed;    /* see feed.h; NULL if the host composes the mini-batches */
    const fn_block_ops *blocks; /* see blocks.h; NULL if all its tensors are floats */
    const char *name;
    int multiprocessors; /* of a GPU */
    size_t replays;      /* of recorded work, so far */
    /* Only the checks set `own_way`. With blocks, 1 and up ask for one of the ways in which our own kernels
     * do a convolution, and -1 for the library's, in place of the fastest. */
    int own_way;
    bool few_blocks; /* the checks also set this, so that a small tensor gives each block of those several
                        tiles */
    size_t own_convolutions; /* that those kernels have done so far */
    bool has_tf32, has_fp16, has_bf16, has_own_convolutions;
    fn_math math;                     /* one that the device has; set it before a network is placed */
    fn_algorithm_info last_algorithm; /* what the last convolution called, if anything; see convolve_with */
    ef_error failure;                 /* its code is EF_OK until something fails */
};

static inline fn_shape fn_kernel_shape(const fn_window *window)
{
    return (fn_shape){window->out.c, window->in.c / window->groups, window->size, window->size};
}

static inline fn_tensor *fn_pass_result(fn_pass *pass)
{
    return pass->direction == FN_FORWARD         ? &pass->y
           : pass->direction == FN_BACKWARD_DATA ? &pass->x
                                                 : &pass->kernel;
}

static inline bool fn_device_has_math(const fn_device *device, fn_math math)
{
    return math == FN_TF32   ? device->has_tf32
           : math == FN_FP16 ? device->has_fp16
           : math == FN_BF16 ? device->has_bf16
                             : true;
}

static inline bool fn_device_failed(const fn_device *device)
{
    return device->failure.code != EF_OK;
}

/* A zeroed tensor with the shape, type and layout of `like`. It lasts until `arena` is freed, so the device
 * must outlive the arena. */
fn_tensor fn_device_allocate(ef_arena *arena, fn_device *device, fn_tensor like);

/* The same, holding a copy of the values on the host that `host` describes. */
fn_tensor fn_device_copy_of(ef_arena *arena, fn_device *device, fn_tensor host);

bool fn_device_download(fn_device *device, fn_tensor x, void *host, ef_error *err);

/* Zeroed host memory for `send` and fn_device_fetch. It lasts until `arena` is freed. `pinned`, if given,
 * says whether it came from allocate_host. */
void *fn_device_host_memory(ef_arena *arena, fn_device *device, size_t bytes, bool *pinned);

/* The values are on the host after fn_device_await or fn_device_finish. */
void fn_device_fetch(fn_device *device, fn_tensor x, void *host);
bool fn_device_await(fn_device *device, ef_error *err);

/* Waits for all work so far, and reports the device's first failure. */
bool fn_device_finish(fn_device *device, ef_error *err);

#endif
