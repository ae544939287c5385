/* Reads the YOLO format: a text file of boxes or outlines for each image, and the names of the classes in a
 * data.yaml or a file of their own. */
#include <string.h>

#include "base/path.h"
#include "darknet/dataset.h"
#include "darknet/labels.h"
#include "darknet/lines.h"
#include "dataset/data_yaml.h"
#include "dataset/readers.h"
#include "dataset/yolo_labels.h"
#include "os/os.h"

typedef struct {
    fn_collection *collection;
    const char *path; /* of the file that names the classes */
    fn_data_yaml data;
    fn_label_reader labels;
    fn_table seen;             /* what add_picture gave for an image */
    fn_table labelled;         /* and for a label file */
    fn_table paired;           /* 1 plus the index of an image's label file among the tree's texts */
    size_t images, unlabelled; /* of the set that is being read */
} reader;

static const char *labels_of(const reader *yolo, ef_arena *scratch, const char *image)
{
    size_t number = fn_table_get(&yolo->paired, image);
    return number ? yolo->collection->tree.files.texts.items[number - 1] : fn_find_labels(scratch, image);
}

/* Returns 1 plus the index of the image's picture, or SIZE_MAX if it has none. Where labels/ holds copies of
 * the images too, one label file leads to both, and they are one picture. */
static size_t add_picture(reader *yolo, ef_arena *scratch, const char *image)
{
    fn_collection *collection = yolo->collection;
    size_t number = fn_collection_add_picture(collection, image, image, 0, 0, yolo->path, 0);
    if (!number)
        return SIZE_MAX;
    fn_picture *picture = &collection->pictures.items[number - 1];
    const char *labels = labels_of(yolo, scratch, image);
    size_t twin = labels ? fn_table_get(&yolo->labelled, labels) : 0;
    if (twin && fn_are_copies(picture, &collection->pictures.items[twin - 1])) {
        collection->pictures.count--;
        return twin;
    }
    picture->lacks_label_file = !labels;
    yolo->images++;
    yolo->unlabelled += !labels;
    if (!labels)
        return number;
    *fn_table_at(collection->arena, &yolo->labelled, labels) = number;
    fn_yolo_labels_read(&yolo->labels, labels, picture);
    if (!yolo->paired.count)
        fn_yolo_labels_pair_folders(&yolo->labels, labels, image);
    return number;
}

/* An image without a label file is a background. One that both val and test have stays in val. */
static void add_image(reader *yolo, const char *image, unsigned sets)
{
    fn_collection *collection = yolo->collection;
    ef_arena *scratch = ef_arena_new();
    const char *folder = ef_real_path(scratch, ef_path_parent(scratch, image));
    size_t *number = fn_table_at(collection->arena, &yolo->seen,
                                 folder ? ef_path(scratch, folder, ef_path_name(image)) : image);
    if (!*number)
        *number = add_picture(yolo, scratch, image);
    if (*number != SIZE_MAX && !(collection->pictures.items[*number - 1].sets & 1U << FN_VAL))
        collection->pictures.items[*number - 1].sets |= sets;
    ef_arena_free(scratch);
}

/* A path is often one of another machine, or Roboflow's ../train/images, which means train/images. So its
 * first folders are dropped until the rest is found below `start`. */
static const char *find_below(const fn_collection *collection, ef_arena *arena, const char *start,
                              const char *path)
{
    for (const char *rest = path; rest; rest = strchr(rest, '/')) {
        rest += strspn(rest, "/");
        if (ef_starts_with(rest, "../"))
            continue;
        /* valid/images must not turn into the images of all sets. */
        if (ef_equal_nocase(rest, "images") &&
            fn_set_named_in(collection, ef_path_name(ef_path_parent(arena, path))))
            return NULL;
        const char *candidate = ef_path(arena, start, rest);
        if (*rest && ef_stat(candidate).kind != EF_ABSENT)
            return candidate;
    }
    return NULL;
}

/* With forward slashes, and without a leading ./ or a trailing slash. */
static const char *tidy_path(ef_arena *arena, const char *written)
{
    char *path = ef_replace(arena, written, "\\", "/");
    while (ef_starts_with(path, "./"))
        path += 2;
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    return path;
}

