/* The blocks of `check numerics`. Each runs several times with fresh inputs, so that whatever one run leaves
 * behind spoils the next. */
#include "forgenet/check/block_oracle.h"
#include "forgenet/check/numerics.h"

/* The floats are sums of exact values, but a GPU's activations are its quick forms. */
#define FLOATS_TOLERANCE 1e-3

/* A graph is captured in the second run, so only the third can show that it reads its inputs afresh. */
enum { RUNS = 2, REPLAYED_RUNS = 3 };

enum {
    BIAS_ONLY = 1 << 0,
    RESIDUAL = 1 << 1,
    ROUTED = 1 << 2,   /* two more links: the upper channels, and all of them into a wider tensor */
    POOLED = 1 << 3,   /* one more link; see fn_link for what it needs */
    UNSTORED = 1 << 4, /* without the link to the layer's own output */
    ADDING = 1 << 5,   /* to the deltas of x and the residual */
    FIRST = 1 << 6,    /* x has no delta */
    REPLAYED = 1 << 7,
    FILLING = 1 << 8, /* the images are those for each multiprocessor, and the GPU is used as in training */
};

/* The input, filters, size, stride, padding and groups; the activation; and what else the block has. */
static const struct {
    fn_convolution_shape shape;
    fn_activation activation;
    int traits;
} cases[] = {
    /* Layers of yolov4-tiny, yolov4 and yolov7-tiny. */
    {{{2, 3, 30, 34}, 32, 3, 2, 1, 1}, FN_LEAKY, FIRST},
    {{{2, 3, 14, 18}, 32, 3, 1, 1, 1}, FN_MISH, FIRST},
    {{{2, 32, 14, 14}, 64, 3, 2, 1, 1}, FN_LEAKY, 0},
    {{{2, 64, 9, 7}, 64, 3, 1, 1, 1}, FN_LEAKY, ROUTED | POOLED | ADDING | REPLAYED},
    {{{2, 32, 10, 12}, 32, 3, 1, 1, 1}, FN_MISH, RESIDUAL | ADDING | REPLAYED},
    {{{2, 128, 6, 6}, 64, 1, 1, 0, 1}, FN_SWISH, RESIDUAL | ROUTED | UNSTORED},
    {{{1, 64, 7, 7}, 255, 1, 1, 0, 1}, FN_LINEAR, BIAS_ONLY},
    /* The other narrow convolutions, and strips that give each warp of our own kernels several tiles. */
    {{{1, 32, 9, 11}, 64, 3, 1, 1, 1}, FN_MISH, 0},
    {{{1, 30, 11, 9}, 61, 3, 2, 1, 1}, FN_LEAKY, ADDING},
    {{{2, 32, 2, 107}, 32, 3, 1, 1, 1}, FN_LEAKY, 0},
    {{{3, 1, 5, 187}, 21, 3, 2, 1, 1}, FN_SWISH, FIRST},
    /* Padded channels, odd sides, and groups that are spread, whole or of one channel. */
    {{{3, 5, 11, 13}, 21, 3, 1, 1, 1}, FN_RELU, POOLED | UNSTORED},
    {{{2, 6, 9, 11}, 15, 3, 1, 1, 3}, FN_LOGISTIC, RESIDUAL | ROUTED},
    {{{2, 16, 8, 6}, 48, 3, 1, 1, 2}, FN_LINEAR, BIAS_ONLY | POOLED},
    {{{2, 16, 13, 10}, 16, 3, 2, 1, 16}, FN_RELU6, BIAS_ONLY | ADDING},
    {{{2, 13, 9, 9}, 7, 5, 1, 0, 1}, FN_TANH, 0},
    /* Several groups of packs, of which the last is not full, and many tiles. */
    {{{2, 8, 9, 15}, 136, 1, 1, 0, 1}, FN_ELU, 0},
    {{{1, 8, 17, 19}, 72, 1, 1, 0, 1}, FN_LEAKY, POOLED | UNSTORED | FILLING},
    /* Our own kernels leave a partial sum for each block of threads, so these have many of those to add up.
     */
    {{{1, 32, 4, 8}, 32, 3, 1, 1, 1}, FN_LEAKY, FILLING},
    {{{1, 3, 8, 8}, 32, 3, 1, 1, 1}, FN_LEAKY, FIRST | FILLING},
};

