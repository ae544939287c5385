/* The layers wired together, the optimiser and its schedule. Runs in the repository's root. */
#include "unit.h"

#include <stdlib.h>

#include "forgenet/device/cpu.h"
#include "forgenet/net/network_internal.h"
#include "forgenet/net/weights.h"

static const char two_heads[] = "tests/forgenet/two_heads.cfg",
                  every_layer[] = "tests/forgenet/every_layer.cfg";

static fn_network *read_network(ef_arena *arena, const char *path)
{
    ef_error err;
    fn_network *net = fn_network_read(arena, path, &err);
    if (!net) {
        fail_msg("%s", err.message);
        abort(); /* cmocka has jumped away, which the analyser cannot know */
    }
    return net;
}

/* The CPU has no FP16, but is scaled as if it had. */
static fn_network *place(ef_arena *arena, fn_network *net, fn_math math)
{
    ef_error err;
    fn_device *cpu = fn_cpu_open(arena);
    cpu->math = math;
    if (!fn_network_place_training(arena, net, cpu, &err))
        fail_msg("%s", err.message);
    fn_weights_initialise(net, 1);
    return net;
}

static fn_network *open_network(ef_arena *arena, const char *path)
{
    return place(arena, read_network(arena, path), FN_FP32);
}

static void learn(fn_network *net, const float *pixels)
{
    static fn_object objects[] = {{{0.3f, 0.4f, 0.15f, 0.25f}, 0, 0}, {{0.7f, 0.6f, 0.5f, 0.45f}, 1, 0}};
    ef_error err;
    if (!fn_network_learn(net, pixels,
                          (fn_objects[]){{.items = objects, .count = 2}, {.items = objects, .count = 1}},
                          &err))
        fail_msg("%s", err.message);
}

static const float *random_image(const fn_network *net)
{
    return random_values(net->arena, fn_tensor_count(net->image.output));
}

/* The deltas that the heads gave in the last pass. The backward pass has spoilt those, so they are made anew.
 */
static float **head_deltas(fn_network *net)
{
    float **deltas = ef_alloc(net->arena, net->heads.count, sizeof *deltas), sums[FN_SUM_COUNT] = {0};
    const int *starts = net->learning.truths, images = net->image.output.shape.n;
    for (size_t h = 0; h < net->heads.count; h++) {
        const fn_layer *head = net->heads.items[h];
        deltas[h] = ef_alloc(net->arena, fn_tensor_count(head->output), sizeof(float));
        net->device->ops->head_loss(net->device, fn_layer_head(head),
                                    (fn_truths){images, starts, (const fn_truth *)(starts + images + 1)},
                                    net->learning.scaler, head->previous->output,
                                    shaped(deltas[h], head->output.shape), sums);
    }
    return deltas;
}

/* The gradient of this sum, with respect to the heads' values, is their deltas. */
static double gain_with(fn_network *net, const float *pixels, float **deltas, float *value, float changed)
{
    float original = *value;
    *value = changed;
    fn_network_forward(net, pixels, true);
    *value = original;
    double gain = 0;
    for (size_t h = 0; h < net->heads.count; h++)
        for (size_t i = 0; i < fn_tensor_count(net->heads.items[h]->output); i++)
            gain += (double)deltas[h][i] * net->heads.items[h]->previous->output.floats[i];
    return gain;
}

/* Returns how many tensors of parameters it checked. */
static int check_gradients(fn_network *net)
{
    const float step = 1.0f / 1024, *pixels = random_image(net);
    learn(net, random_image(net)); /* leaves stale deltas in the layers */
    net->device->ops->zero(net->device, net->learning.deltas);
    learn(net, pixels);
    float **deltas = head_deltas(net);
    int checked = 0;
    for (const fn_layer *layer = net->layers; layer < net->layers + net->layer_count; layer++) {
        for (const fn_parameter *p = layer->parameters; p < layer->parameters + FN_ROLE_COUNT; p++) {
            double length = 0, error = 0;
            for (size_t i = 0; p->delta.data && i < fn_tensor_count(p->value);
                 i += 1 + fn_tensor_count(p->value) / 32) {
                float *value = &p->value.floats[i];
                double rise = gain_with(net, pixels, deltas, value, *value + step) -
                              gain_with(net, pixels, deltas, value, *value - step);
                length = hypot(length, p->delta.floats[i]);
                error = hypot(error, rise / (2 * step) - p->delta.floats[i]);
            }
            assert_near(error, 0, 0.02 * length);
            checked += length > 0;
        }
    }
    return checked;
}