/* `base` is the key `path`, or empty. */
static const char *locate(const reader *yolo, ef_arena *arena, const char *start, const char *base,
                          const char *written)
{
    const fn_collection *collection = yolo->collection;
    const char *joined = *base ? ef_format(arena, "%s/%s", base, written) : written;
    const char *path = tidy_path(arena, ef_path_is_absolute(written) ? written : joined);
    const char *literal = ef_path(arena, start, path), *found = NULL;
    bool exists = ef_stat(literal).kind != EF_ABSENT;
    if (exists && !*base && ef_starts_with(path, "../") && ef_stat(ef_path(arena, start, path + 3)).kind)
        return ef_path(arena, start, path + 3);
    if (exists)
        return literal;
    const char *starts[] = {collection->request.images, start, collection->root};
    for (size_t i = 0; i < EF_COUNT(starts) && !found; i++)
        found = starts[i] ? find_below(collection, arena, starts[i], path) : NULL;
    return found;
}

static void read_list(reader *yolo, const char *path, unsigned sets)
{
    fn_collection *collection = yolo->collection;
    ef_arena *arena = collection->arena;
    const char *start = ef_path_parent(arena, path);
    ef_strings lines = {0};
    ef_error cause;
    if (!fn_read_lines(arena, path, FN_MAX_LIST_BYTES, &lines, &cause))
        fn_problems_note(&collection->problems, FN_UNREADABLE_LABELS, path, 0, &cause);
    for (size_t i = 0; i < lines.count; i++) {
        ef_arena *scratch = ef_arena_new();
        const char *image = *lines.items[i] ? locate(yolo, scratch, start, "", lines.items[i]) : NULL;
        if (image)
            add_image(yolo, ef_copy(arena, image), sets);
        else if (*lines.items[i])
            fn_collection_add_picture(collection, NULL, lines.items[i], 0, 0, path, i + 1);
        ef_arena_free(scratch);
    }
}

/* A plain relative path may lose its first folders only if they lead to the folder of the YAML file, as in
 * datasets/pets/images. Otherwise a missing night/images would silently become images. */
static bool may_stand_for(ef_arena *arena, const char *place, const char *written, const char *start)
{
    const char *path = tidy_path(arena, written);
    if (ef_path_is_absolute(path) || strchr(path, ':') || ef_starts_with(path, "../") || !strchr(path, '/') ||
        ef_ends_with(place, path))
        return true;
    const char *folder = ef_real_path(arena, start);
    return folder && strstr(ef_format(arena, "/%s", path), ef_format(arena, "/%s/", ef_path_name(folder)));
}

static void read_place(reader *yolo, const char *written, fn_set set)
{
    fn_collection *collection = yolo->collection;
    ef_arena *arena = collection->arena;
    const char *start = ef_path_parent(arena, yolo->path);
    const char *place = locate(yolo, arena, start, yolo->data.path, written);
    fn_tree tree = {0};
    ef_error cause;
    if (!place || !may_stand_for(arena, place, written, start)) {
        ef_fail(&cause, EF_BAD_INPUT, "%s: there is nothing at %.200s, which `%s` names", yolo->path, written,
                fn_set_names[set]);
        ef_hint(&cause, "write the path as it starts at the folder of that file, and remove the key `path`");
        fn_problems_note(&collection->problems, set == FN_TRAIN ? FN_UNREADABLE_LABELS : FN_NO_SET,
                         yolo->path, 0, &cause);
    } else if (ef_stat(place).kind == EF_FILE) {
        read_list(yolo, place, 1U << set);
    } else if (!fn_tree_add(arena, &tree, place, 0, &cause)) {
        fn_problems_note(&collection->problems, FN_UNREADABLE_LABELS, place, 0, &cause);
    }
    for (size_t i = 0; i < tree.images.count; i++)
        add_image(yolo, tree.images.items[i], 1U << set);
}

/* A test set is often published without its labels, and is then of no use here. */
static void read_sets(reader *yolo)
{
    fn_collection *collection = yolo->collection;
    for (fn_set set = 0; set < FN_SET_COUNT; set++) {
        yolo->images = yolo->unlabelled = 0;
        for (size_t i = 0; i < yolo->data.places[set].count; i++)
            read_place(yolo, yolo->data.places[set].items[i], set);
        if (set == FN_TRAIN && !yolo->images && !fn_problems_fatal_count(&collection->problems)) {
            ef_error cause;
            ef_fail(&cause, EF_BAD_INPUT, "%s: there are no images in %.200s, which `train` names",
                    yolo->path, yolo->data.places[set].items[0]);
            ef_hint(&cause, "put the training images there, or correct that path");
            fn_problems_note(&collection->problems, FN_DOUBTFUL_SET, yolo->path, 0, &cause);
        }
        if (set == FN_TEST && yolo->unlabelled == yolo->images)
            collection->pictures.count -= yolo->images;
        else
            fn_check_labelled(
                yolo->unlabelled, yolo->images,
                ef_format(collection->arena, "the set `%s` of %s", fn_set_names[set], yolo->path),
                &collection->problems);
    }
}

