#include "forgenet/cuda/cuda_narrow.h"

#include "../../../kernels/tile_launch.h"
#include "forgenet/cuda/cuda_launch.h"
#include "forgenet/cuda/cuda_memory.h"

enum { PACK_BYTES = 16, FEW_BLOCKS = 2 };

typedef struct {
    fn_kernel kernel;
    bool is_delta;
    int scaling, in, out, shared_packs;
} narrow_kernel;

#define PASS(scaling, in, out)                                                                               \
    {FN_KERNEL_narrow_##scaling##_##in##_##out, false, scaling, in, out, FN_PASS_PACKS(scaling, in, out)},
#define DELTA(scaling, in, out)                                                                              \
    {FN_KERNEL_narrow_delta_##scaling##_##in##_##out,                                                        \
     true,                                                                                                   \
     scaling,                                                                                                \
     in,                                                                                                     \
     out,                                                                                                    \
     FN_DELTA_PACKS(scaling, in, out)},
static const narrow_kernel kernels[] = {FN_NARROW_PASSES(PASS) FN_NARROW_LAYERS(DELTA)};

/* The driver refuses more shared memory than the GPU has. */
void fn_narrow_start(fn_cuda *cuda)
{
    fn_gpu *gpu = &cuda->gpu;
    for (const narrow_kernel *k = kernels;
         cuda->device.has_own_convolutions && k < kernels + EF_COUNT(kernels); k++)
        if (gpu->driver->api.cuFuncSetAttribute(gpu->kernels[k->kernel],
                                                FN_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                                k->shared_packs * PACK_BYTES) == 0)
            gpu->shared_bytes[k->kernel] = k->shared_packs * PACK_BYTES;
}

static const narrow_kernel *kernel_for(const fn_block *block, fn_direction direction)
{
    const fn_window *w = &block->window;
    if (block->x.type != FN_BFLOAT16 || w->size != 3 || w->padding != 1 || w->stride > 2 || w->groups != 1)
        return NULL;
    bool reversed = direction == FN_BACKWARD_DATA;
    int scaling = w->stride == 1 ? FN_SAME : reversed ? FN_UP : FN_DOWN;
    int in = reversed ? block->convolved.pitch : block->x.pitch,
        out = reversed ? block->x.pitch : block->convolved.pitch;
    for (const narrow_kernel *k = kernels; k < kernels + EF_COUNT(kernels); k++)
        if (k->is_delta == (direction == FN_BACKWARD_KERNEL) && k->scaling == scaling && k->in == in &&
            k->out == out)
            return k;
    return NULL;
}

bool fn_narrow_needs_transposed(const fn_block *block)
{
    return kernel_for(block, FN_BACKWARD_DATA) != NULL;
}

bool fn_narrow_suits(const fn_cuda *cuda, const fn_block *block, fn_direction direction)
{
    const narrow_kernel *k = kernel_for(block, direction);
    return k && cuda->gpu.shared_bytes[k->kernel];
}

/* The tiles always cover the convolved values. */
static fn_tiling tiling_of(const fn_block *block, fn_shape in, fn_shape out, int rows)
{
    fn_shape covered = block->window.out;
    int across = fn_divide_up(covered.w, FN_TILE_SIDE), down = fn_divide_up(covered.h, rows);
    return (fn_tiling){in.h, in.w, out.h, out.w, across, down, covered.n * across * down, 0};
}

int fn_own_grid(const fn_cuda *cuda, int useful, int per_multiprocessor)
{
    int most = cuda->device.few_blocks ? FEW_BLOCKS : cuda->gpu.multiprocessors * per_multiprocessor;
    return useful < most ? useful : most;
}

static void run_pass(fn_cuda *cuda, const fn_block *block, const narrow_kernel *k, fn_tensor from,
                     void *kernel, bool add, fn_tensor to, fn_channel_sums sums)
{
    fn_tiling tiling = tiling_of(block, from.shape, to.shape, FN_PASS_ROWS(k->scaling));
    tiling.lines = (int)(fn_tensor_bytes(from) / 128);
    fn_cuda_launch(&cuda->device, k->kernel, fn_own_grid(cuda, tiling.tiles, FN_PASS_BLOCKS(k->in, k->out)),
                   (void *[]){&tiling, &from.data, &kernel, &(int){add}, &to.data, &to.shape.c, &sums});
}

void fn_narrow_forward(fn_cuda *cuda, const fn_block *block, bool moments)
{
    run_pass(cuda, block, kernel_for(block, FN_FORWARD), block->x, block->packed, false, block->convolved,
             moments ? cuda->sums : (fn_channel_sums){0});
}

void fn_narrow_backward(fn_cuda *cuda, const fn_block *block, void *transposed, bool add, void *dx)
{
    fn_tensor to = block->x;
    to.data = dx;
    run_pass(cuda, block, kernel_for(block, FN_BACKWARD_DATA), block->convolved, transposed, add, to,
             (fn_channel_sums){0});
}

void fn_narrow_add_kernel_delta(fn_cuda *cuda, const fn_block *block, float *sum)
{
    const narrow_kernel *k = kernel_for(block, FN_BACKWARD_KERNEL);
    fn_window w = block->window;
    fn_tiling tiling = tiling_of(block, w.in, w.out, FN_TILE_SIDE);
    int grid = fn_own_grid(cuda, fn_divide_up(tiling.tiles, FN_DELTA_TEAMS(k->in, k->out)), 1);
    int teams = grid * FN_DELTA_TEAMS(k->in, k->out),
        floats = FN_DELTA_PARTS(k->in, k->out) * FN_DELTA_PART_FLOATS;
    void *partials = fn_cuda_grow(cuda, &cuda->workspace, (size_t)teams * floats * sizeof(float));
    void *x = block->x.data, *dy = block->convolved.data;
    fn_cuda_launch(&cuda->device, k->kernel, grid, (void *[]){&tiling, &x, &dy, &partials});
    FN_LAUNCH_BLOCKS(&cuda->device, add_narrow_delta, floats / FN_WARP, &teams, &(int){k->in}, &w.in.c,
                     &w.out.c, &partials, &sum);
}
