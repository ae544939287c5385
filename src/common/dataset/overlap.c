/* Finds the images that a source has both for training and for scoring, which would flatter the score. */
#include <inttypes.h>
#include <string.h>

#include "dataset/readers.h"
#include "os/os.h"

enum { MOST_COPIES = 3 };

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
    size_t trained, scored, repeated; /* the sizes of the sets, and the scored images that are shared */
} overlap;

static const char *content_key(ef_arena *scratch, const fn_picture *picture)
{
    return ef_format(scratch, "%" PRIx64, picture->fingerprint);
}

/* An image is shared if both sets have its file or its content. Content that is frequent in the training set,
 * or is all of it, such as a blank frame, is no sign of a copy. */
static overlap find_overlap(ef_arena *scratch, fn_collection *collection, fn_set trained, fn_set scored)
{
    fn_picture *pictures = collection->pictures.items;
    size_t count = collection->pictures.count;
    size_t *earlier =
        ef_alloc(scratch, count, sizeof *earlier); /* 1 plus the index of one with the same key */
    fn_table by_path = {0}, by_content = {0}, copies = {0};
    overlap found = {0};
    for (size_t i = 0; i < count; i++) {
        if (!(pictures[i].sets & 1U << trained))
            continue;
        const char *key = content_key(scratch, &pictures[i]);
        found.trained++;
        *fn_table_at(scratch, &by_path, pictures[i].path) = i + 1;
        ++*fn_table_at(scratch, &copies, key);
        earlier[i] = fn_table_get(&by_content, key);
        *fn_table_at(scratch, &by_content, key) = i + 1;
    }
    for (size_t i = 0; i < count; i++) {
        fn_picture *picture = &pictures[i];
        if (!(picture->sets & 1U << scored))
            continue;
        const char *key = content_key(scratch, picture);
        size_t same = fn_table_get(&by_path, picture->path), alike = fn_table_get(&copies, key);
        size_t before = found.shared.count;
        if (same)
            EF_PUSH(scratch, &found.shared, (pair){&pictures[same - 1], picture});
        bool is_rare = alike <= MOST_COPIES && alike < found.trained;
        for (size_t other = is_rare ? fn_table_get(&by_content, key) : 0; other; other = earlier[other - 1])
            if (other != same && fn_are_copies(picture, &pictures[other - 1]))
                EF_PUSH(scratch, &found.shared, (pair){&pictures[other - 1], picture});
        found.scored++;
        found.repeated += found.shared.count > before;
    }
    return found;
}

/* One set was mostly picked from the other, or from all images, so the smaller one keeps what they share. But
 * training never gives up more than half of its images, and a single image cannot be shared out. */
static void separate(fn_collection *collection, fn_set trained, fn_set scored, bool *dropped)
{
    ef_arena *scratch = ef_arena_new();
    overlap found = find_overlap(scratch, collection, trained, scored);
    if (found.shared.count && found.trained + found.scored > 2) {
        fn_set keeper =
            found.scored < found.trained && 2 * found.shared.count <= found.trained ? scored : trained;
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
                          fn_set_names[trained], fn_set_names[scored], found.repeated,
                          found.repeated == 1 ? "" : "s", found.shared.items[0].scored->path,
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
