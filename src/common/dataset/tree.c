#include "dataset/tree.h"

#include <string.h>

#include "base/path.h"
#include "base/report.h"
#include "os/os.h"

enum { MAX_DEPTH = 16, FEW_NAMESAKES = 8 };

char *fn_stem(ef_arena *arena, const char *path)
{
    char *stem = ef_lower(arena, ef_path_name(ef_replace(arena, path, "\\", "/")));
    char *dot = strrchr(stem, '.');
    if (dot)
        *dot = '\0';
    return stem;
}

static void add_link(ef_arena *arena, fn_tree *tree, fn_table *table, const char *key, size_t image)
{
    size_t *first = fn_table_at(arena, table, key);
    size_t length = *first ? tree->links.items[*first - 1].length : 0;
    EF_PUSH(arena, &tree->links, (fn_tree_link){image, *first, length + 1});
    *first = tree->links.count;
}

bool fn_is_image_name(ef_arena *arena, const char *path)
{
    /* The last three are listed so that their labels are not lost without a word. */
    static const char *image_endings[] = {".jpg", ".jpeg", ".jfif", ".jpe",  ".mpo",  ".png",  ".bmp", ".ppm",
                                          ".pgm", ".tif",  ".tiff", ".webp", ".avif", ".heic", ".heif"};
    const char *ending = strrchr(ef_lower(arena, path), '.');
    return ending && ef_contains(&EF_STRINGS(image_endings), ending);
}

static void add_file(ef_arena *arena, ef_arena *scratch, fn_tree *tree, const char *path)
{
    static const char *name_files[] = {"classes.txt", "_darknet.labels"};
    fn_annotation_files *files = &tree->files;
    const char *lower = ef_lower(scratch, path), *ending = strrchr(lower, '.');
    if (ef_equal(ending, ".xml")) {
        EF_PUSH(arena, &files->xml, ef_copy(arena, path));
    } else if (ef_equal(ending, ".json")) {
        EF_PUSH(arena, &files->json, ef_copy(arena, path));
    } else if (ef_equal(ending, ".yaml") || ef_equal(ending, ".yml")) {
        EF_PUSH(arena, &files->yaml, ef_copy(arena, path));
    } else if (ef_equal(ending, ".names") || ef_contains(&EF_STRINGS(name_files), ef_path_name(lower))) {
        EF_PUSH(arena, &files->names, ef_copy(arena, path));
    } else if (ef_equal(ending, ".txt")) {
        const char *folder = ef_path_parent(scratch, lower);
        if (ef_ends_with(folder, "imagesets/main") || ef_ends_with(folder, "imagesets"))
            EF_PUSH(arena, &files->lists, ef_copy(arena, path));
        else
            EF_PUSH(arena, &files->texts, ef_copy(arena, path));
    } else if (fn_is_image_name(scratch, path)) {
        EF_PUSH(arena, &tree->images, ef_copy(arena, path));
        add_link(arena, tree, &tree->by_stem, fn_stem(scratch, path), tree->images.count);
    }
}

bool fn_tree_add(ef_arena *arena, fn_tree *tree, const char *folder, int depth, ef_error *err)
{
    if (depth > MAX_DEPTH) {
        ef_fail(err, EF_BAD_INPUT, "%s lies deeper than the limit of %d folders", folder, MAX_DEPTH);
        return ef_hint(err, "name the folder of the data set itself");
    }
    ef_arena *scratch = ef_arena_new();
    const char *real = ef_real_path(scratch, folder); /* symbolic links may form a loop */
    ef_strings names = {0};
    bool ok = (real && ++*fn_table_at(arena, &tree->visited, real) > 1) ||
              ef_list_folder(scratch, folder, &names, err);
    if (!ok && depth > 0) { /* an unreadable subfolder, such as lost+found */
        ef_report(EF_WARNING, "%s, so this folder was left out", err->message);
        ok = true;
    }
    for (size_t i = 0; ok && i < names.count; i++) {
        if (*names.items[i] == '.' || ef_equal(names.items[i], "__MACOSX"))
            continue;
        const char *path = ef_path(scratch, folder, names.items[i]);
        ef_file_kind kind = ef_stat(path).kind;
        if (kind == EF_FOLDER)
            ok = fn_tree_add(arena, tree, path, depth + 1, err);
        else if (kind == EF_FILE)
            add_file(arena, scratch, tree, path);
    }
    ef_arena_free(scratch);
    return ok;
}

/* How many of the parts of one path, between the separators, the other has too. */
static size_t shared_parts(ef_arena *scratch, const char *a, const char *b, const char *separators)
{
    ef_strings first = ef_split(scratch, a, separators), second = ef_split(scratch, b, separators);
    size_t count = 0;
    for (size_t i = 0; i < first.count; i++)
        count += ef_contains(&second, first.items[i]);
    return count;
}

/* A mask beside a photo has its stem but another ending. train/1.jpg and val/1.jpg differ in a word that
 * their annotation files have too. */