static void test_each_delta_is_the_negative_gradient(void **state)
{
    assert_int_equal(check_gradients(open_network(*state, two_heads)), 10);
    assert_int_equal(check_gradients(open_network(*state, every_layer)), 18);
}

static void test_a_shortcut_adds_the_channels_that_both_layers_have(void **state)
{
    enum { AREA = 8 * 6 };
    fn_network *net = open_network(*state, "tests/forgenet/unequal_shortcuts.cfg");
    assert_int_equal(check_gradients(net), 9);
    fn_network_forward(net, random_image(net), true);
    for (int index = 2; index <= 4; index += 2) {
        fn_tensor sum = net->layers[index].output, previous = net->layers[index - 1].output,
                  other = net->layers[index / 2 - 1].output;
        assert_int_equal(sum.shape.c, previous.shape.c);
        for (int i = 0; i < sum.shape.c * AREA; i++) { /* the second image */
            float added = i < other.shape.c * AREA ? other.floats[other.shape.c * AREA + i] : 0;
            assert_near(sum.floats[sum.shape.c * AREA + i],
                        tanhf(previous.floats[sum.shape.c * AREA + i] + added), 1e-5);
        }
    }
}

/* Frozen layers share memory, and trained ones must still find their inputs there. */
static void test_gradients_after_frozen_layers(void **state)
{
    const int tensors[] = {[1] = 15, [3] = 12, [5] = 10, [7] = 7, [9] = 7, [11] = 4};
    for (int first = 1; first <= 11; first += 2) {
        fn_network *net = read_network(*state, every_layer);
        net->first_trained = first;
        assert_int_equal(check_gradients(place(*state, net, FN_FP32)), tensors[first]);
    }
}

static void test_a_grouped_route_takes_its_part_of_each_layer(void **state)
{
    enum { AREA = 8 * 6 };
    fn_network *net = open_network(*state, every_layer);
    learn(net, random_image(net));
    const float *second_image = net->layers[16].output.floats + 5 * AREA;
    assert_memory_equal(second_image, net->layers[2].output.floats + 4 * AREA, sizeof(float[2 * AREA]));
    assert_memory_equal(second_image + 2 * AREA, net->layers[7].output.floats + 6 * AREA,
                        sizeof(float[3 * AREA]));
}

static void test_mini_batches_add_up(void **state)
{
    fn_network *net = open_network(*state, every_layer);
    const float *pixels = random_image(net);
    learn(net, pixels);
    const float *once = fn_device_copy_of(*state, net->device, net->learning.deltas).floats;
    learn(net, pixels);
    for (size_t i = 0; i < fn_tensor_count(net->learning.deltas); i++)
        assert_near(net->learning.deltas.floats[i], 2 * once[i], 1e-4 * (1 + fabsf(once[i])));
}

static void test_the_printed_loss(void **state)
{
    fn_network *net = open_network(*state, two_heads);
    const float *pixels = random_image(net);
    for (int mini_batch = 0; mini_batch < 4; mini_batch++)
        learn(net, pixels);
    float **deltas = head_deltas(net);
    double total = 0;
    for (size_t h = 0; h < 2; h++) {
        double squares = 0;
        for (size_t i = 0; i < fn_tensor_count(net->heads.items[h]->output); i++)
            squares += deltas[h][i] * deltas[h][i];
        assert_near(net->reports[2 + h].total_loss, squares / 2, 1e-4 * squares);
        assert_int_equal(net->reports[2 + h].count, h + 1);
        total += squares;
    }
    assert_near(net->loss, total / 2 / 2, 1e-4 * total);
}

/* Layers that share memory, at two images a time, against layers that each have their own. */
static void test_inference_needs_no_training_buffers(void **state)
{
    ef_error err;
    fn_network *trainable = open_network(*state, every_layer), *lean = read_network(*state, every_layer);
    assert_true(fn_network_place_inference(*state, lean, trainable->device, 2, &err));
    fn_weights_initialise(lean, 1);
    const float *pixels = random_image(lean);
    assert_true(fn_network_infer(lean, pixels, &err));
    assert_true(fn_network_fit(trainable, 1, lean->width, lean->height, &err));
    assert_true(fn_network_infer(trainable, pixels + fn_tensor_count(trainable->image.output), &err));
    for (size_t h = 0; h < 2; h++)
        for (size_t i = 0; i < fn_tensor_count(trainable->heads.items[h]->output); i++)
            assert_near(fn_network_head_values(lean, h, 1)[i], fn_network_head_values(trainable, h, 0)[i],
                        1e-5);
    assert_null(lean->learning.deltas.data);
    assert_ptr_equal(lean->layers[0].output.data, lean->layers[2].output.data);
    assert_false(fn_network_fit(lean, 3, lean->width, lean->height, &err));
}

