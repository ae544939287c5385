/* Sets some images aside for validation, where the source has not. */
#include <inttypes.h>
#include <string.h>

#include "base/path.h"
#include "forgenet/import/import.h"
#include "forgenet/random.h"

enum { HELD_OUT_ONE_IN = 5 };

/* The forms of one photo. They stay on one side, or the network would be scored on what it has learnt. */
typedef EF_LIST(fn_picture *) family;
typedef EF_LIST(family) families;

/* Roboflow names the augmented forms of a photo PHOTO.rf.HASH. Other copies show in their content. */
static const char *family_name(ef_arena *scratch, const fn_picture *picture)
{
    const char *name = ef_path_name(picture->path), *mark = strstr(name, ".rf.");
    return mark ? ef_copy_n(scratch, name, (size_t)(mark - name))
                : ef_format(scratch, "/%" PRIx64, picture->fingerprint);
}

/* A name that most pictures have, such as `image_jpg`, does not stand for one photo. */
static families find_families(ef_arena *scratch, fn_collection *collection, unsigned from)
{
    family all = {0};
    fn_table sizes = {0}, places = {0};
    for (size_t i = 0; i < collection->pictures.count; i++) {
        fn_picture *picture = &collection->pictures.items[i];
        if (from ? picture->sets & from : !picture->sets) {
            EF_PUSH(scratch, &all, picture);
            ++*fn_table_at(scratch, &sizes, family_name(scratch, picture));
        }
    }
    families found = {ef_alloc(scratch, all.count, sizeof(family)), 0, all.count};
    for (size_t i = 0; i < all.count; i++) {
        const char *name = family_name(scratch, all.items[i]);
        size_t *place = fn_table_at(scratch, &places, name);
        if (!*place || 2 * fn_table_get(&sizes, name) > all.count)
            *place = ++found.count;
        EF_PUSH(scratch, &found.items[*place - 1], all.items[i]);
    }
    return found;
}

static bool is_in(const family *members, fn_set set)
{
    return members->items[0]->sets == 1U << set;
}

/* Adds `step` to the count of each box's class. */
static void tally(const family *members, size_t *boxes, int step)
{
    for (size_t i = 0; i < members->count; i++)
        for (size_t k = 0; k < members->items[i]->objects.count; k++)
            boxes[members->items[i]->objects.items[k].class_id] += step;
}

static void put(const family *members, fn_set set, size_t *const *boxes)
{
    tally(members, boxes[set], 1);
    for (size_t i = 0; i < members->count; i++)
        members->items[i]->sets = 1U << set;
}

static bool has_absent_class(const family *members, const size_t *boxes)
{
    for (size_t i = 0; i < members->count; i++)
        for (size_t k = 0; k < members->items[i]->objects.count; k++)
            if (!boxes[members->items[i]->objects.items[k].class_id])
                return true;
    return false;
}

static bool has_any(const size_t *boxes, size_t classes)
{
    while (classes && !boxes[classes - 1])
        classes--;
    return classes;
}

/* Chance may leave a rare class out of one side. Such a class gets a family from the other side: for
 * validation if training keeps all its classes, and for training unless it is the last of the `held`. Even
 * that one goes to a training set that has no boxes. */
static void share_rare_classes(const families *all, size_t *const *boxes, size_t classes, size_t held)
{
    for (fn_set to = FN_TRAIN; to <= FN_VAL; to++) {
        fn_set from = to == FN_TRAIN ? FN_VAL : FN_TRAIN;
        for (const family *members = all->items; members != all->items + all->count; members++) {
            if (!is_in(members, from) || !has_absent_class(members, boxes[to]))
                continue;
            if (to == FN_TRAIN && --held == 0 && has_any(boxes[FN_TRAIN], classes))
                break;
            tally(members, boxes[from], -1);
            put(members, to == FN_VAL && has_absent_class(members, boxes[from]) ? from : to, boxes);
        }
    }
}

void fn_hold_out(fn_collection *collection, unsigned from)
{
    ef_arena *scratch = ef_arena_new();
    size_t classes = collection->classes.count;
    size_t *boxes[] = {[FN_TRAIN] = ef_alloc(scratch, classes, sizeof(size_t)),
                       [FN_VAL] = ef_alloc(scratch, classes, sizeof(size_t))};
    families all = find_families(scratch, collection, from);
    fn_random random = fn_random_stream(0, FN_FOR_SPLIT, 0);
    size_t held = all.count > 1 ? (all.count + HELD_OUT_ONE_IN - 1) / HELD_OUT_ONE_IN : 0;
    for (size_t i = 0, wanted = held; i < all.count; i++) {
        bool is_held = fn_random_below(&random, all.count - i) < wanted;
        wanted -= is_held;
        put(&all.items[i], is_held ? FN_VAL : FN_TRAIN, boxes);
    }
    share_rare_classes(&all, boxes, classes, held);
    ef_arena_free(scratch);
}
