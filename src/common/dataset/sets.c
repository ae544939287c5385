/* Decides which images belong to which set, and which annotation counts where an image has several. */
#include <string.h>

#include "base/path.h"
#include "darknet/dataset.h"
#include "darknet/lines.h"
#include "dataset/readers.h"

/* Formats round a box differently, and count pixels from 0 or from 1. */
#define PIXELS_OF_ROUNDING 2

/* In ImageSets, lists such as cat_train.txt are for classifiers, and are left out. */
static void read_list(fn_collection *collection, ef_arena *scratch, const char *path, fn_table *sets)
{
    const char *name = fn_stem(scratch, path);
    bool is_for_a_class = strchr(name, '_') && strstr(ef_lower(scratch, path), "imagesets/");
    unsigned bit = is_for_a_class ? 0 : fn_set_named_in(collection, name);
    ef_strings lines = {0};
    ef_error cause;
    if (bit && !fn_read_lines(scratch, path, FN_MAX_LIST_BYTES, &lines, &cause))
        fn_problems_note(&collection->problems, FN_UNREADABLE_LABELS, path, 0, &cause);
    for (size_t i = 0; i < lines.count; i++) {
        const char *stem = ef_lower(scratch, ef_path_name(lines.items[i]));
        if (!fn_table_get(&collection->tree.by_stem, stem))
            stem = fn_stem(scratch, stem); /* the line has a file extension */
        *fn_table_at(collection->arena, sets, stem) |= bit;
        const char *folder = ef_path_name(ef_path_parent(scratch, ef_lower(scratch, lines.items[i])));
        if (strchr(lines.items[i], '/'))
            *fn_table_at(collection->arena, sets, ef_format(scratch, "%s/%s", folder, stem)) |= bit;
    }
}

fn_table fn_set_lists_read(fn_collection *collection, const ef_strings *files)
{
    fn_table sets = {0};
    for (size_t i = 0; i < files->count; i++) {
        ef_arena *scratch = ef_arena_new();
        read_list(collection, scratch, files->items[i], &sets);
        ef_arena_free(scratch);
    }
    return sets;
}

/* Where folders share file names, a list has the folder too. */
unsigned fn_listed_sets(const fn_table *lists, const char *path)
{
    ef_arena *scratch = ef_arena_new();
    const char *folder = ef_lower(scratch, ef_path_name(ef_path_parent(scratch, path)));
    size_t bits = fn_table_get(lists, ef_format(scratch, "%s/%s", folder, fn_stem(scratch, path)));
    if (!bits)
        bits = fn_table_get(lists, fn_stem(scratch, path));
    ef_arena_free(scratch);
    return (unsigned)bits;
}

static unsigned set_of_folder(const fn_collection *collection, const char *image)
{
    ef_arena *scratch = ef_arena_new();
    unsigned set = fn_set_named_in(collection, ef_path_parent(scratch, image));
    ef_arena_free(scratch);
    return set;
}

/* Images are found by name, so train/1.png is found for a missing val/1.png. A set that was split again also
 * has images in another set's folder, but that set does not annotate them as well. */
static void drop_namesakes(fn_collection *collection)
{
    ef_arena *scratch = ef_arena_new();
    fn_picture *pictures = collection->pictures.items;
    size_t count = collection->pictures.count, kept = 0;
    fn_table owners = {0};
    unsigned with_own_folder = 0;
    for (size_t i = 0; i < count; i++) {
        unsigned own = pictures[i].sets & set_of_folder(collection, pictures[i].path) & ~(1U << FN_TRAINVAL);
        if (own)
            *fn_table_at(scratch, &owners, pictures[i].path) = own;
        with_own_folder |= own;
    }
    for (size_t i = 0; i < count; i++) {
        size_t owner = fn_table_get(&owners, pictures[i].path);
        if (owner && !(pictures[i].sets & owner) && pictures[i].sets & with_own_folder)
            fn_collection_note(collection, FN_NO_IMAGE, pictures[i].path, 0,
                               "an image that one set annotates is missing, and %s belongs to another set",
                               pictures[i].path);
        else
            pictures[kept++] = pictures[i];
    }
    collection->pictures.count = kept;
    ef_arena_free(scratch);
}

/* The search starts at `first`, because two files mostly list their boxes in the same order. */
static bool has_box(const fn_picture *picture, const fn_object *wanted, size_t first)
{
    size_t count = picture->objects.count + picture->difficult.count;
    for (size_t i = 0; i < count; i++) {
        size_t at = (first + i) % count;
        const fn_object *found = at < picture->objects.count
                                     ? &picture->objects.items[at]
                                     : &picture->difficult.items[at - picture->objects.count];
        fn_box a = found->box, b = wanted->box;
        double across = fmaxf(fabsf(a.x - b.x), fabsf(a.w - b.w)),
               down = fmaxf(fabsf(a.y - b.y), fabsf(a.h - b.h));
        if (found->class_id == wanted->class_id &&
            fmax(across * picture->size.width, down * picture->size.height) <= PIXELS_OF_ROUNDING)
            return true;
    }
    return false;
}

static bool has_boxes_of(const fn_picture *picture, const fn_picture *other)
{
    for (size_t i = 0; i < other->objects.count; i++)
        if (!has_box(picture, &other->objects.items[i], i))
            return false;
    return true;
}