static void add_link(fn_block_form *form, fn_channel_range range, bool pooled)
{
    fn_shape shape = form->window.out;
    shape.c = range.to + range.count + (range.to && range.count % FN_PACK == 0 ? FN_PACK : 0);
    shape.h = pooled ? (shape.h + 1) / 2 : shape.h;
    shape.w = pooled ? (shape.w + 1) / 2 : shape.w;
    form->links.items[form->links.count++] = (fn_link){fn_floats(NULL, shape), range, pooled};
}

bool fn_checked_block(size_t index, int multiprocessors, fn_window *window)
{
    if (index >= EF_COUNT(cases))
        return false;
    fn_convolution_shape shape = cases[index].shape;
    shape.in.n *= cases[index].traits & FILLING ? multiprocessors : 1;
    *window = fn_convolution_window(shape);
    return true;
}

static fn_block_form form_of(fn_window window, fn_activation activation, int traits)
{
    fn_block_form form = {
        .window = window,
        .activation = activation,
        .normalised = !(traits & BIAS_ONLY),
        .has_residual = traits & RESIDUAL,
        .trains_x = !(traits & FIRST),
        .add = traits & ADDING,
    };
    int filters = window.out.c, half = (filters + FN_PACK) / (2 * FN_PACK) * FN_PACK;
    if (traits & ROUTED)
        add_link(&form, (fn_channel_range){half, 0, filters - half}, false);
    if (traits & POOLED)
        add_link(&form, (fn_channel_range){0, traits & ROUTED ? 2 * FN_PACK : 0, filters}, true);
    if (traits & ROUTED)
        add_link(&form, (fn_channel_range){0, FN_PACK, filters}, false);
    if (!(traits & UNSTORED))
        add_link(&form, (fn_channel_range){.count = filters}, false);
    return form;
}

/* One block on the tested device, in one precision. */
typedef struct {
    const fn_comparer *with;
    ef_arena *arena;
    const fn_block_form *form;
    fn_block_parts parts;
    fn_block block;
    void *other_packed;
    bool worked; /* or else the run was a replay */
} trial;

static fn_links links_to(const trial *t, fn_block_part first)
{
    fn_links links = t->form->links;
    for (int i = 0; i < links.count; i++)
        links.items[i].tensor = t->parts.of[first + i];
    return links;
}

static void place(trial *t, const fn_block_parts *like, bool as_stem)
{
    fn_device *device = t->with->tested;
    for (int part = 0; part < FN_BLOCK_PART_COUNT; part++) {
        fn_tensor x = like->of[part];
        if (x.data)
            t->parts.of[part] = fn_device_allocate(
                t->arena, device, part < FN_BLOCK_KERNEL ? fn_device_tensor(device, x.shape) : x);
    }
    t->block = (fn_block){
        .window = t->form->window,
        .x = t->parts.of[FN_BLOCK_X],
        .residual = t->parts.of[FN_BLOCK_RESIDUAL],
        .kernel = t->parts.of[FN_BLOCK_KERNEL].floats,
        .convolved = fn_device_allocate(t->arena, device, fn_device_tensor(device, t->form->window.out)),
        .norm = fn_block_norm_of(&t->parts),
        .activation = t->form->activation,
        .outputs = links_to(t, FN_BLOCK_OUTPUT),
    };
    t->block.stem = as_stem;
    if (t->block.stem)
        t->block.x.pitch = t->parts.of[FN_BLOCK_X].pitch = FN_STEM_PITCH;
    fn_tensor packed = fn_structs(NULL, device->blocks->packed_bytes(&t->block));
    t->block.packed = fn_device_allocate(t->arena, device, packed).data;
    t->other_packed = fn_device_allocate(t->arena, device, packed).data;
}