/* Labels that were exported without their images lie in a folder of any name. */
static void pair_by_name(reader *yolo)
{
    fn_collection *collection = yolo->collection;
    const ef_strings *texts = &collection->tree.files.texts;
    for (size_t i = 0; i < texts->count; i++) {
        const char *path = texts->items[i], *image = fn_collection_find_image(collection, path, path);
        size_t *number = image ? fn_table_at(collection->arena, &yolo->paired, image) : NULL;
        if (number && *number) {
            ef_error cause;
            ef_fail(&cause, EF_BAD_INPUT, "%s and %s could both be the labels of %s",
                    texts->items[*number - 1], path, image);
            ef_hint(&cause, "put each label file beside its image, or into labels/ beside images/");
            fn_problems_note(&collection->problems, FN_DOUBTFUL_SET, path, 0, &cause);
        } else if (number) {
            *number = i + 1;
        } else {
            fn_yolo_labels_note_orphan(&yolo->labels, path);
        }
    }
}

static fn_table find_labelled_folders(const reader *yolo)
{
    const ef_strings *images = &yolo->collection->tree.images;
    fn_table folders = {0};
    for (size_t i = 0; i < images->count; i++) {
        ef_arena *scratch = ef_arena_new();
        const char *folder = ef_path_parent(scratch, images->items[i]);
        if (!fn_table_get(&folders, folder) && labels_of(yolo, scratch, images->items[i]))
            *fn_table_at(yolo->collection->arena, &folders, folder) = 1;
        ef_arena_free(scratch);
    }
    return folders;
}

/* Darknet's train.txt counts only beside a held-out list. By itself it lists all the images of some earlier
 * day. */
static fn_table read_darknet_lists(fn_collection *collection)
{
    const fn_annotation_files *files = &collection->tree.files;
    ef_strings lists = {0};
    ef_add_all(collection->arena, &lists, &files->lists);
    for (size_t i = 0; i < files->texts.count; i++) {
        ef_arena *scratch = ef_arena_new();
        const char *stem = fn_stem(scratch, files->texts.items[i]);
        unsigned set = fn_table_get(&collection->tree.by_stem, stem) ? 0 : fn_set_named_in(collection, stem);
        if (set)
            EF_PUSH(collection->arena, &lists, files->texts.items[i]);
        ef_arena_free(scratch);
    }
    fn_table sets = fn_set_lists_read(collection, &lists);
    bool holds_out = files->lists.count;
    for (size_t i = 0; !holds_out && sets.count && i < collection->tree.images.count; i++)
        holds_out = fn_listed_sets(&sets, collection->tree.images.items[i]) & (1U << FN_VAL | 1U << FN_TEST);
    return holds_out ? sets : (fn_table){0};
}

static bool has_held_out_folder(const fn_collection *collection)
{
    bool found = false;
    for (size_t i = 0; !found && i < collection->tree.images.count; i++) {
        ef_arena *scratch = ef_arena_new();
        found = fn_set_named_in(collection, ef_path_parent(scratch, collection->tree.images.items[i])) &
                (1U << FN_VAL | 1U << FN_TEST);
        ef_arena_free(scratch);
    }
    return found;
}

/* Label Studio, LabelImg and CVAT write no places. A folder without any labels holds charts, predictions or
 * images that await their labels, which must not be taught as backgrounds. */
