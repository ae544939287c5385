#include "darknet/footprint.h"

#include <limits.h>
#include <math.h>

static const double allowance = 0.8e9, growth_of_random = 1.4;

typedef struct {
    ef_arena *arena;
    fn_footprint *result;
    size_t index; /* of the section; Darknet's number for the layer is one less */
    fn_section *section;
    fn_extent in, out;
    double floats, weights; /* of all layers so far; the first for one image */

    /* In floats for one image. A tensor-core algorithm's workspace holds a transposed copy of the input and
     * the output. Darknet's CUDNN_HALF keeps the largest of each in halves. */
    double workspace, largest_input, largest_output;
} walk;

static fn_extent flat(double count)
{
    return (fn_extent){1, 1, count, 1};
}

static int positive(walk *w, const char *key, int fallback)
{
    return fn_section_int(w->section, key, fallback, 1, INT_MAX);
}

static int natural(walk *w, const char *key, int fallback)
{
    return fn_section_int(w->section, key, fallback, 0, INT_MAX);
}

/* These activations keep their input for the backward pass. */
static int activation_buffers(walk *w)
{
    const char *name = fn_section_text(w->section, "activation", "");
    return ef_ends_with(name, "mish") || ef_equal(name, "swish");
}

static void slide(walk *w, double size, double padding, int stride)
{
    int across = positive(w, "stride_x", stride), down = positive(w, "stride_y", stride);
    w->out.width = floor((w->in.width + padding - size) / across) + 1;
    w->out.height = floor((w->in.height + padding - size) / down) + 1;
    w->out.stride *= across;
}

static void scale(walk *w, double factor)
{
    w->out.width = floor(w->in.width * factor + 1e-9);
    w->out.height = floor(w->in.height * factor + 1e-9);
    w->out.stride /= factor;
}

/* Each of these sets the output, and gives the number of buffers of that size: at least output and gradient.
 */

static double convolutional(walk *w)
{
    int size = positive(w, "size", 1), dilation = positive(w, "dilation", 1);
    double padding = natural(w, "pad", 0) ? floor(size / 2.0) : natural(w, "padding", 0);
    slide(w, (size - 1.0) * dilation + 1, 2 * padding * dilation, positive(w, "stride", 1));
    w->out.channels = positive(w, "filters", 1);
    w->weights += w->in.channels / positive(w, "groups", 1) * w->out.channels * size * size;
    w->workspace = fmax(w->workspace, fn_extent_count(w->in) + fn_extent_count(w->out));
    w->largest_input = fmax(w->largest_input, fn_extent_count(w->in));
    w->largest_output = fmax(w->largest_output, fn_extent_count(w->out));
    return 2 + !!natural(w, "batch_normalize", 0) + activation_buffers(w);
}

static double deconvolutional(walk *w)
{
    double size = positive(w, "size", 1), stride = positive(w, "stride", 1);
    double padding = natural(w, "pad", 0) ? floor(size / 2) : natural(w, "padding", 0);
    w->out = (fn_extent){(w->in.width - 1) * stride + size - 2 * padding,
                         (w->in.height - 1) * stride + size - 2 * padding, positive(w, "filters", 1),
                         w->in.stride / stride};
    w->weights += w->in.channels * w->out.channels * size * size;
    return 2 + 2 * !!natural(w, "batch_normalize", 0);
}

static double local(walk *w)
{
    double size = positive(w, "size", 1);
    slide(w, natural(w, "pad", 0) ? 1 : size, 0, positive(w, "stride", 1));
    w->out.channels = positive(w, "filters", 1);
    w->weights += fn_extent_count(w->out) * w->in.channels * size * size;
    return 2;
}

static double local_avgpool(walk *w)
{
    int stride = positive(w, "stride", 1), size = positive(w, "size", stride);
    slide(w, size, natural(w, "padding", size - 1), stride);
    return 2;
}

/* A maxpool layer also keeps the position of each maximum. */
static double maxpool(walk *w)
{
    if (!natural(w, "maxpool_depth", 0))
        return local_avgpool(w) + 1;
    w->out.channels = positive(w, "out_channels", 1);
    return 3;
}

static double avgpool(walk *w)
{
    w->out = flat(w->in.channels);
    return 2;
}

static double upsample(walk *w)
{
    int stride = fn_section_int(w->section, "stride", 2, -INT_MAX, INT_MAX);
    scale(w, stride < 0 ? -1.0 / stride : stride ? stride : 1);
    return 2;
}

static double reorg(walk *w)
{
    double stride = positive(w, "stride", 1), factor = natural(w, "reverse", 0) ? stride : 1 / stride;
    scale(w, factor);
    w->out.channels = round(w->in.channels / (factor * factor));
    return 2;
}

static double crop(walk *w)
{
    w->out.width = positive(w, "crop_width", 1);
    w->out.height = positive(w, "crop_height", 1);
    return 1;
}

