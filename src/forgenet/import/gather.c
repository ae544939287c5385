/* Reads the source of an import, and chooses the training and validation sets. */
#include <string.h>

#include "base/report.h"
#include "forgenet/data/image.h"
#include "forgenet/import/import.h"

enum { PROBLEMS_SHOWN = 20 };

static bool measure(const char *path, fn_size *size, ef_error *err)
{
    ef_arena *scratch = ef_arena_new();
    fn_image image;
    bool ok = fn_image_read(scratch, path, &image, err);
    if (ok)
        *size = (fn_size){image.width, image.height};
    ef_arena_free(scratch);
    return ok;
}

static void report_problems(const fn_problems *problems)
{
    for (size_t i = 0; i < problems->kept.count; i++) {
        const fn_problem *problem = &problems->kept.items[i];
        ef_report(EF_WARNING, "%s%s", problem->message,
                  fn_spoils_collection(problem->kind) ? "" : ", so it was left out");
    }
    for (fn_problem_kind kind = 0; kind < FN_PROBLEM_KINDS; kind++)
        if (!fn_spoils_collection(kind) && problems->counts[kind] > PROBLEMS_SHOWN)
            ef_report(EF_WARNING, "%zu more %s were left out", problems->counts[kind] - PROBLEMS_SHOWN,
                      kind == FN_NO_IMAGE ? "images" : "boxes");
}

static void count_boxes(ef_arena *arena, fn_import *import)
{
    const fn_collection *collection = &import->collection;
    for (size_t i = 0; i < collection->classes.count; i++)
        EF_PUSH(arena, &import->names, collection->classes.items[i].name);
    import->boxes = ef_alloc(arena, collection->classes.count, sizeof *import->boxes);
    for (size_t i = 0; i < collection->pictures.count; i++) {
        const fn_picture *picture = &collection->pictures.items[i];
        for (size_t k = 0; k < picture->objects.count; k++)
            import->boxes[picture->objects.items[k].class_id] += picture->sets != 0;
    }
}

static void count_sets(fn_import *import)
{
    memset(import->images, 0, sizeof import->images);
    for (size_t i = 0; i < import->collection.pictures.count; i++) {
        fn_picture *picture = &import->collection.pictures.items[i];
        if (picture->sets & (1U << FN_TRAIN | 1U << FN_VAL))
            picture->sets |= 1U << FN_TRAINVAL;
        for (fn_set set = 0; set < FN_SET_COUNT; set++)
            import->images[set] += picture->sets >> set & 1;
    }
}

static void hold_out(fn_import *import, unsigned from, size_t count)
{
    fn_hold_out(&import->collection, from);
    count_sets(import);
    ef_report(EF_STEP, "The source does not set images aside for validation, so %zu of %zu are held out",
              import->images[FN_VAL], count);
}

static void complete_sets(fn_import *import)
{
    fn_collection *collection = &import->collection;
    const size_t *images = import->images;
    size_t unassigned = 0;
    const char *example = NULL;
    for (size_t i = 0; i < collection->pictures.count; i++)
        if (!collection->pictures.items[i].sets && !unassigned++)
            example = collection->pictures.items[i].path;
    count_sets(import);
    if (!images[FN_TRAINVAL] && unassigned) {
        hold_out(import, 0, unassigned);
        return;
    }
    if (unassigned)
        ef_report(EF_WARNING,
                  "%zu annotated images are in no set, and were left out; to train on them, put them into "
                  "the training folder or list, beginning with %s",
                  unassigned, example);
    if (!images[FN_TRAINVAL])
        hold_out(import, 1U << FN_TEST, images[FN_TEST]);
    else if (!images[FN_TRAIN] || (!images[FN_VAL] && images[FN_TRAINVAL] > 1 && !images[FN_TEST]))
        hold_out(import, 1U << FN_TRAINVAL, images[FN_TRAINVAL]);
}

static bool choose_set(const fn_import *import, const char *name, fn_set *set, ef_error *err)
{
    ef_arena *arena = import->collection.arena;
    ef_strings present = {0};
    for (fn_set candidate = 0; candidate < FN_SET_COUNT; candidate++) {
        if (!import->images[candidate])
            continue;
        EF_PUSH(arena, &present, fn_set_names[candidate]);
        if (fn_set_named_in(&import->collection, name) == 1U << candidate) {
            *set = candidate;
            return true;
        }
    }
    ef_fail(err, EF_BAD_INPUT, "the source has no set '%s'", name);
    return ef_hint(err, "its sets are: %s", ef_join(arena, &present, ", "));
}

static bool choose_sets(const fn_import_request *request, fn_import *import, ef_error *err)
{
    import->train = FN_TRAIN;
    if (request->train && !choose_set(import, request->train, &import->train, err))
        return false;
    bool val_is_unseen = import->train == FN_TRAIN && import->images[FN_VAL];
    import->valid = val_is_unseen ? FN_VAL : import->images[FN_TEST] ? FN_TEST : import->train;
    return !request->valid || choose_set(import, request->valid, &import->valid, err);
}

/* Images are compared by stem, so that a mask or a second copy of an annotated image is not reported. */
static void mention_unannotated(const fn_collection *collection)
{
    ef_arena *scratch = ef_arena_new();
    fn_table stems = {0};
    for (size_t i = 0; i < collection->pictures.count; i++)
        ++*fn_table_at(scratch, &stems, fn_stem(scratch, collection->pictures.items[i].path));
    size_t count = 0;
    const char *first = NULL;
    for (size_t i = 0; i < collection->tree.images.count; i++) {
        const char *path = collection->tree.images.items[i];
        if (++*fn_table_at(scratch, &stems, fn_stem(scratch, path)) == 1 && !count++)
            first = path;
    }
    if (count)
        ef_report(EF_STEP, "Images with no usable annotation are left out: %zu, such as %s", count, first);
    ef_arena_free(scratch);
}

static void mention_backgrounds(const fn_collection *collection)
{
    size_t count = 0;
    const char *first = NULL;
    for (size_t i = 0; i < collection->pictures.count; i++)
        if (collection->pictures.items[i].lacks_label_file && !count++)
            first = collection->pictures.items[i].path;
    if (count)
        ef_report(EF_STEP, "Images with no label file count as backgrounds: %zu, such as %s", count, first);
}

bool fn_import_gather(ef_arena *arena, const fn_import_request *request, fn_import *import, ef_error *err)
{
    fn_collection *collection = &import->collection;
    fn_collection_request reading = {
        .arena = arena,
        .source = request->source,
        .images = request->images,
        .problems = {.arena = arena, .keep = PROBLEMS_SHOWN},
        .bytes_to_check = FN_BYTES_WORTH_CHECKING,
        .letter_case = request->letter_case,
        .separates_sets = true,
        .measure = measure,
    };
    bool ok = fn_collection_read(&reading, collection, err);
    report_problems(&collection->problems);
    for (size_t i = 0; i < collection->notes.count; i++)
        ef_report(EF_WARNING, "%s", collection->notes.items[i]);
    if (!ok || !fn_collection_check(collection, err))
        return false;
    mention_unannotated(collection);
    mention_backgrounds(collection);
    complete_sets(import);
    count_boxes(arena, import);
    return choose_sets(request, import, err);
}
