/* Chooses the format of a data set. A folder often keeps files of the one that it was converted from. */
#include "base/path.h"
#include "dataset/readers.h"

static fn_table paths_with_boxes(ef_arena *scratch, const fn_collection *collection)
{
    fn_table paths = {0};
    for (size_t i = 0; i < collection->pictures.count; i++) {
        const fn_picture *picture = &collection->pictures.items[i];
        if (picture->objects.count || picture->difficult.count)
            *fn_table_at(scratch, &paths, picture->path) = 1;
    }
    return paths;
}

static size_t count_boxed(const fn_collection *collection)
{
    ef_arena *scratch = ef_arena_new();
    size_t count = paths_with_boxes(scratch, collection).count;
    ef_arena_free(scratch);
    return count;
}

static bool covers_more(const fn_collection *rival, const fn_collection *collection)
{
    return count_boxed(rival) > count_boxed(collection);
}

/* An image that has boxes only in the other format must not be taught as a background. */
static void drop_false_backgrounds(fn_collection *collection, const fn_collection *other)
{
    ef_arena *scratch = ef_arena_new();
    fn_table boxed = paths_with_boxes(scratch, other);
    fn_picture *pictures = collection->pictures.items;
    size_t kept = 0;
    for (size_t i = 0; i < collection->pictures.count; i++)
        if (!pictures[i].lacks_label_file || !fn_table_get(&boxed, pictures[i].path))
            pictures[kept++] = pictures[i];
    collection->pictures.count = kept;
    ef_arena_free(scratch);
}

static const char *describe(const fn_collection *collection)
{
    return ef_format(collection->arena, "%s (boxes: %zu, images: %zu)", collection->format,
                     collection->tally.boxes, count_boxed(collection));
}

static void decide(fn_collection *collection, const fn_collection *rival, bool rival_wins)
{
    fn_collection loser = rival_wins ? *collection : *rival;
    if (rival_wins)
        *collection = *rival;
    if (!loser.tally.boxes)
        return;
    drop_false_backgrounds(collection, &loser);
    EF_PUSH(collection->arena, &collection->notes,
            ef_format(collection->arena,
                      "%s is read as %s, but also has %s; to use that, name its own folder or file",
                      collection->request.source, describe(collection), describe(&loser)));
}

/* COCO itself has captions and key points of the same images beside its instances_ files. */
static bool is_for_another_task(const char *path)
{
    static const char *const tasks[] = {"captions_", "person_keypoints_", "image_info_",
                                        "labels_",   "panoptic_",         "stuff_"};
    for (size_t i = 0; i < EF_COUNT(tasks); i++)
        if (ef_starts_with(ef_path_name(path), tasks[i]))
            return true;
    return false;
}

static void read_labelme_files(fn_collection *collection, const ef_strings *files)
{
    for (size_t i = 0; i < files->count; i++)
        fn_labelme_read(collection, files->items[i]);
}

static void read_json_files(fn_collection *collection, const fn_collection *blank)
{
    const ef_strings *files = &collection->tree.files.json;
    bool has_instances = false;
    for (size_t i = 0; i < files->count; i++)
        has_instances |= ef_starts_with(ef_path_name(files->items[i]), "instances");
    ef_strings labelme = {0};
    for (size_t i = 0; i < files->count; i++)
        if (!(has_instances && is_for_another_task(files->items[i])) &&
            fn_coco_read(collection, files->items[i]))
            EF_PUSH(collection->arena, &labelme, files->items[i]);
    if (!collection->pictures.count) {
        read_labelme_files(collection, &labelme);
    } else if (labelme.count > collection->pictures.count) {
        fn_collection rival = *blank;
        read_labelme_files(&rival, &labelme);
        decide(collection, &rival, covers_more(&rival, collection));
    }
}

/* A data.yaml says what its owner trains on, unless the conversion that should fill it is not done. */
static bool is_described_and_filled(const fn_collection *yolo, const fn_collection *other)
{
    size_t unlabelled = 0;
    for (size_t i = 0; i < yolo->pictures.count; i++)
        unlabelled += yolo->pictures.items[i].lacks_label_file;
    return yolo->has_stated_places && yolo->tally.boxes && 10 * unlabelled <= yolo->pictures.count &&
           2 * count_boxed(yolo) >= count_boxed(other);
}

void fn_collection_read_annotations(fn_collection *collection)
{
    const fn_collection blank = *collection;
    const fn_annotation_files *files = &blank.tree.files;
    fn_collection rival = blank;
    fn_xml_files_read(collection);
    if (!collection->pictures.count) {
        read_json_files(collection, &blank);
    } else if (collection->pictures.count < blank.tree.images.count) {
        read_json_files(&rival, &blank);
        decide(collection, &rival, covers_more(&rival, collection));
    }
    if (collection->pictures.count && count_boxed(collection) == blank.tree.images.count &&
        !files->yaml.count)
        return;
    rival = blank;
    fn_yolo_read(&rival);
    bool has_no_other = !collection->format && !collection->problems.kept.count;
    decide(collection, &rival,
           has_no_other || covers_more(&rival, collection) || is_described_and_filled(&rival, collection));
}