/* The output of the layer that `reference` names, or NULL. */
static const fn_extent *referred(walk *w, double reference)
{
    double section = reference < 0 ? (double)w->index + reference : reference + 1;
    if (section >= 1 && section < (double)w->index) {
        w->result->layers[(size_t)section].last_reader = w->index;
        return &w->result->outputs[(size_t)section];
    }
    w->result->misfit = ef_format(w->arena, "refers to %.0f, which is not an earlier layer", reference);
    return NULL;
}

static fn_numbers references(walk *w, const char *key)
{
    fn_numbers numbers = fn_section_list(w->section, key, true, -INT_MAX, INT_MAX);
    if (!numbers.count)
        w->result->misfit = ef_format(w->arena, "has no list of layers in %s=", key);
    return numbers;
}

static double route(walk *w)
{
    fn_numbers layers = references(w, "layers");
    const fn_extent *from;
    for (size_t i = 0; i < layers.count && (from = referred(w, layers.items[i])); i++) {
        if (i && (from->width != w->out.width || from->height != w->out.height))
            w->result->misfit = ef_format(w->arena, "joins %.0f x %.0f with %.0f x %.0f", w->out.width,
                                          w->out.height, from->width, from->height);
        double channels = (i ? w->out.channels : 0) + from->channels;
        w->out = *from;
        w->out.channels = channels;
    }
    w->out.channels = floor(w->out.channels / positive(w, "groups", 1));
    return 2;
}

/* Darknet adds layers of different shapes without complaint, as its ResNets need. */
static double shortcut(walk *w)
{
    fn_numbers layers = references(w, "from");
    for (size_t i = 0; i < layers.count; i++) {
        const fn_extent *from = referred(w, layers.items[i]);
        w->result->layers[w->index].adds_other_channels |= from && from->channels != w->in.channels;
    }
    return 2 + activation_buffers(w);
}

static double scale_channels(walk *w)
{
    fn_numbers layers = references(w, "from");
    const fn_extent *from = layers.count ? referred(w, layers.items[0]) : NULL;
    if (from)
        w->out = *from;
    return 2;
}

static double implicit(walk *w)
{
    w->out = flat(positive(w, "filters", 128));
    return 2;
}

/* Without cuDNN's help, batch norm keeps its input both as it came and normalised. */
static double dense(walk *w, double inputs, double outputs)
{
    w->weights += inputs * outputs;
    return 2 + 2 * !!natural(w, "batch_normalize", 0);
}

static double connected(walk *w)
{
    w->out = flat(positive(w, "output", 1));
    return dense(w, fn_extent_count(w->in), w->out.channels);
}

/* Three connected layers, and the state of every step. */
static double rnn(walk *w)
{
    int outputs = positive(w, "output", 1);
    double hidden = positive(w, "hidden", outputs);
    w->out = flat(outputs);
    w->floats += hidden * (dense(w, fn_extent_count(w->in), hidden) + dense(w, hidden, hidden) + 1);
    return dense(w, hidden, outputs);
}

/* A connected layer from the input, and one from the state, for each gate. */
static double gated(walk *w, int gates)
{
    w->out = flat(positive(w, "output", 1));
    return 2 + gates * (dense(w, fn_extent_count(w->in), w->out.channels) +
                        dense(w, w->out.channels, w->out.channels));
}

static double gru(walk *w)
{
    return gated(w, 3);
}

static double lstm(walk *w)
{
    return gated(w, 4) + 1;
}

/* The same with convolutions: `count` of them, and `states` buffers more. */
static double recurrent_convolution(walk *w, int count, int states)
{
    double size = positive(w, "size", 3);
    w->out.channels = positive(w, "output", 1);
    w->weights += count * fmax(w->in.channels, w->out.channels) * w->out.channels * size * size;
    return count * (2 + !!natural(w, "batch_normalize", 0)) + states;
}

static double crnn(walk *w)
{
    return recurrent_convolution(w, 3, 1);
}

static double conv_lstm(walk *w)
{
    return recurrent_convolution(w, natural(w, "peephole", 0) ? 11 : 8, 3);
}

