/* Decoding, suppression and mAP, on cases small enough to work out on paper. */
#include "unit.h"

#include "forgenet/detect/head.h"
#include "forgenet/detect/nms.h"
#include "forgenet/detect/score.h"
#include "forgenet/random.h"

#define OBJECTS(...)                                                                                         \
    (&(fn_objects){(fn_object[]){__VA_ARGS__},                                                               \
                   .count = sizeof((fn_object[]){__VA_ARGS__}) / sizeof(fn_object)})

/* A 2 x 2 grid over 100 x 100 pixels. It predicts the 40 x 20 anchor; another head has the 10 x 10. */
static const fn_head head = {
    .rules = {.classes = 2,
              .anchor_count = 2,
              .slots = 1,
              .rows = 2,
              .columns = 2,
              .input_width = 100,
              .input_height = 100,
              .centre_scale = 1,
              .ignore_threshold = 0.5f,
              .shape_threshold = 1,
              .box_weight = 0.75f,
              .objectness_weight = 1,
              .weight = 1},
    .anchors = (const fn_anchor[]){{10, 10}, {40, 20}},
    .mask = (const int[]){1},
};

enum { ENTRIES = FN_FIRST_CLASS + 2, CELLS = 4, TOP_RIGHT = 1 };

static void test_decoding(void **state)
{
    float values[ENTRIES][CELLS] = {[FN_OBJECTNESS] = {-9, 0, -9, -9}};
    values[FN_TX][TOP_RIGHT] = values[FN_FIRST_CLASS + 1][TOP_RIGHT] = logf(3); /* the logistic gives 0.75 */
    values[FN_TH][TOP_RIGHT] = logf(2);
    fn_objects found = {0};
    fn_head_detect(*state, &head, (float *)values, 0.3f, &found);
    assert_int_equal(found.count, 1);
    assert_int_equal(found.items[0].class_id, 1);
    assert_near(found.items[0].score, 0.375, 1e-6);
    assert_near(found.items[0].box.x, 0.875, 1e-6);
    assert_near(found.items[0].box.y, 0.25, 1e-6);
    assert_near(found.items[0].box.w, 0.4, 1e-6);
    assert_near(found.items[0].box.h, 0.4, 1e-6);
}

static fn_object strip(float x, int class_id, float score)
{
    return (fn_object){{x, 0.5f, 0.25f, 0.25f}, class_id, score};
}

/* Neighbours 1/16 apart have an IoU of 0.6, and those 1/8 apart one of 1/3. */
static void test_only_a_kept_box_of_the_same_class_suppresses(void **state)
{
    (void)state;
    fn_objects *found = OBJECTS(strip(0.625f, 0, 0.7f), strip(0.5f, 1, 0.6f), strip(0.5f, 0, 0.9f),
                                strip(0.5625f, 0, 0.8f), strip(0.5625f, 1, 0.5f));
    fn_suppress(found, (fn_nms){0}, 0.45f);
    const float kept[] = {0.9f, 0.7f, 0.6f};
    assert_int_equal(found->count, 3);
    for (int i = 0; i < 3; i++)
        assert_near(found->items[i].score, kept[i], 0);
}

/* The boxes are in order of class and score. They have all sizes, and some lie beyond the image. */
static void test_suppression_agrees_with_comparing_every_pair(void **state)
{
    enum { COUNT = 3000 };
    fn_random random = {1};
    fn_objects found = {0}, expected = {0};
    for (int i = 0; i < COUNT; i++) {
        float size = expf(fn_random_between(&random, -4, 0.5f));
        fn_object object = {.class_id = 3 * i / COUNT, .score = 1 - (float)i / COUNT};
        object.box.x = fn_random_between(&random, -0.1f, 1.1f);
        object.box.y = fn_random_between(&random, -0.1f, 1.1f);
        object.box.w = size;
        object.box.h = size * fn_random_between(&random, 0.5f, 2);
        EF_PUSH(*state, &found, object);
        bool covered = false;
        for (size_t k = 0; k < expected.count; k++)
            covered |= expected.items[k].class_id == object.class_id &&
                       fn_box_iou(expected.items[k].box, object.box) > 0.1f;
        if (!covered)
            EF_PUSH(*state, &expected, object);
    }
    fn_suppress(&found, (fn_nms){0}, 0.1f);
    assert_int_equal(found.count, expected.count);
    for (size_t i = 0; i < expected.count; i++)
        assert_near(found.items[i].score, expected.items[i].score, 0);
}

/* Class 0 ranks right, repeated, missed, right, right against four true boxes. The precisions at the hits
 * are 1, 2/4 and 3/5, the second is raised to 3/5, and so AP is 2.2 / 4. Class 1 is found once out of once,
 * and class 2 has no true box. */