static void read_whole_tree(reader *yolo)
{
    fn_collection *collection = yolo->collection;
    ef_arena *arena = collection->arena;
    ef_error cause;
    if (!collection->tree.images.count) {
        if (!fn_tree_add(arena, &collection->tree, collection->root, 0, &cause))
            fn_problems_note(&collection->problems, FN_UNREADABLE_LABELS, collection->root, 0, &cause);
        fn_collection_survey_folders(collection);
    }
    fn_table labelled = find_labelled_folders(yolo), lists = read_darknet_lists(collection);
    if (!labelled.count) {
        pair_by_name(yolo);
        labelled = find_labelled_folders(yolo);
    }
    /* CVAT puts all images into obj_train_data, so a list may know better than the folder. */
    bool lists_decide = lists.count && !has_held_out_folder(collection);
    for (size_t i = 0; i < collection->tree.images.count; i++) {
        const char *image = collection->tree.images.items[i], *folder = ef_path_parent(arena, image);
        unsigned set = fn_set_named_in(collection, folder), listed = fn_listed_sets(&lists, image);
        if (fn_table_get(&labelled, folder)) {
            add_image(yolo, image, !set || (lists_decide && listed) ? listed : set);
        } else if (set != 1U << FN_TEST || !labelled.count) {
            yolo->images++;
            yolo->unlabelled++;
        }
    }
    fn_check_labelled(yolo->unlabelled, yolo->images, collection->root, &collection->problems);
}

static size_t depth_of(const char *path)
{
    size_t depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

/* The YAML file nearest to the top counts, and data.yaml before others there. */
static bool find_yaml(reader *yolo, ef_error *cause)
{
    const fn_collection *collection = yolo->collection;
    const ef_strings *files = &collection->tree.files.yaml;
    const char *rival = NULL;
    size_t best = SIZE_MAX;
    bool ok = true;
    for (size_t i = 0; i < files->count; i++) {
        const char *path = files->items[i];
        size_t rank = 2 * depth_of(path) + !ef_equal(ef_path_name(path), "data.yaml");
        fn_data_yaml data;
        ef_error fault;
        bool sound = fn_data_yaml_read(collection->arena, path, &data, &fault);
        if (rank > best || (!data.is_data_set && !ef_equal(path, collection->request.source)))
            continue;
        rival = rank == best ? yolo->path : NULL;
        best = rank;
        yolo->path = path;
        yolo->data = data;
        if (!(ok = sound))
            *cause = fault;
    }
    if (!rival)
        return ok;
    ef_fail(cause, EF_BAD_INPUT, "%s and %s both describe a data set", rival, yolo->path);
    return ef_hint(cause, "name the one that you mean in place of the folder");
}

/* Tools write a copy of the names into each folder, and the copies must agree. */
static bool find_names(reader *yolo, ef_error *cause)
{
    ef_arena *arena = yolo->collection->arena;
    const ef_strings *files = &yolo->collection->tree.files.names;
    for (size_t i = 0; i < files->count; i++) {
        ef_strings names;
        const char *earlier = yolo->path;
        yolo->path = files->items[i];
        if (!fn_names_read(arena, yolo->path, &names, cause))
            return false;
        if (earlier && !ef_equal(ef_join(arena, &names, "\n"), ef_join(arena, &yolo->data.names, "\n"))) {
            ef_fail(cause, EF_BAD_INPUT, "%s and %s name different classes", earlier, yolo->path);
            return ef_hint(cause, "keep only the file that the labels were written with");
        }
        yolo->data.names = names;
    }
    return true;
}

/* Returns false if the labels turn out to have key points, which nothing had stated. */
static bool read_yolo(fn_collection *collection, bool has_key_points)
{
    reader yolo = {.collection = collection};
    ef_error cause;
    bool ok = find_yaml(&yolo, &cause) && (yolo.path || find_names(&yolo, &cause));
    if (ok && !yolo.data.names.count)
        return true;
    collection->format = "YOLO";
    collection->convention = FN_CENTRE_AND_SIZE;
    if (!ok) {
        fn_problems_note(&collection->problems, FN_UNREADABLE_LABELS, yolo.path, 0, &cause);
        return true;
    }
    for (size_t i = 0; i < yolo.data.names.count; i++)
        EF_PUSH(
            collection->arena, &collection->classes,
            (fn_class){fn_class_name(collection, yolo.data.names.items[i], yolo.path, 0), (double)i, NULL});
    yolo.labels = (fn_label_reader){collection, yolo.path,
                                    .has_key_points = has_key_points || yolo.data.has_key_points};
    collection->has_stated_places = yolo.data.places[FN_TRAIN].count;
    if (collection->has_stated_places)
        read_sets(&yolo);
    else
        read_whole_tree(&yolo);
    fn_yolo_labels_find_orphans(&yolo.labels);
    return !fn_shows_key_points(&yolo.labels.evidence);
}

void fn_yolo_read(fn_collection *collection)
{
    fn_collection blank = *collection;
    if (read_yolo(collection, false))
        return;
    *collection = blank;
    read_yolo(collection, true);
}