static void test_dropout_keeps_the_mean_and_changes_with_each_mini_batch(void **state)
{
    fn_network *net = open_network(*state, every_layer);
    const fn_layer *dropout = &net->layers[8];
    const float *pixels = random_image(net);
    size_t count = fn_tensor_count(dropout->output), dropped = 0, dropped_twice = 0;
    learn(net, pixels);
    const float *first = fn_device_copy_of(*state, net->device, dropout->output).floats;
    net->seen += 2;
    learn(net, pixels);
    for (size_t i = 0; i < count; i++) {
        dropped += first[i] == 0;
        dropped_twice += first[i] == 0 && dropout->output.floats[i] == 0;
        if (first[i] != 0)
            assert_near(first[i], dropout->previous->output.floats[i] / 0.75, 1e-5);
    }
    assert_near((double)dropped / count, 0.25, 0.06);
    assert_near((double)dropped_twice / count, 0.0625, 0.04);
}

static void test_loss_scaling_changes_no_step(void **state)
{
    fn_network *nets[] = {open_network(*state, every_layer),
                          place(*state, read_network(*state, every_layer), FN_FP16)};
    const float *pixels = random_image(nets[0]);
    for (int i = 0; i < 2; i++)
        learn(nets[i], pixels);
    assert_near(nets[1]->learning.deltas.floats[0] / nets[0]->learning.deltas.floats[0], 128, 1e-3);
    for (int i = 0; i < 2; i++)
        fn_network_update(nets[i], 0.1f);
    for (size_t i = 0; i < fn_tensor_count(nets[0]->learning.deltas); i++)
        assert_near(nets[1]->values[i], nets[0]->values[i], 1e-6);
}

static void test_an_overflow_skips_the_step_and_halves_the_scale(void **state)
{
    fn_network *net = place(*state, read_network(*state, two_heads), FN_FP16);
    const fn_learning *learning = &net->learning;
    const float *before =
        fn_device_copy_of(*state, net->device, flat(net->values, fn_tensor_count(learning->deltas))).floats;
    learn(net, random_image(net));
    learning->deltas.floats[fn_tensor_count(learning->deltas) - 1] = INFINITY;
    fn_network_update(net, 0.1f);
    assert_memory_equal(net->values, before, fn_tensor_count(learning->deltas) * sizeof *before);
    for (size_t i = 0; i < fn_tensor_count(learning->deltas); i++)
        assert_true(learning->deltas.floats[i] == 0 && learning->velocities.floats[i] == 0);
    assert_int_equal(learning->scaler->failures, 0);
    for (int step = 0; step < FN_STEPS_BEFORE_GROWTH; step++) {
        assert_near(learning->scaler->scale, 64, 0);
        fn_network_update(net, 0);
    }
    assert_near(learning->scaler->scale, 128, 0);
}

static void test_gradients_that_stay_nan_stop_training(void **state)
{
    ef_error err;
    fn_network *net = open_network(*state, two_heads);
    const float *pixels = random_image(net);
    const bool spoilt[] = {true, true, false, true, true, true};
    for (size_t i = 0; i < EF_COUNT(spoilt); i++) {
        learn(net, pixels);
        learn(net, pixels);
        net->learning.deltas.floats[0] = spoilt[i] ? NAN : 0;
        fn_network_update(net, 0.001f);
    }
    learn(net, pixels);
    assert_false(fn_network_learn(net, pixels, (fn_objects[2]){0}, &err));
    assert_string_equal(err.message, "the gradients were NaN or infinite in the last 3 iterations");
}

static void test_the_table_of_layers(void **state)
{
    const fn_network *net = read_network(*state, every_layer);
    const int products = 16 * 12 * 108 + 8 * 6 * (36 + 12 + 162 + 7 * 13 * 9) + 4 * 3 * (216 + 112);
    assert_near(fn_network_bflops(net), 2e-9 * products, 1e-12);
    ef_strings lines = ef_split(*state, fn_network_table(*state, net), "\n");
    assert_int_equal(lines.count, 1 + 20 + 1);
    assert_string_equal(lines.items[1 + 5],
                        "    5 route         4, group 1 of 2                   8 x    6 x    3");
}