/* How surely an annotation means the image that was found for it. */
static int strength_of_claim(const fn_picture *picture)
{
    ef_arena *scratch = ef_arena_new();
    const char *name = ef_lower(scratch, ef_replace(scratch, picture->name, "\\", "/"));
    bool named = ef_ends_with(ef_lower(scratch, picture->path), ef_format(scratch, "/%s", name)) ||
                 ef_equal(name, fn_stem(scratch, picture->path));
    bool beside =
        ef_equal(ef_path_parent(scratch, picture->path), ef_path_parent(scratch, picture->annotated_in));
    ef_arena_free(scratch);
    return 2 * named + beside;
}

/* Some converters list an image once for each of its boxes. Otherwise one of the two annotations is a copy,
 * or belongs to an image that is gone. */
static void reconcile(fn_collection *collection, fn_picture *kept, const fn_picture *other)
{
    if (kept->annotated_in == other->annotated_in && ef_equal(kept->name, other->name)) {
        for (size_t i = 0; i < other->objects.count; i++)
            if (!has_box(kept, &other->objects.items[i], i))
                EF_PUSH(collection->arena, &kept->objects, other->objects.items[i]);
        for (size_t i = 0; i < other->difficult.count; i++)
            EF_PUSH(collection->arena, &kept->difficult, other->difficult.items[i]);
        return;
    }
    if (has_boxes_of(kept, other) && has_boxes_of(other, kept))
        return;
    int lead = strength_of_claim(kept) - strength_of_claim(other);
    fn_picture weaker = lead < 0 ? *kept : *other;
    if (lead < 0)
        *kept = *other;
    if (lead) {
        fn_collection_note(
            collection, FN_NO_IMAGE, weaker.annotated_in, 0,
            "%s has an annotation of %.200s, but the only such image, %s, has a better one in %s",
            weaker.annotated_in, weaker.name, kept->path, kept->annotated_in);
        return;
    }
    ef_error cause;
    ef_fail(&cause, EF_BAD_INPUT, "%s and %s give %s different boxes", kept->annotated_in,
            other->annotated_in, kept->path);
    ef_hint(
        &cause,
        "keep one annotation of each image, or name one file or folder of annotations, with -images FOLDER");
    fn_problems_note(&collection->problems, FN_DOUBTFUL_SET, other->annotated_in, 0, &cause);
}

/* An image that counted twice could be both trained on and held out. A file for all images, or for trainval,
 * adds nothing to the files for the single sets. */
static void drop_repeats(fn_collection *collection)
{
    ef_arena *scratch = ef_arena_new();
    fn_picture *pictures = collection->pictures.items;
    fn_table sets_of = {0}, places = {0};
    for (size_t i = 0; i < collection->pictures.count; i++)
        *fn_table_at(scratch, &sets_of, pictures[i].path) |= pictures[i].sets;
    size_t kept = 0;
    for (size_t i = 0; i < collection->pictures.count; i++) {
        size_t all = fn_table_get(&sets_of, pictures[i].path), own = pictures[i].sets;
        if (own == 1U << FN_TRAINVAL ? all & (1U << FN_TRAIN | 1U << FN_VAL) : !own && all)
            continue;
        size_t *place = fn_table_at(scratch, &places, ef_format(scratch, "%zu %s", own, pictures[i].path));
        if (*place) {
            reconcile(collection, &pictures[*place - 1], &pictures[i]);
        } else {
            pictures[kept++] = pictures[i];
            *place = kept;
        }
    }
    collection->pictures.count = kept;
    ef_arena_free(scratch);
}

unsigned fn_named_sets(const fn_collection *collection)
{
    unsigned named = 0;
    for (size_t i = 0; i < collection->pictures.count; i++)
        named |= collection->pictures.items[i].sets;
    return named;
}

/* trainval is train and val together, so an image that is only there belongs to the one that is not named, or
 * else to train. */
static void share_out_trainval(fn_collection *collection)
{
    unsigned named = fn_named_sets(collection), halves = 1U << FN_TRAIN | 1U << FN_VAL;
    for (size_t i = 0; named & halves && i < collection->pictures.count; i++) {
        fn_picture *picture = &collection->pictures.items[i];
        if (picture->sets == 1U << FN_TRAINVAL)
            picture->sets |= 1U << (named & 1U << FN_VAL ? FN_TRAIN : FN_VAL);
    }
}

/* People often move or copy a few images into a folder for validation, and leave the rest where they were. */
static void train_on_the_rest(fn_collection *collection)
{
    fn_picture *pictures = collection->pictures.items;
    size_t count = collection->pictures.count;
    unsigned named = fn_named_sets(collection);
    if (!(named & 1U << FN_VAL) || named & (1U << FN_TRAIN | 1U << FN_TRAINVAL))
        return;
    ef_arena *scratch = ef_arena_new();
    fn_table held_out = {0};
    for (size_t i = 0; i < count; i++)
        if (pictures[i].sets)
            *fn_table_at(scratch, &held_out, ef_path_name(pictures[i].path)) = i + 1;
    for (size_t i = 0; i < count; i++) {
        size_t twin = fn_table_get(&held_out, ef_path_name(pictures[i].path));
        if (!pictures[i].sets && !(twin && fn_are_copies(&pictures[twin - 1], &pictures[i])))
            pictures[i].sets = 1U << FN_TRAIN;
    }
    ef_arena_free(scratch);
}

void fn_collection_settle_sets(fn_collection *collection)
{
    drop_namesakes(collection);
    drop_repeats(collection);
    share_out_trainval(collection);
    train_on_the_rest(collection);
    fn_collection_separate_sets(collection);
}