/* A network packs many kernels at once, so this one is packed in turn before and after another. */
static void fill(const trial *t, const fn_block_parts *values, int run)
{
    fn_device *device = t->with->tested;
    for (int part = 0; part < FN_BLOCK_PART_COUNT; part++) {
        fn_tensor x = t->parts.of[part];
        if (x.data && x.layout == FN_NHWC)
            fn_upload_halves(device, values->of[part].floats, x);
        else if (x.data)
            device->ops->upload(device, values->of[part].floats, x);
    }
    fn_block pair[] = {t->block, t->block};
    pair[1 - run % 2].packed = t->other_packed;
    device->blocks->pack(device, pair, EF_COUNT(pair));
}

/* Training has one way of our own, and inference several. */
static bool infers_only(const fn_device *device)
{
    return device->own_way > 1;
}

static void run_passes(void *context)
{
    trial *t = context;
    fn_device *device = t->with->tested;
    const fn_tensor *of = t->parts.of;
    fn_block inferring = t->block;
    inferring.outputs = links_to(t, FN_BLOCK_INFERRED);
    fn_block_deltas deltas = {
        .outputs = links_to(t, FN_BLOCK_OUTPUT_DELTA),
        .residual = of[FN_BLOCK_RESIDUAL_DELTA],
        .x = of[FN_BLOCK_X_DELTA],
        .add_to_residual = t->form->add,
        .add_to_x = t->form->add,
        .kernel = of[FN_BLOCK_KERNEL_DELTA].floats,
        .scale = of[FN_BLOCK_SCALE_DELTA].floats,
        .bias = of[FN_BLOCK_BIAS_DELTA].floats,
    };
    device->blocks->forward(device, &inferring, false);
    t->worked = true;
    if (infers_only(device))
        return;
    device->blocks->forward(device, &t->block, true);
    device->blocks->backward(device, &t->block, &deltas);
}

static void judge_part(const trial *t, const fn_block_parts *expected, int part, fn_comparison line)
{
    fn_device *device = t->with->tested;
    fn_tensor x = t->parts.of[part];
    if (!x.data)
        return;
    ef_arena *scratch = ef_arena_new();
    fn_errors errors = fn_measure_errors(expected->of[part].floats, fn_download_halves(scratch, device, x),
                                         fn_tensor_count(x));
    ef_arena_free(scratch);
    if (fn_device_failed(device))
        return;
    if (part == FN_BLOCK_X_DELTA || part == FN_BLOCK_KERNEL_DELTA)
        fn_report_sums(t->with, line, errors, fn_summed_tolerance(device->math));
    else if (t->block.stem &&
             (part == FN_BLOCK_SCALE_DELTA || part == FN_BLOCK_BIAS_DELTA)) /* of rounded terms */
        fn_report_comparison(t->with, line, errors.largest, fn_rounded_tolerance(device->math));
    else
        fn_report_comparison(t->with, line, errors.largest,
                             x.layout == FN_NHWC ? fn_rounded_tolerance(device->math) : FLOATS_TOLERANCE);
}

