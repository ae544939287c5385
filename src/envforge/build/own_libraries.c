#include "build/own_libraries.h"

#include <string.h>

#include "base/path.h"
#include "binary/loading.h"
#include "binary/relocate.h"
#include "build/tree.h"
#include "codec/sha256.h"
#include "resolve/component.h"

typedef struct {
    ef_arena *arena;
    const ef_build_folders *folders;
    ef_strings settled;   /* the names that need no more search */
    ef_strings libraries; /* the paths of all in the project, once they are `listed` */
    bool listed;
    ef_error *err;
    bool ambiguous; /* `err` says why */
} search;

static bool lies_in(const search *s, const char *path, const char *folder)
{
    const char *real = ef_real_path(s->arena, folder);
    return real && ef_lies_in_any(s->arena, path, &(ef_strings){&real, 1, 0});
}

/* The environment may lie among the sources, and of its folders only the build's own counts. */
static bool is_own(const search *s, const char *path, const ef_binary *importer)
{
    const ef_build_folders *folders = s->folders;
    bool is_locked = lies_in(s, path, folders->environment) &&
                     !lies_in(s, path, ef_path(s->arena, folders->environment, "build"));
    ef_binary library;
    ef_error unreadable;
    return !is_locked && ef_binary_read(s->arena, path, &library, &unreadable) &&
           ef_equal(library.architecture, importer->architecture);
}

static const ef_strings *all_libraries(search *s)
{
    const char *roots[] = {s->folders->outputs, s->folders->sources}, *patterns[] = {"*.so", "*.so.*"};
    for (size_t r = ef_equal(roots[0], roots[1]); !s->listed && r < EF_COUNT(roots); r++) {
        ef_strings found = ef_files_matching(s->arena, roots[r], &EF_STRINGS(patterns));
        for (size_t i = 0; i < found.count; i++)
            EF_PUSH(s->arena, &s->libraries, ef_path(s->arena, roots[r], found.items[i]));
    }
    s->listed = true;
    return &s->libraries;
}

/* A program does not record which file it was linked with, so two that differ cannot be told apart. */
static const char *find_anywhere(search *s, const char *name, const ef_binary *importer)
{
    const ef_strings *libraries = all_libraries(s);
    const char *first = NULL;
    for (size_t i = 0; i < libraries->count; i++) {
        const char *path = libraries->items[i];
        if (!ef_equal(ef_path_name(path), name) || !is_own(s, path, importer))
            continue;
        if (!first) {
            first = path;
        } else if (!ef_files_are_equal(first, path)) {
            ef_fail(s->err, EF_BAD_INPUT,
                    "the built program needs %s, and the project has two different files of that name\n  "
                    "%s\n  %s",
                    name, first, path);
            ef_hint(s->err,
                    "move the wrong one away, or link with -Wl,-rpath and the full path of the right folder");
            s->ambiguous = true;
            return NULL;
        }
    }
    return first;
}

/* What an absolute path leads to outside the project belongs to the machine. A library that was linked by -L
 * alone has no entry in the search path, so the whole project is searched last. */
static const char *find(search *s, const char *name, const char *importer_path, const ef_binary *importer)
{
    const char *list = importer->runpath ? importer->runpath : importer->rpath;
    ef_strings entries = ef_split(s->arena, ef_format(s->arena, "%s:.", list ? list : ""), ":");
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = ef_path(s->arena, entries.items[i], name);
        const char *path =
            ef_path(s->arena, s->folders->sources,
                    ef_search_folders(s->arena, entry, ef_path_parent(s->arena, importer_path)).items[0]);
        if (ef_stat(path).kind != EF_FILE)
            continue;
        bool is_machines = ef_path_is_absolute(entry) && !lies_in(s, path, s->folders->sources) &&
                           !lies_in(s, path, s->folders->outputs);
        return !is_machines && is_own(s, path, importer) ? path : NULL;
    }
    return find_anywhere(s, ef_path_name(name), importer);
}

bool ef_add_own_libraries(ef_arena *arena, const ef_build_folders *folders, ef_strings *outputs,
                          ef_error *err)
{
    search s = {.arena = arena, .folders = folders, .err = err};
    ef_loading loading = ef_loading_of(arena, EF_LINUX);
    ef_binary binary;
    ef_error no_binary;
    for (size_t i = 0; i < outputs->count; i++) {
        EF_PUSH(arena, &s.settled, ef_path_name(outputs->items[i]));
        if (ef_binary_read(arena, ef_path(arena, folders->outputs, outputs->items[i]), &binary, &no_binary) &&
            binary.soname)
            EF_PUSH(arena, &s.settled, binary.soname);
    }
    for (size_t i = 0; i < outputs->count; i++) {
        const char *path = ef_path(arena, folders->outputs, outputs->items[i]);
        bool is_elf = ef_binary_read(arena, path, &binary, &no_binary) && binary.os == EF_LINUX;
        for (size_t k = 0; is_elf && k < binary.needed.count; k++) {
            const char *name = ef_path_name(binary.needed.items[k]);
            if (ef_contains(&s.settled, name) || ef_is_os_library(&loading, name) ||
                ef_matches_any(EF_LINUX, &loading.runtimes, name) ||
                ef_is_driver_library(folders->catalog, name) ||
                ef_library_traits_of(arena, folders->catalog, name).is_cuda)
                continue;
            EF_PUSH(arena, &s.settled, name);
            const char *own = find(&s, binary.needed.items[k], path, &binary);
            if (own)
                EF_PUSH(arena, outputs, own);
        }
    }
    return !s.ambiguous;
}
