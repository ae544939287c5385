/* Finds the images that a source has both for training and for scoring, which would flatter the score. */
#include <inttypes.h>
#include <string.h>

#include "base/path.h"
#include "dataset/readers.h"
#include "os/os.h"

bool fn_are_copies(const fn_picture *one, const fn_picture *other)
{
    ef_arena *scratch = ef_arena_new();
    ef_mapping a, b;
    ef_error ignored;
    bool same = one->fingerprint == other->fingerprint && ef_map_file(scratch, one->path, &a, &ignored) &&
                ef_map_file(scratch, other->path, &b, &ignored) && a.size == b.size &&
                memcmp(a.bytes, b.bytes, a.size) == 0;
    ef_arena_free(scratch);
    return same;
}

typedef struct {
    fn_picture *trained, *scored;
} pair;

typedef struct {
    EF_LIST(pair) shared;
    size_t trained, scored; /* the sizes of the sets */
} overlap;

static const char *content_key(ef_arena *scratch, const fn_picture *picture)
{
    return ef_format(scratch, "%" PRIx64, picture->fingerprint);
}

/* An image is shared if both sets have its file, or a copy under the same name. Content that the training set
 * itself repeats, such as a blank frame, is no sign of a copy. */
static overlap find_overlap(ef_arena *scratch, fn_collection *collection, fn_set trained, fn_set scored)
{
    fn_picture *pictures = collection->pictures.items;
    fn_table by_path = {0}, by_content = {0};
    overlap found = {0};
    for (size_t i = 0; i < collection->pictures.count; i++) {
        if (!(pictures[i].sets & 1U << trained))
            continue;
        found.trained++;
        *fn_table_at(scratch, &by_path, pictures[i].path) = i + 1;
        size_t *first = fn_table_at(scratch, &by_content, content_key(scratch, &pictures[i]));
        *first = *first ? SIZE_MAX : i + 1;
    }
    for (fn_picture *picture = pictures; picture != pictures + collection->pictures.count; picture++) {
        if (!(picture->sets & 1U << scored))
            continue;
        found.scored++;
        size_t same = fn_table_get(&by_path, picture->path);
        size_t alike = fn_table_get(&by_content, content_key(scratch, picture));
        if (!same && alike && alike != SIZE_MAX &&
            ef_equal(ef_path_name(picture->path), ef_path_name(pictures[alike - 1].path)) &&
            fn_are_copies(picture, &pictures[alike - 1]))
            same = alike;
        if (same)
            EF_PUSH(scratch, &found.shared, (pair){&pictures[same - 1], picture});
    }
    return found;
}

/* One set was mostly picked from the other, or from all images, so the smaller one keeps what they share. A
 * single image cannot be shared out. */
static void separate(fn_collection *collection, fn_set trained, fn_set scored, bool *dropped)
{
    ef_arena *scratch = ef_arena_new();
    overlap found = find_overlap(scratch, collection, trained, scored);
    if (found.shared.count && found.trained + found.scored > 2) {
        fn_set keeper = found.scored < found.trained ? scored : trained;
        for (size_t i = 0; collection->request.separates_sets && i < found.shared.count; i++) {
            const pair *shared = &found.shared.items[i];
            fn_picture *loser = keeper == scored ? shared->trained : shared->scored;
            loser->sets &= keeper == scored ? ~(1U << trained | 1U << FN_TRAINVAL) : ~(1U << scored);
            dropped[loser - collection->pictures.items] = !loser->sets;
        }
        EF_PUSH(collection->arena, &collection->notes,
                ef_format(collection->arena,
                          "%s and %s share %zu image%s, beginning with %s, which would make mAP too high; "
                          "`forgenet import` keeps such images only in %s",
                          fn_set_names[trained], fn_set_names[scored], found.shared.count,
                          found.shared.count == 1 ? "" : "s", found.shared.items[0].scored->path,
                          fn_set_names[keeper]));
    }
    ef_arena_free(scratch);
}

void fn_collection_separate_sets(fn_collection *collection)
{
    fn_picture *pictures = collection->pictures.items;
    bool *dropped = ef_alloc(collection->arena, collection->pictures.count, sizeof *dropped);
    separate(collection, FN_TRAIN, FN_VAL, dropped);
    separate(collection, fn_named_sets(collection) & 1U << FN_TRAIN ? FN_TRAIN : FN_TRAINVAL, FN_TEST,
             dropped);
    size_t kept = 0;
    for (size_t i = 0; i < collection->pictures.count; i++)
        if (!dropped[i])
            pictures[kept++] = pictures[i];
    collection->pictures.count = kept;
}