static void test_the_last_head_chooses_the_suppression(void **state)
{
    fn_nms nms = read_network(*state, every_layer)->nms;
    assert_true(nms.by_distance && nms.power == 0.8f);
    assert_false(read_network(*state, two_heads)->nms.by_distance);

    /* The IoU is 0.6, and the squared distance 1 / 41 of the squared diagonal. */
    const double overlap = 0.6 - pow(1.0 / 41, 0.8);
    for (int kept = 1; kept <= 2; kept++) {
        fn_object pair[] = {{{0.5f, 0.5f, 0.25f, 0.25f}, 0, 0.9f}, {{0.5625f, 0.5f, 0.25f, 0.25f}, 0, 0.8f}};
        fn_objects found = {.items = pair, .count = 2};
        fn_suppress(&found, nms, (float)(overlap + (kept == 1 ? -0.001 : 0.001)));
        assert_int_equal(found.count, kept);
    }
}

/* The cfg has a batch of 4, momentum 0.5 and decay 0.25. */
static void test_two_updates_by_hand(void **state)
{
    fn_network *net = open_network(*state, two_heads);
    const fn_parameter *p = net->layers[0].parameters;
    p[FN_KERNEL].value.floats[0] = p[FN_SCALE].value.floats[0] = p[FN_BIAS].value.floats[0] = 2;
    p[FN_KERNEL].delta.floats[0] = p[FN_SCALE].delta.floats[0] = p[FN_BIAS].delta.floats[0] = 8;
    fn_network_update(net, 0.1f);
    assert_near(p[FN_KERNEL].value.floats[0], 2 + 0.1 * (2 - 0.5), 1e-6);
    assert_near(p[FN_SCALE].value.floats[0], 2.2, 1e-6);
    fn_network_update(net, 0.1f);
    assert_near(p[FN_KERNEL].value.floats[0], 2.15 + 0.1 * (0.75 - 0.25 * 2.15), 1e-6);
    assert_near(p[FN_BIAS].value.floats[0], 2.3, 1e-6);
    assert_near(p[FN_ROLLING_VARIANCE].value.floats[0], 1, 0);
}

static void test_each_step_is_cut_to_the_limit(void **state)
{
    fn_network *net = open_network(*state, two_heads);
    fn_parameter *bias = &net->layers[0].parameters[FN_BIAS];
    net->schedule.momentum = 0;
    net->schedule.step_limit = 0.25f;
    bias->value.floats[0] = bias->value.floats[1] = 0;
    for (int step = 1; step <= 2; step++) {
        bias->delta.floats[0] = 300;
        bias->delta.floats[1] = 400;
        fn_network_update(net, 0.1f);
        assert_near(bias->value.floats[0], step * 0.15, 1e-6);
        assert_near(bias->value.floats[1], step * 0.2, 1e-6);
    }
}

static void test_burn_in_and_steps(void **state)
{
    const fn_network *net = open_network(*state, two_heads);
    const double factors[] = {1.0 / 16, 4.0 / 16, 9.0 / 16, 1, 1, 0.5, 0.05, 0.05};
    for (int i = 0; i < 8; i++)
        assert_near(fn_schedule_rate(&net->schedule, i + 1), 0.002 * factors[i], 1e-9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {UNIT(test_each_delta_is_the_negative_gradient),
                                       UNIT(test_a_shortcut_adds_the_channels_that_both_layers_have),
                                       UNIT(test_gradients_after_frozen_layers),
                                       UNIT(test_a_grouped_route_takes_its_part_of_each_layer),
                                       UNIT(test_mini_batches_add_up),
                                       UNIT(test_gradients_that_stay_nan_stop_training),
                                       UNIT(test_the_table_of_layers),
                                       UNIT(test_the_last_head_chooses_the_suppression),
                                       UNIT(test_the_printed_loss),
                                       UNIT(test_inference_needs_no_training_buffers),
                                       UNIT(test_dropout_keeps_the_mean_and_changes_with_each_mini_batch),
                                       UNIT(test_loss_scaling_changes_no_step),
                                       UNIT(test_an_overflow_skips_the_step_and_halves_the_scale),
                                       UNIT(test_two_updates_by_hand),
                                       UNIT(test_each_step_is_cut_to_the_limit),
                                       UNIT(test_burn_in_and_steps)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