static void judge_run(const trial *t, const fn_block_parts *expected, int run)
{
    static const struct {
        const char *op;
        int first, count;
    } results[] = {
        {"block_forward inference", FN_BLOCK_INFERRED, FN_MOST_LINKS},
        {"block_forward training", FN_BLOCK_OUTPUT, FN_MOST_LINKS},
        {"block_forward rolling mean", FN_BLOCK_ROLLING_MEAN, 1},
        {"block_forward rolling variance", FN_BLOCK_ROLLING_VARIANCE, 1},
        {"block_backward residual", FN_BLOCK_RESIDUAL_DELTA, 1},
        {"block_backward biases", FN_BLOCK_BIAS_DELTA, 1},
        {"block_backward scales", FN_BLOCK_SCALE_DELTA, 1},
        {"block_backward kernel", FN_BLOCK_KERNEL_DELTA, 1},
        {"block_backward data", FN_BLOCK_X_DELTA, 1},
    };
    const fn_window *w = &t->form->window;
    fn_comparison line = {
        .shape = ef_format(t->arena, "%s, %d filters, %s, run %d", fn_halves_shape(t->arena, w), w->out.c,
                           fn_activation_names[t->form->activation], run + 1),
        .math = fn_math_names[t->with->tested->math],
    };
    const fn_device *device = t->with->tested;
    if (t->block.stem)
        line.shape = ef_format(t->arena, "%s, as a stem", line.shape);
    else if (device->own_way > 0)
        line.shape = ef_format(t->arena, "%s, own kernels %d", line.shape, device->own_way);
    for (size_t i = 0; i < (infers_only(device) ? 1 : EF_COUNT(results)); i++) {
        line.op = ef_format(t->arena, "%s%s", t->worked ? "" : "replayed ", results[i].op);
        for (int k = 0; k < results[i].count; k++)
            judge_part(t, expected, results[i].first + k, line);
    }
}

static void compare_own_ways(trial *t, const fn_block_example *example)
{
    fn_device *device = t->with->tested;
    for (device->own_way = 1; device->has_own_convolutions && device->math == FN_BF16; device->own_way++) {
        size_t before = device->own_convolutions;
        fill(t, &example->before, 0);
        device->blocks->repeat(device, NULL, run_passes, t);
        if (device->own_convolutions == before)
            break;
        judge_run(t, &example->after, 0);
    }
    device->own_way = 0;
}

static void compare_stem(trial *t, const fn_block_example *examples)
{
    fn_device *device = t->with->tested;
    place(t, &examples[0].before, true);
    device->own_way = 1;
    for (int run = 0; run < RUNS; run++) {
        fill(t, &examples[run].before, run);
        device->blocks->repeat(device, NULL, run_passes, t);
        judge_run(t, &examples[run].after, run);
    }
    device->own_way = 0;
}

static void compare_case(ef_arena *arena, const fn_comparer *with, size_t index, fn_window window)
{
    fn_device *device = with->tested;
    fn_block_form form = form_of(window, cases[index].activation, cases[index].traits);
    fn_random random = fn_random_stream(3, FN_FOR_CHECKS, index);
    bool replayed = cases[index].traits & REPLAYED;
    int runs = replayed ? REPLAYED_RUNS : RUNS;
    device->few_blocks = !(cases[index].traits & FILLING);
    fn_block_example examples[REPLAYED_RUNS];
    for (int run = 0; run < runs; run++)
        examples[run] = fn_draw_block(arena, with->oracle, &form, &random);
    for (device->math = FN_FP32; fn_next_halves(device);) {
        trial t = {.with = with, .arena = arena, .form = &form};
        fn_recording *recording = NULL;
        place(&t, &examples[0].before, false);
        device->own_way = -1;
        for (int run = 0; run < runs && !fn_device_failed(device); run++) {
            fill(&t, &examples[run].before, run);
            t.worked = false;
            device->blocks->repeat(device, replayed ? &recording : NULL, run_passes, &t);
            judge_run(&t, &examples[run].after, run);
        }
        compare_own_ways(&t, &examples[0]);
        if (!form.trains_x && device->blocks->can_be_stem(device, &t.block))
            compare_stem(&t, examples);
    }
}

bool fn_compare_blocks(const fn_comparer *with, ef_error *err)
{
    fn_device *device = with->tested;
    fn_math usual = device->math;
    bool ok = true;
    fn_window window;
    for (size_t i = 0; ok && device->blocks && fn_checked_block(i, device->multiprocessors, &window); i++) {
        ef_arena *arena = ef_arena_new();
        compare_case(arena, with, i, window);
        ok = fn_device_finish(with->oracle, err) && fn_device_finish(device, err);
        ef_arena_free(arena);
    }
    device->math = usual;
    device->few_blocks = false;
    return ok;
}
