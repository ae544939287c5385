#include "store/stamp.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"

/* After its heading it has a line that names the store; one for each archive, with the time of its entry; and
 * one for each watched file, with its size, time and path. */
#define STAMP_FILE ".envforge-prefix"

enum { STAMP_LIMIT = 64 << 20 };

ef_digest ef_archives_digest(const ef_target *target)
{
    ef_arena *arena = ef_arena_new();
    ef_buffer list = {0};
    for (size_t i = 0; i < target->archives.count; i++)
        ef_append_format(arena, &list, "%s %s\n", target->archives.items[i].sha256,
                         target->archives.items[i].name);
    ef_digest digest = ef_sha256(list.data, list.size);
    ef_arena_free(arena);
    return digest;
}

static const char *heading(ef_arena *arena, const ef_store *store, const ef_target *target,
                           const char *prefix)
{
    ef_digest digest = ef_archives_digest(target);
    return ef_format(arena, "%s %s\n%s\n", digest.hex, prefix, store->all_files ? "all files" : "trimmed");
}

/* In microseconds, which every system that may share the disk reports alike. */
static int64_t time_of(int64_t nanoseconds)
{
    return nanoseconds / 1000;
}

/* A container image or a backup keeps only whole seconds. */
static bool is_same_time(int64_t noted, int64_t nanoseconds)
{
    const int64_t second = 1000000;
    return time_of(nanoseconds) == noted || time_of(nanoseconds) == noted / second * second;
}

static const char *store_line(ef_arena *arena, const ef_store *store)
{
    ef_digest digest = ef_sha256(store->home, strlen(store->home));
    return ef_format(arena, "%s\n", digest.hex);
}

bool ef_stamp_prefix(const ef_store *store, const ef_target *target, const ef_folder *draft,
                     const char *prefix, const ef_strings *watched, ef_error *err)
{
    ef_arena *arena = ef_arena_new();
    ef_buffer text = {0};
    ef_append_format(arena, &text, "%s%s", heading(arena, store, target, prefix), store_line(arena, store));
    for (size_t i = 0; i < target->archives.count; i++) {
        int64_t made_ns;
        ef_store_place(arena, store, &target->archives.items[i], &made_ns);
        ef_append_format(arena, &text, "%" PRId64 "\n", time_of(made_ns));
    }
    for (size_t i = 0; i < watched->count; i++) {
        ef_file_info info = ef_stat_in(draft, watched->items[i]);
        if (info.kind == EF_FILE && !strchr(watched->items[i], '\n'))
            ef_append_format(arena, &text, "%" PRIu64 " %" PRId64 " %s\n", info.size,
                             time_of(info.modified_ns), watched->items[i]);
    }
    bool ok = ef_write_text(ef_path(arena, draft->path, STAMP_FILE), text.data, err);
    ef_arena_free(arena);
    return ok;
}

static bool files_are_untouched(const ef_folder *prefix, char *lines, ef_error *change)
{
    for (char *end; (end = strchr(lines, '\n')); lines = end + 1) {
        *end = '\0';
        uint64_t size = strtoull(lines, &lines, 10);
        int64_t time = strtoll(lines, &lines, 10);
        const char *name = lines + (*lines == ' ');
        ef_file_info info = ef_stat_in(prefix, name);
        if (info.kind != EF_FILE || info.size != size || !is_same_time(time, info.modified_ns)) {
            return change && ef_fail(change, EF_FAULT, "the prefix's %s %s", name,
                                     info.kind == EF_FILE ? "has changed" : "is missing");
        }
    }
    return true;
}

static ef_prefix_state examine(ef_arena *arena, const ef_store *store, const ef_target *target,
                               const char *prefix, ef_error *change)
{
    ef_error absent;
    char *text = ef_read_file(arena, ef_path(arena, prefix, STAMP_FILE), STAMP_LIMIT, NULL, &absent);
    const char *expected = heading(arena, store, target, prefix);
    if (!text || !ef_starts_with(text, expected))
        return EF_PREFIX_STALE;
    text += strlen(expected);
    /* Colleagues may share a project, each with a store of their own. */
    bool same_store = ef_starts_with(text, store_line(arena, store)), stored = true;
    text += strcspn(text, "\n");
    text += *text != '\0';
    for (size_t i = 0; i < target->archives.count; i++) {
        int64_t noted = strtoll(text, &text, 10), made_ns;
        if (*text++ != '\n')
            return EF_PREFIX_STALE;
        /* An entry that was made anew may have replaced a damaged one, whose files the prefix still has. */
        if (!ef_store_place(arena, store, &target->archives.items[i], &made_ns))
            stored = false;
        else if (same_store && !is_same_time(noted, made_ns))
            return EF_PREFIX_STALE;
    }
    return !files_are_untouched(ef_open_folder(arena, prefix), text, change) ? EF_PREFIX_STALE
           : stored                                                          ? EF_PREFIX_CURRENT
                                                                             : EF_PREFIX_UNBACKED;
}

ef_prefix_state ef_prefix_state_of(const ef_store *store, const ef_target *target, const char *prefix,
                                   ef_error *change)
{
    ef_arena *arena = ef_arena_new();
    ef_prefix_state state = examine(arena, store, target, prefix, change);
    ef_arena_free(arena);
    return state;
}
