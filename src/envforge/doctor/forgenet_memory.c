/* Estimates the GPU memory that forgenet takes to train a cfg. docs/doctor.md gives the method. */
#include <limits.h>
#include <math.h>
#include <stdint.h>

#include "doctor/job_parts.h"

typedef struct {
    ef_arena *arena;
    fn_sections *cfg;
    const fn_footprint *shapes;
} network;

static bool is(const network *net, size_t index, const char *kind)
{
    return index < net->cfg->count && ef_equal(net->shapes->layers[index].kind, kind);
}

static double outputs_of(const network *net, size_t index)
{
    return fn_extent_count(net->shapes->outputs[index]);
}

static int natural(const network *net, size_t index, const char *key, int fallback)
{
    return fn_section_int(&net->cfg->items[index], key, fallback, 0, INT_MAX);
}

/* The output, and beside it a convolution's result before the activation, the places of the maxima, or a copy
 * of what a shortcut adds. It is NAN for a kind of layer that forgenet lacks. */
static double float_buffers(const network *net, size_t index)
{
    if (is(net, index, "convolutional"))
        return 1 + (natural(net, index, "batch_normalize", 0) ||
                    !ef_equal(fn_section_text(&net->cfg->items[index], "activation", ""), "linear"));
    if (is(net, index, "maxpool"))
        return 2;
    if (is(net, index, "shortcut"))
        return 1 + net->shapes->layers[index].adds_other_channels;
    if (is(net, index, "yolo"))
        return 0;
    return is(net, index, "route") || is(net, index, "upsample") || is(net, index, "dropout") ? 1 : NAN;
}

static bool halves_its_input(const network *net, size_t index)
{
    return is(net, index, "maxpool") && natural(net, index, "stride", 1) == 2 &&
           natural(net, index, "size", 2) == 2;
}

/* With 16-bit tensors, a convolution writes straight into the route, shortcut or pooling after it, and that
 * pooling keeps no places of maxima. */
static double half_buffers(const network *net, size_t index)
{
    size_t next = index + 1;
    if (!is(net, index, "convolutional"))
        return halves_its_input(net, index) ? 1 : float_buffers(net, index);
    bool is_fused = is(net, next, "route") || halves_its_input(net, next) ||
                    (is(net, next, "shortcut") && !net->shapes->layers[next].adds_other_channels);
    return is_fused ? 1 : 2;
}

/* Layers share the memory of their gradients, and frozen ones that of their outputs. So only the most that
 * the sections from `first` up to `end` need at one time counts. */
static double most_live_values(const network *net, size_t first, size_t end)
{
    size_t count = net->cfg->count;
    double *ending = ef_alloc(net->arena, count + 1, sizeof *ending), live = 0, most = 0;
    for (size_t i = first; i < end; i++) {
        if (!is(net, i, "yolo")) {
            size_t reader = net->shapes->layers[i].last_reader;
            ending[is(net, i + 1, "yolo") ? count : reader ? reader : i + 1] += outputs_of(net, i);
            live += outputs_of(net, i);
        }
        most = fmax(most, live);
        live -= ending[i];
    }
    return most;
}

bool ef_estimate_forgenet(ef_arena *arena, fn_sections *cfg, const fn_footprint *shapes,
                          fn_memory_need *in_floats, fn_memory_need *in_halves)
{
    const network net = {arena, cfg, shapes};
    size_t first_trained = 1;
    for (size_t i = 1; i < cfg->count; i++) {
        if (isnan(float_buffers(&net, i)))
            return false;
        if (natural(&net, i, "stopbackward", 0) == 1)
            first_trained = i + 1;
    }
    double floats = 0, halves = 0, weights = 0, trained_weights = 0, workspace = 0, frozen_result = 0;
    for (size_t i = 1; i < cfg->count; i++) {
        weights += shapes->layers[i].weights;
        if (is(&net, i, "convolutional"))
            workspace = fmax(workspace, outputs_of(&net, i - 1) + outputs_of(&net, i));
        if (i < first_trained) {
            frozen_result = fmax(frozen_result, outputs_of(&net, i));
            continue;
        }
        floats += float_buffers(&net, i) * outputs_of(&net, i);
        halves += half_buffers(&net, i) * outputs_of(&net, i);
        trained_weights += shapes->layers[i].weights;
    }
    double shared = 2 * outputs_of(&net, 0) + frozen_result + most_live_values(&net, 1, first_trained) +
                    most_live_values(&net, first_trained, cfg->count);
    /* A weight that learns has its gradient and its velocity, and with ema_alpha its average. */
    int more = fn_section_float(&cfg->items[0], "ema_alpha", 0, 0, 1) > 0 ? 3 : 2;
    double of_weights = (weights + more * trained_weights) * sizeof(float);
    *in_floats = (fn_memory_need){(floats + shared + workspace) * sizeof(float), of_weights};
    /* cuDNN copies no 16-bit tensor into its workspace, but each weight has a copy in 16 bits. */
    *in_halves =
        (fn_memory_need){(halves + shared) * sizeof(uint16_t), of_weights + weights * sizeof(uint16_t)};
    return true;
}