static size_t likeness(ef_arena *scratch, const char *path, const char *name, const char *annotation_path)
{
    path = ef_lower(scratch, path);
    size_t whole = ef_ends_with(path, ef_format(scratch, "/%s", name));
    size_t same_name = ef_equal(ef_path_name(path), ef_path_name(name));
    size_t photo = ef_ends_with(path, ".jpg") || ef_ends_with(path, ".jpeg");
    const char *folder = ef_path_parent(scratch, path),
               *own_folder = ef_path_parent(scratch, annotation_path);
    size_t shared = shared_parts(scratch, annotation_path, path, "/._- ") +
                    shared_parts(scratch, own_folder, folder, "/") +
                    shared_parts(scratch, ef_path_parent(scratch, name), folder, "/") +
                    ef_equal(own_folder, folder);
    return 1 + photo + 2 * shared + (same_name << 16) + (whole << 17);
}

/* What can tell images of one stem apart: each folder of a path, and the last two together. */
static ef_strings folder_keys(ef_arena *scratch, const char *path)
{
    ef_strings keys = ef_split(scratch, ef_lower(scratch, ef_path_parent(scratch, path)), "/");
    if (keys.count > 1) {
        const char *pair =
            ef_format(scratch, "%s/%s", keys.items[keys.count - 2], keys.items[keys.count - 1]);
        EF_PUSH(scratch, &keys, pair);
    }
    return keys;
}

static void index_folders(ef_arena *arena, fn_tree *tree, const char *stem, size_t link)
{
    for (; link; link = tree->links.items[link - 1].next) {
        ef_arena *scratch = ef_arena_new();
        size_t image = tree->links.items[link - 1].image;
        ef_strings keys = folder_keys(scratch, tree->images.items[image - 1]);
        for (size_t i = 0; i < keys.count; i++)
            add_link(arena, tree, &tree->by_folder, ef_format(scratch, "%s/%s", keys.items[i], stem), image);
        ef_arena_free(scratch);
    }
}

/* The frames of videos have the same names in thousands of folders. To compare each annotation with all of
 * them would take quadratic time, so only those count that share its rarest folder. */
static size_t narrow(ef_arena *arena, ef_arena *scratch, fn_tree *tree, const char *stem, const char *name,
                     const char *annotation_path)
{
    size_t all = fn_table_get(&tree->by_stem, stem), best = all;
    if (!all || tree->links.items[all - 1].length <= FEW_NAMESAKES)
        return all;
    if (++*fn_table_at(arena, &tree->by_folder, stem) == 1)
        index_folders(arena, tree, stem, all);
    const char *own_stem = fn_stem(scratch, annotation_path);
    ef_strings keys = folder_keys(scratch, name), more = folder_keys(scratch, annotation_path);
    /* A file for a whole clip is named after it, as clip_7.json or instances_clip_7.json. */
    if (!ef_equal(own_stem, stem))
        EF_PUSH(scratch, &more,
                own_stem + (ef_starts_with(own_stem, "instances_") ? strlen("instances_") : 0));
    ef_add_all(scratch, &keys, &more);
    for (size_t i = 0; i < keys.count; i++) {
        size_t link = fn_table_get(&tree->by_folder, ef_format(scratch, "%s/%s", keys.items[i], stem));
        if (link && tree->links.items[link - 1].length < tree->links.items[best - 1].length)
            best = link;
    }
    return best;
}

const char *fn_tree_find_image(ef_arena *arena, fn_tree *tree, const char *name, const char *annotation_path)
{
    ef_arena *scratch = ef_arena_new();
    name = ef_lower(scratch, ef_replace(scratch, name, "\\", "/"));
    annotation_path = ef_lower(scratch, annotation_path);
    const char *stem = fn_stem(scratch, name);
    if (!fn_table_get(&tree->by_stem, stem))
        stem = ef_path_name(name); /* a name with a dot and no ending */
    size_t link = narrow(arena, scratch, tree, stem, name, annotation_path), best = 0, found = 0;
    for (; link; link = tree->links.items[link - 1].next) {
        size_t image = tree->links.items[link - 1].image;
        bool alone = !found && !tree->links.items[link - 1].next;
        size_t points = alone ? 1 : likeness(scratch, tree->images.items[image - 1], name, annotation_path);
        if (points > best || (points == best && image < found)) {
            best = points;
            found = image;
        }
    }
    ef_arena_free(scratch);
    return found ? tree->images.items[found - 1] : NULL;
}

const char *fn_tree_find_own_image(ef_arena *arena, fn_tree *tree, const char *name,
                                   const char *annotation_path)
{
    ef_arena *scratch = ef_arena_new();
    const char *ending = strrchr(name, '.');
    const char *own = ef_format(scratch, "%s%s", fn_stem(scratch, annotation_path), ending ? ending : ".jpg");
    const char *image = fn_tree_find_image(arena, tree, own, annotation_path);
    ef_arena_free(scratch);
    return image ? image : fn_tree_find_image(arena, tree, name, annotation_path);
}
