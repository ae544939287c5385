#include "store/prefix.h"

#include <string.h>

#include "base/path.h"
#include "base/report.h"
#include "os/folder.h"
#include "store/damage.h"
#include "store/filter.h"
#include "store/layout.h"
#include "store/stamp.h"

enum { REWRITE_LIMIT = 1 << 30 };

typedef struct {
    const char *path, *target; /* both from the prefix's root */
} pending_link;

typedef struct {
    ef_arena *arena;
    const ef_store *store;
    const ef_folder *draft;
    const char *prefix;
    ef_strings watched;  /* what the stamp lists */
    ef_strings left_out; /* patterns */
    EF_LIST(pending_link) links;
    const char *last_folder;
    ef_error *err;
} merger;

/* Each C string keeps its room: its tail moves up, and NULs fill the rest. */
static void rewrite_c_strings(char *bytes, size_t size, const char *placeholder, const char *prefix)
{
    size_t old_length = strlen(placeholder), new_length = strlen(prefix);
    char *at = bytes;
    while ((at = (char *)ef_find_bytes(at, size - (size_t)(at - bytes), placeholder))) {
        size_t tail = strlen(at + old_length);
        memmove(at + new_length, at + old_length, tail);
        memset(at + new_length + tail, 0, old_length - new_length);
        memcpy(at, prefix, new_length); /* NOLINT(bugprone-not-null-terminated-result): the tail follows */
        at += new_length;
    }
}

static bool place_rewritten(merger *m, const ef_stored_file *file, const char *from, const char *to)
{
    if (file->binary && strlen(m->prefix) > strlen(file->placeholder)) {
        ef_fail(m->err, EF_SYSTEM, "%s has room for a prefix of %zu bytes, and this one is longer: %s",
                file->path, strlen(file->placeholder), m->prefix);
        return ef_hint(m->err, "move the project to a shorter path");
    }
    ef_arena *arena = ef_arena_new();
    size_t size;
    char *bytes = ef_read_file(arena, from, REWRITE_LIMIT, &size, m->err);
    if (bytes && file->binary) {
        rewrite_c_strings(bytes, size, file->placeholder, m->prefix);
    } else if (bytes && strlen(bytes) == size) {
        bytes = ef_replace(arena, bytes, file->placeholder, m->prefix);
        size = strlen(bytes);
    }
    bool ok = bytes && ef_write_file(to, bytes, size, m->err) &&
              ef_set_permissions(to, false, file->executable, m->err);
    ef_arena_free(arena);
    return ok;
}

/* NULL for what stays in the store. */
static const char *place_in_prefix(merger *m, const ef_archive *archive, const char *path)
{
    if (ef_starts_with(path, EF_ENTRY_LICENSES))
        return ef_format(m->arena, "share/licenses/%s/%s", archive->name, path + strlen(EF_ENTRY_LICENSES));
    for (size_t i = 0; i < m->left_out.count; i++)
        if (ef_glob(m->left_out.items[i], path))
            return NULL;
    return ef_starts_with(path, "info/") || (!m->store->all_files && ef_is_left_out(path)) ? NULL : path;
}

static bool is_loaded_or_run(const char *path)
{
    const char *name = ef_path_name(path);
    return ef_ends_with(name, ".dll") || ef_starts_with(path, "bin/") || ef_starts_with(path, "nvvm/bin/") ||
           (ef_starts_with(name, "lib") && (ef_ends_with(name, ".so") || strstr(name, ".so.")));
}

static bool store_is_damaged(merger *m, const char *path)
{
    ef_fail(m->err, EF_INTEGRITY, "the store is damaged: %s", path);
    return ef_hint(m->err, "run `envforge cache verify`");
}

static bool merge_file(merger *m, const ef_entry *entry, const ef_folder *stored, const ef_stored_file *file,
                       const char *path)
{
    ef_arena *arena = stored->arena;
    const char *folder = ef_path_parent(arena, path);
    if (!ef_equal(folder, m->last_folder)) {
        m->last_folder = ef_copy(m->arena, folder);
        if (ef_stat_in(m->draft, folder).kind != EF_FOLDER &&
            !ef_make_folders(ef_path(arena, m->draft->path, folder), m->err))
            return false;
    }
    bool watched = is_loaded_or_run(path);
    if (watched)
        EF_PUSH(m->arena, &m->watched, ef_copy(m->arena, path));
    if (file->link) {
        EF_PUSH(m->arena, &m->links, (pending_link){ef_copy(m->arena, path), ef_copy(m->arena, file->link)});
        return true;
    }
    bool whole = !watched || ef_stored_file_is_whole(entry, file, false);
    if (whole && !file->placeholder && ef_clone_between(stored, file->path, m->draft, path, m->err))
        return true;
    const char *from = ef_path(arena, entry->folder, file->path), *to = ef_path(arena, m->draft->path, path);
    if (!whole)
        return store_is_damaged(m, from);
    /* Of two archives that have the same file, the first one's stays. */
    return ef_stat_link(to).kind != EF_ABSENT || (file->placeholder && place_rewritten(m, file, from, to)) ||
           (ef_stat(from).kind == EF_ABSENT && store_is_damaged(m, from));
}