/* A kind of layer without a function keeps its input's shape. */
static const struct {
    const char *name, *alias;
    double (*measure)(walk *w);
    double buffers;
} kinds[] = {
    {"convolutional", "conv", convolutional, 0},
    {"deconvolutional", "deconv", deconvolutional, 0},
    {"local", NULL, local, 0},
    {"maxpool", "max", maxpool, 0},
    {"local_avgpool", "local_avg", local_avgpool, 0},
    {"avgpool", "avg", avgpool, 0},
    {"upsample", NULL, upsample, 0},
    {"reorg", "reorg3d", reorg, 0},
    {"crop", NULL, crop, 0},
    {"route", NULL, route, 0},
    {"shortcut", NULL, shortcut, 0},
    {"sam", "scale_channels", scale_channels, 0},
    {"implicit_add", "implicit_mul", implicit, 0},
    {"implicit", NULL, implicit, 0},
    {"connected", "conn", connected, 0},
    {"rnn", NULL, rnn, 0},
    {"gru", NULL, gru, 0},
    {"lstm", NULL, lstm, 0},
    {"crnn", NULL, crnn, 0},
    {"conv_lstm", NULL, conv_lstm, 0},
    {"yolo", NULL, NULL, 3},
    {"Gaussian_yolo", NULL, NULL, 2},
    {"region", NULL, NULL, 2},
    {"detection", NULL, NULL, 2},
    {"softmax", "soft", NULL, 3},
    {"logistic", NULL, NULL, 3},
    {"cost", NULL, NULL, 2},
    {"dropout", NULL, NULL, 1},
    {"batchnorm", NULL, NULL, 4},
    {"activation", NULL, NULL, 2},
    {"l2norm", NULL, NULL, 3},
    {"normalization", "lrn", NULL, 4},
    {"empty", "silence", NULL, 0},
};

static bool measure_layer(walk *w)
{
    size_t k = 0;
    while (k < EF_COUNT(kinds) && !ef_equal(kinds[k].name, w->section->name) &&
           !ef_equal(kinds[k].alias, w->section->name))
        k++;
    w->result->foreign = k == EF_COUNT(kinds);
    if (w->result->foreign)
        return false;
    fn_layer_facts *facts = &w->result->layers[w->index];
    facts->kind = kinds[k].name;
    double weights_before = w->weights;
    double buffers = kinds[k].measure ? kinds[k].measure(w) : kinds[k].buffers,
           count = fn_extent_count(w->out);
    if (!w->result->misfit && (w->out.width < 1 || w->out.height < 1 || w->out.channels < 1))
        w->result->misfit = ef_format(w->arena, "leaves nothing of its %.0f x %.0f x %.0f input", w->in.width,
                                      w->in.height, w->in.channels);
    else if (!w->result->misfit && count > INT_MAX)
        w->result->misfit = "has more outputs than Darknet can count";
    w->floats += buffers * count;
    facts->weights = w->weights - weights_before;
    return !w->result->misfit;
}

static fn_extent input_of(fn_section *net)
{
    fn_extent image = {fn_section_int(net, "width", 0, 0, INT_MAX),
                       fn_section_int(net, "height", 0, 0, INT_MAX),
                       fn_section_int(net, "channels", 0, 0, INT_MAX), 1};
    return fn_extent_count(image) > 0 ? image : flat(fn_section_int(net, "inputs", 0, 0, INT_MAX));
}

static fn_footprint measure(ef_arena *arena, fn_sections *cfg, fn_extent input)
{
    fn_footprint result = {.outputs = ef_alloc(arena, cfg->count, sizeof *result.outputs)};
    if (fn_extent_count(input) < 1) {
        result.misfit = "needs width, height and channels, or inputs";
        return result;
    }
    /* The input is on the GPU twice: as it was loaded, and as the first layer reads it. */
    walk w = {.arena = arena, .result = &result, .out = input, .floats = 2 * fn_extent_count(input)};
    result.layers = ef_alloc(arena, cfg->count, sizeof *result.layers);
    result.outputs[0] = input;
    for (w.index = 1; w.index < cfg->count; w.index++) {
        w.section = &cfg->items[w.index];
        w.in = w.out;
        if (!measure_layer(&w))
            break;
        result.outputs[w.index] = w.out;
    }
    result.known = w.index;
    w.section = &cfg->items[0];
    double floats = w.floats + w.workspace + (w.largest_input + w.largest_output) / 2;
    result.darknet.per_image = floats * positive(&w, "time_steps", 1) * sizeof(float);
    /* Each weight has its update, a copy of both in halves, and with Adam two moments. */
    result.darknet.of_weights = w.weights * (natural(&w, "adam", 0) ? 5 : 3) * sizeof(float);
    return result;
}

fn_footprint fn_footprint_of(ef_arena *arena, fn_sections *cfg)
{
    return measure(arena, cfg, input_of(&cfg->items[0]));
}

fn_footprint fn_largest_footprint_of(ef_arena *arena, fn_sections *cfg)
{
    fn_extent input = input_of(&cfg->items[0]);
    double random = fn_section_float(&cfg->items[cfg->count - 1], "random", 0, 0, 100);
    if (random > 0 && input.width > 1) {
        double growth = random == 1 ? growth_of_random : fmax(random, 1 / random);
        double step = fn_section_int(&cfg->items[0], "resize_step", 32, 1, INT_MAX);
        input.width = step * round(growth * input.width / step + 1);
        input.height = step * round(growth * input.height / step + 1);
    }
    return measure(arena, cfg, input);
}

double fn_training_bytes(const fn_memory_need *need, int mini_batch)
{
    return allowance + need->of_weights + need->per_image * mini_batch;
}
