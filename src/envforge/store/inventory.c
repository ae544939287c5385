#include "store/inventory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/report.h"
#include "codec/sha256.h"
#include "os/provenance.h"
#include "os/sharing.h"

/* Version 0.1.0 made this folder after the stamp, and its pkgconfig folder last. */
#define LATE_FOLDER "envforge-run"

typedef struct {
    const char *path;
    uint64_t size;
    int64_t time;
} listed_file;

typedef EF_LIST(listed_file) listed_files;

int64_t ef_noted_time(int64_t nanoseconds)
{
    return nanoseconds / 1000;
}

/* A container image or a backup keeps only whole seconds. */
bool ef_is_noted_time(int64_t noted, int64_t nanoseconds)
{
    const int64_t second = 1000000;
    return ef_noted_time(nanoseconds) == noted || ef_noted_time(nanoseconds) == noted / second * second;
}

/* Follows no link. The times are in nanoseconds. */
static bool list_files(ef_arena *arena, const char *folder, const char *start, listed_files *found,
                       ef_error *err)
{
    ef_arena *scratch = ef_arena_new();
    const char *here = ef_format(scratch, "%s/%s", folder, start);
    ef_strings names;
    bool ok = ef_list_folder(scratch, here, &names, err);
    for (size_t i = 0; ok && i < names.count; i++) {
        const char *name = names.items[i];
        ef_file_info info = ef_stat_link(ef_format(scratch, "%s%s", here, name));
        if (info.kind == EF_FOLDER)
            ok = list_files(arena, folder, ef_format(scratch, "%s%s/", start, name), found, err);
        else if (*start || !ef_equal(name, EF_STAMP_FILE))
            EF_PUSH(arena, found,
                    (listed_file){ef_format(arena, "%s%s", start, name), info.size, info.modified_ns});
    }
    ef_arena_free(scratch);
    return ok;
}

bool ef_write_inventory(const char *folder, const char *lines, const ef_strings *left_out, ef_error *err)
{
    ef_arena *arena = ef_arena_new();
    listed_files files = {0};
    ef_buffer text = {0};
    bool ok = list_files(arena, folder, "", &files, err);
    ef_append(arena, &text, lines, strlen(lines) + 1);
    for (size_t i = 0; i < files.count; i++) {
        if (left_out && ef_contains(left_out, files.items[i].path))
            continue;
        ef_append_format(arena, &text, "%" PRIu64 " %" PRId64 " %s", files.items[i].size,
                         ef_noted_time(files.items[i].time), files.items[i].path);
        ef_append(arena, &text, "", 1);
    }
    ok = ok && ef_write_file(ef_path(arena, folder, EF_STAMP_FILE), text.data, text.size, err);
    ef_arena_free(arena);
    return ok;
}

typedef struct {
    ef_arena *arena;
    const char *folder, *successor;
    listed_files placed; /* sorted by path */
    /* Version 0.1.0 wrote no inventory, so these two times are used for its prefixes. Otherwise they are 0.
     */
    int64_t stamped_ns, late_ns;
} inventory;

static int by_path(const void *a, const void *b)
{
    return strcmp(((const listed_file *)a)->path, ((const listed_file *)b)->path);
}

static void read_inventory(inventory *known)
{
    ef_arena *arena = known->arena;
    size_t size;
    ef_error absent;
    char *text =
        ef_read_file(arena, ef_path(arena, known->folder, EF_STAMP_FILE), EF_STAMP_LIMIT, &size, &absent);
    if (!text)
        return;
    if (strlen(text) == size) {
        known->stamped_ns = ef_stat(ef_path(arena, known->folder, EF_STAMP_FILE)).modified_ns;
        known->late_ns = ef_stat(ef_path(arena, known->folder, LATE_FOLDER "/pkgconfig")).modified_ns;
    }
    for (char *at = text + strlen(text) + 1; at < text + size; at += strlen(at) + 1) {
        listed_file file = {.size = strtoull(at, &at, 10)};
        file.time = strtoll(at, &at, 10);
        file.path = at + (*at == ' ');
        EF_PUSH(arena, &known->placed, file);
    }
    EF_SORT(&known->placed, by_path);
}

static bool is_same_content(ef_arena *arena, const char *one, const char *other)
{
    ef_file_info first = ef_stat_link(one), second = ef_stat_link(other);
    if (first.kind == EF_LINK && second.kind == EF_LINK)
        return ef_equal(ef_read_link(arena, one), ef_read_link(arena, other));
    return first.kind == EF_FILE && second.kind == EF_FILE && ef_files_are_equal(one, other);
}