static fn_score score_three_images(ef_arena *arena, fn_scoring rules)
{
    fn_tally *tally = fn_tally_new(arena, 3, rules);
    fn_tally_image(tally, OBJECTS(strip(0.25f, 0, 0.9f), strip(0.25f, 0, 0.8f), strip(0.75f, 0, 0.2f)),
                   OBJECTS(strip(0.25f, 0, 0), strip(0.75f, 0, 0)), NULL);
    fn_tally_image(tally,
                   OBJECTS(strip(0.375f, 0, 0.7f), strip(0.3125f, 0, 0.6f), strip(0.75f, 1, 0.5f),
                           strip(0.25f, 2, 0.9f)),
                   OBJECTS(strip(0.25f, 0, 0), strip(0.75f, 1, 0)), NULL);
    fn_tally_image(tally, &(fn_objects){0}, OBJECTS(strip(0.5f, 0, 0)), NULL);
    return fn_tally_finish(tally);
}

static void test_map(void **state)
{
    fn_score score = score_three_images(*state, FN_USUAL_SCORING);
    assert_near(score.classes[0].average_precision, 0.55, 1e-12);
    assert_int_equal(score.classes[2].truths, 0);
    assert_near(score.map, (0.55 + 1) / 2, 1e-12);
    assert_int_equal(score.detections, 7);
    assert_int_equal(score.truths, 5);
    assert_int_equal(score.true_positives, 3);
    assert_int_equal(score.false_positives, 3);
    assert_near(score.average_iou, 2.6 / 6, 1e-6);
}

/* Class 0 has precision 1 up to recall 0.25, and 3/5 up to 0.75. */
static void test_map_at_recall_points(void **state)
{
    fn_score voc = score_three_images(*state, (fn_scoring){0.5f, 0.25f, 11});
    assert_near(voc.classes[0].average_precision, (3 + 5 * 0.6) / 11, 1e-12);
    assert_near(voc.classes[1].average_precision, 1, 1e-12);
    fn_score coco = score_three_images(*state, (fn_scoring){0.5f, 0.25f, 101});
    assert_near(coco.classes[0].average_precision, (26 + 50 * 0.6) / 101, 1e-12);
    assert_near(coco.classes[2].average_precision, 0, 0);
}

/* At 0.75 the detection with an IoU of 0.6 is wrong too, which leaves hits at ranks 1 and 5. */
static void test_map_at_other_thresholds(void **state)
{
    fn_score score = score_three_images(*state, (fn_scoring){0.75f, 0.1f, 0});
    assert_near(score.classes[0].average_precision, (1 + 0.4) / 4, 1e-12);
    assert_int_equal(score.true_positives, 3);
    assert_int_equal(score.false_positives, 4);
}

static void test_a_difficult_box_excuses_only_detections_of_its_class(void **state)
{
    fn_tally *tally = fn_tally_new(*state, 2, FN_USUAL_SCORING);
    fn_tally_image(tally, OBJECTS(strip(0.75f, 0, 0.9f), strip(0.25f, 0, 0.8f), strip(0.75f, 1, 0.9f)),
                   OBJECTS(strip(0.25f, 0, 0)), OBJECTS(strip(0.75f, 0, 0)));
    fn_score score = fn_tally_finish(tally);
    assert_near(score.classes[0].average_precision, 1, 0);
    assert_int_equal(score.detections, 2);
    assert_int_equal(score.truths, 1);
}

static void test_an_iou_of_exactly_one_half_is_a_miss(void **state)
{
    fn_tally *tally = fn_tally_new(*state, 1, FN_USUAL_SCORING);
    fn_tally_image(tally, OBJECTS({{0.5f, 0.5f, 0.5f, 0.25f}, 0, 1}), OBJECTS(strip(0.5f, 0, 0)), NULL);
    assert_near(fn_tally_finish(tally).map, 0, 0);
}

static void test_map_without_detections(void **state)
{
    fn_tally *tally = fn_tally_new(*state, 2, FN_USUAL_SCORING);
    fn_tally_image(tally, &(fn_objects){0}, OBJECTS(strip(0.5f, 0, 0)), NULL);
    assert_near(fn_tally_finish(tally).map, 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT(test_decoding),
        UNIT(test_only_a_kept_box_of_the_same_class_suppresses),
        UNIT(test_suppression_agrees_with_comparing_every_pair),
        UNIT(test_map),
        UNIT(test_map_at_recall_points),
        UNIT(test_map_at_other_thresholds),
        UNIT(test_a_difficult_box_excuses_only_detections_of_its_class),
        UNIT(test_an_iou_of_exactly_one_half_is_a_miss),
        UNIT(test_map_without_detections),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