static bool merge_archive(merger *m, const ef_archive *archive)
{
    ef_arena *arena = ef_arena_new();
    ef_entry entry;
    bool ok = ef_store_read(arena, m->store, archive, &entry, m->err);
    const ef_folder *stored = ef_open_folder(arena, entry.folder);
    for (size_t i = 0; ok && i < entry.files.count; i++) {
        const char *path = place_in_prefix(m, archive, entry.files.items[i].path);
        ok = !path || merge_file(m, &entry, stored, &entry.files.items[i], path);
    }
    ef_arena_free(arena);
    return ok;
}

/* Climbs only as far as the two paths differ. */
static const char *link_text(ef_arena *arena, const pending_link *link)
{
    size_t shared = 0;
    for (size_t i = 0; link->path[i] && link->path[i] == link->target[i]; i++)
        if (link->path[i] == '/')
            shared = i + 1;
    ef_buffer text = {0};
    for (const char *c = link->path + shared; (c = strchr(c, '/')); c++)
        ef_append(arena, &text, "../", 3);
    ef_append_format(arena, &text, "%s", link->target[shared] ? link->target + shared : ".");
    return text.data;
}

/* Links come after every file and folder, so nothing is ever written through one. Windows can link only to
 * what exists, so a chain takes several rounds there. */
static bool make_links(merger *m)
{
    for (bool made_any = true; made_any;) {
        made_any = false;
        for (size_t i = 0; i < m->links.count; i++) {
            const pending_link *link = &m->links.items[i];
            if (EF_ON_WINDOWS && ef_stat_in(m->draft, link->path).kind != EF_ABSENT)
                continue;
            if (!ef_make_link_in(m->draft, link_text(m->arena, link), link->path, m->err))
                return false;
            made_any |= EF_ON_WINDOWS && ef_stat_in(m->draft, link->path).kind != EF_ABSENT;
        }
    }
    return true;
}

static bool link_matching(const char *from, const char *pattern, const char *folder, ef_error *err)
{
    ef_arena *arena = ef_arena_new();
    ef_strings names = {0};
    bool ok = ef_make_folders(folder, err);
    if (ok && ef_stat_link(folder).kind == EF_FOLDER &&
        ef_stat(ef_path(arena, folder, from)).kind == EF_FOLDER)
        ok = ef_list_folder(arena, ef_path(arena, folder, from), &names, err);
    const ef_folder *opened = ef_open_folder(arena, folder);
    for (size_t i = 0; ok && i < names.count; i++)
        ok = !ef_glob(pattern, names.items[i]) ||
             ef_make_link_in(opened, ef_path(arena, from, names.items[i]), names.items[i], err);
    ef_arena_free(arena);
    return ok;
}

bool ef_link_missing(const char *from, const char *folder, ef_error *err)
{
    return link_matching(from, "*", folder, err);
}

const char *ef_toolkit_root(ef_arena *arena, const ef_platform *platform, const char *prefix)
{
    const char *target = ef_equal(platform->architecture, "aarch64") ? "sbsa" : platform->architecture;
    const char *root = ef_format(arena, "%s/targets/%s-linux", prefix, target);
    /* Behind a link of an archive's, the links that climb out of it could leave the prefix. */
    bool real =
        ef_stat_link(root).kind == EF_FOLDER && ef_stat_link(ef_path_parent(arena, root)).kind == EF_FOLDER;
    return real ? root : prefix;
}

/* conda keeps CUDA below targets/, where nvcc looks, and cuDNN at the top, where build systems look. */
static bool lay_out_as_toolkit(merger *m, const ef_platform *platform)
{
    const char *draft = m->draft->path, *root = ef_toolkit_root(m->arena, platform, draft);
    static const char *const folders[] = {"include", "lib"};
    for (size_t i = 0; root != draft && i < EF_COUNT(folders); i++) {
        const char *below = ef_path(m->arena, root, folders[i]);
        if (!ef_link_missing(ef_format(m->arena, "..%s", below + strlen(draft)),
                             ef_path(m->arena, draft, folders[i]), m->err) ||
            !link_matching(ef_path(m->arena, "../../..", folders[i]), "*cudnn*", below, m->err))
            return false;
    }
    return ef_make_link_in(m->draft, "lib", "lib64", m->err);
}

bool ef_prefix_draft(const ef_store *store, const ef_target *target, const char *draft, const char *prefix,
                     const ef_finisher *finisher, ef_error *err)
{
    merger m = {.arena = ef_arena_new(), .store = store, .prefix = prefix, .err = err};
    bool ok = ef_remove_tree(draft, err) && ef_make_folders(draft, err);
    m.draft = ef_open_folder(m.arena, draft);
    for (size_t i = 0; ok && i < target->archives.count; i++) {
        const ef_archive *archive = &target->archives.items[i];
        ef_report_progress(&(ef_progress){"linking", i, target->archives.count, false, archive->name});
        m.left_out = ef_json_strings(m.arena, ef_source_layout(archive->source), "not_in_prefix");
        ok = merge_archive(&m, archive);
    }
    ef_end_progress();
    ok = ok && make_links(&m) &&
         (ef_is_windows(target->platform) || lay_out_as_toolkit(&m, target->platform)) &&
         finisher->run(finisher->context, target, draft, err) &&
         ef_stamp_prefix(store, target, m.draft, prefix, &m.watched, err);
    ef_arena_free(m.arena);
    return ok;
}