/* A user can give a file an old time of modification, but not an old time of arrival. Each new hard link
 * renews the time of arrival, but a file that has another name is not lost with this one. */
static bool placed_before_inventories(const inventory *known, const listed_file *file, const char *path)
{
    bool late = ef_starts_with(file->path, LATE_FOLDER);
    int64_t finished_ns = late ? known->late_ns : known->stamped_ns;
    return file->time <= finished_ns &&
           (late || ef_stat_link(path).kind == EF_LINK || ef_is_read_only(path)) &&
           (ef_identity_of(path).arrived_ns <= finished_ns || ef_name_count(path) > 1);
}

static bool is_ours(const inventory *known, const listed_file *file)
{
    const listed_file *placed =
        known->placed.count ? bsearch(file, known->placed.items, known->placed.count, sizeof *file, by_path)
                            : NULL;
    if (placed && placed->size == file->size && ef_is_noted_time(placed->time, file->time))
        return true;
    ef_arena *arena = ef_arena_new();
    const char *path = ef_path(arena, known->folder, file->path);
    const char *next = known->successor ? ef_path(arena, known->successor, file->path) : NULL;
    /* A restored backup may have new times, so the content has the last word. */
    bool ours = (known->stamped_ns && placed_before_inventories(known, file, path)) ||
                (next && is_same_content(arena, path, next));
    ef_arena_free(arena);
    return ours;
}

static bool find_users_files(ef_arena *arena, const char *folder, const char *successor, ef_strings *theirs,
                             ef_error *err)
{
    *theirs = (ef_strings){0};
    if (ef_stat_link(folder).kind != EF_FOLDER)
        return true;
    inventory known = {.arena = ef_arena_new(), .folder = folder, .successor = successor};
    listed_files files = {0};
    read_inventory(&known);
    bool ok = list_files(known.arena, folder, "", &files, err);
    for (size_t i = 0; ok && i < files.count; i++)
        if (!is_ours(&known, &files.items[i]))
            EF_PUSH(arena, theirs, ef_copy(arena, files.items[i].path));
    ef_arena_free(known.arena);
    return ok;
}

ef_strings ef_users_files(ef_arena *arena, const char *folder)
{
    ef_strings theirs;
    ef_error unlisted;
    find_users_files(arena, folder, NULL, &theirs, &unlisted);
    return theirs;
}

bool ef_keep_users_files(const char *root, const char *folder, const char *successor, ef_error *err)
{
    ef_arena *arena = ef_arena_new();
    ef_strings theirs;
    bool ok = find_users_files(arena, folder, successor, &theirs, err) &&
              ef_move_to_kept(root, folder, &theirs, err);
    ef_arena_free(arena);
    return ok;
}

bool ef_remove_own_folder(const char *root, const char *folder, ef_error *err)
{
    return ef_keep_users_files(root, folder, NULL, err) && ef_remove_tree(folder, err);
}

bool ef_move_to_kept(const char *root, const char *folder, const ef_strings *paths, ef_error *err)
{
    if (!paths->count)
        return true;
    ef_arena *arena = ef_arena_new();
    const char *kept = ef_path(arena, root, "kept"), *destination;
    bool ok = ef_stat_link(kept).kind != EF_LINK;
    if (!ok) {
        ef_fail(err, EF_BAD_INPUT, "%s is a symbolic link, which envforge did not make", kept);
        ef_hint(err, "remove it, and try again");
    }
    int number = 0;
    do
        destination = ef_format(arena, "%s/%d", kept, ++number);
    while (ef_stat_link(destination).kind != EF_ABSENT);
    destination = ef_path(arena, destination, ef_path_name(folder));
    for (size_t i = 0; ok && i < paths->count; i++) {
        const char *to = ef_path(arena, destination, paths->items[i]);
        ok = ef_make_folders(ef_path_parent(arena, to), err) &&
             ef_rename(ef_path(arena, folder, paths->items[i]), to, err);
    }
    if (ok && paths->count == 1)
        ef_report(EF_WARNING, "%s was added or changed in %s; it is now in %s", paths->items[0], folder,
                  destination);
    else if (ok)
        ef_report(EF_WARNING, "%zu files, such as %s, were added or changed in %s; they are now in %s",
                  paths->count, paths->items[0], folder, destination);
    ef_arena_free(arena);
    return ok;
}
