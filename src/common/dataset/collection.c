/* Finds the files of a data set, and chooses their reader. */
#include "dataset/collection.h"

#include <string.h>

#include "base/path.h"
#include "darknet/labels.h"
#include "dataset/readers.h"
#include "os/os.h"

const char *fn_collection_find_image(fn_collection *collection, const char *name, const char *annotation_path)
{
    const char *image = fn_tree_find_image(collection->arena, &collection->tree, name, annotation_path);
    if (!image)
        return NULL;
    ef_arena *scratch = ef_arena_new();
    unsigned stated =
        fn_set_named_in(collection, ef_path_parent(scratch, ef_replace(scratch, name, "\\", "/")));
    unsigned found = stated ? fn_set_named_in(collection, ef_path_parent(scratch, image)) : 0;
    ef_arena_free(scratch);
    /* A set that was split again has stale names, but then its annotation file agrees with the image. */
    return found && found != stated && found != fn_set_named_in(collection, annotation_path) ? NULL : image;
}

/* The list of the tree that a file of annotations belongs in, or NULL. */
static ef_strings *list_for(fn_annotation_files *files, const char *path)
{
    const char *ending = strrchr(path, '.');
    return ef_equal_nocase(ending, ".json")                                      ? &files->json
           : ef_equal_nocase(ending, ".xml")                                     ? &files->xml
           : ef_equal_nocase(ending, ".yaml") || ef_equal_nocase(ending, ".yml") ? &files->yaml
                                                                                 : NULL;
}

bool fn_is_collection(const char *path)
{
    return ef_stat(path).kind == EF_FOLDER || list_for(&(fn_annotation_files){0}, path);
}

/* Images lie beside a folder of annotations, not in it. */
static const char *image_root(ef_arena *arena, const char *folder)
{
    const char *real = ef_real_path(arena, folder);
    return real && ef_equal_nocase(ef_path_name(real), "annotations") ? ef_path(arena, folder, "..") : folder;
}

static bool find_files(fn_collection *collection, ef_error *err)
{
    ef_arena *arena = collection->arena;
    const char *source = collection->request.source, *images = collection->request.images;
    fn_tree *tree = &collection->tree;
    ef_file_kind kind = ef_stat(source).kind;
    ef_strings *list = kind == EF_FILE ? list_for(&tree->files, source) : NULL;
    if (kind != EF_FOLDER && !list) {
        ef_fail(err, EF_BAD_INPUT, "%s %s", source,
                kind == EF_ABSENT ? "does not exist" : "is neither a folder nor a .yaml, .json or .xml file");
        if (ef_ends_with(source, ".data"))
            return ef_hint(err,
                           "`forgenet detector train` takes it as it is; to get a cfg too, name the folder "
                           "that holds the images, the labels and the .names file");
        return ef_hint(err,
                       "unpack the data set, and name its folder, its data.yaml, or a COCO or CVAT file");
    }
    collection->root = list ? ef_path_parent(arena, source) : source;
    if (list)
        EF_PUSH(arena, list, source);
    else if (!fn_tree_add(arena, tree, source, 0, err))
        return false;
    if (list == &tree->files.yaml)
        return true; /* it says where the images are */
    fn_annotation_files files = tree->files;
    if (!fn_tree_add(arena, tree, images ? images : image_root(arena, collection->root), 0, err))
        return false;
    files.lists = tree->files.lists;
    tree->files = files;
    return true;
}

static bool refuse_source(const fn_collection *collection, ef_error *err)
{
    const char *source = collection->request.source;
    if (!collection->pictures.count && collection->problems.counts[FN_NO_IMAGE]) {
        ef_fail(err, EF_BAD_INPUT, "none of the images that %s annotates can be used: %s", source,
                collection->problems.kept.items[0].message);
        if (collection->has_broken_image)
            return ef_hint(err, "%s", collection->problems.kept.items[0].hint);
        return ef_hint(err,
                       "put the images below the same folder, or give `forgenet import` their place with "
                       "-images FOLDER%s",
                       ef_equal(collection->format, "LabelMe") ? "; a copy in imageData is not read" : "");
    }
    if (collection->problems.counts[FN_EMPTY_BOX]) {
        ef_fail(err, EF_BAD_INPUT, "no shape in %s covers more than one pixel of its image each way", source);
        return ef_hint(err, "mark the objects with boxes or polygons, and not with points or lines");
    }
    ef_fail(err, EF_BAD_INPUT, "%s holds no boxes in YOLO, COCO, Pascal VOC, CVAT or LabelMe form", source);
    if (!collection->format && collection->tree.images.count &&
        fn_find_labels(collection->arena, collection->tree.images.items[0]))
        return ef_hint(err, "its labels are YOLO's, but nothing names their classes; add a classes.txt with "
                            "one name on each line, or a data.yaml");
    return ef_hint(err, "export the data set in one of those forms, together with its images");
}

bool fn_spoils_collection(fn_problem_kind kind)
{
    return fn_problem_is_fatal(kind) && kind != FN_NO_IMAGE && kind != FN_BOX_OUTSIDE;
}

static size_t count_faults(const fn_problems *problems)
{
    size_t count = 0;
    for (fn_problem_kind kind = 0; kind < FN_PROBLEM_KINDS; kind++)
        count += fn_spoils_collection(kind) ? problems->counts[kind] : 0;
    return count;
}

bool fn_collection_read(const fn_collection_request *request, fn_collection *collection, ef_error *err)
{
    *collection =
        (fn_collection){.arena = request->arena, .request = *request, .problems = request->problems};
    if (!find_files(collection, err))
        return false;
    fn_collection_survey_folders(collection);
    fn_collection_read_annotations(collection);
    fn_collection_finish(collection);
    return (collection->classes.count && collection->tally.boxes) || count_faults(&collection->problems) ||
           refuse_source(collection, err);
}

bool fn_collection_check(const fn_collection *collection, ef_error *err)
{
    size_t faults = count_faults(&collection->problems);
    for (size_t i = 0; i < collection->problems.kept.count; i++) {
        const fn_problem *problem = &collection->problems.kept.items[i];
        if (fn_spoils_collection(problem->kind)) {
            ef_fail(err, EF_BAD_INPUT, "the annotations have %zu fault%s, beginning with this: %s", faults,
                    faults == 1 ? "" : "s", problem->message);
            return ef_hint(err, "%s",
                           *problem->hint ? problem->hint
                                          : "correct those files or move them out of the folder");
        }
    }
    return true;
}
