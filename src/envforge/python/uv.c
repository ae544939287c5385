#include "python/uv.h"

#include <string.h>

#include "base/path.h"
#include "base/version.h"
#include "codec/toml.h"
#include "python/bootstrap.h"
#include "python/cache.h"
#include "python/settings.h"
#include "store/writing.h"

/* Earlier releases read no page of links from a file, and leave out hashes that the index does not state. */
#define OLDEST_UV "0.12.21"
#define SETTINGS "settings.toml"

enum { SHOWN_BYTES = 2400, OLDEST_MANYLINUX = 17, NEWEST_MANYLINUX = 40 };

static bool is_recent(ef_arena *arena, const char *program)
{
    const char *argv[] = {program, "--version"};
    ef_outcome outcome;
    if (!ef_run(arena, &(ef_command){.argv = EF_STRINGS(argv)}, &outcome, &(ef_error){0}) ||
        !ef_starts_with(outcome.out, "uv "))
        return false;
    bool recent = ef_version_compare(outcome.out + strlen("uv "), OLDEST_UV) >= 0;
    if (!recent)
        ef_report(EF_DETAIL, "%s is older than uv " OLDEST_UV ", so it is not used", program);
    return recent;
}

static void remove_folder(void *folder)
{
    ef_remove_tree(folder, &(ef_error){0});
}

void ef_uv_close(ef_uv *uv)
{
    if (uv && uv->while_open) {
        ef_arena_free(uv->while_open);
        uv->while_open = NULL;
    }
}

static void close_at_the_end(void *uv)
{
    ef_uv_close(uv);
}

/* The user's settings may hold credentials, and others may share the store. */
bool ef_uv_configure(const ef_uv *uv, const char *more, ef_error *err)
{
    const char *path = ef_path(uv->arena, uv->folder, SETTINGS);
    const cJSON *own = ef_uv_own_settings(uv->arena, err);
    FILE *stream =
        own && ef_remove_tree(path, err) && ef_make_private_file(path, err) ? ef_open(path, "w", err) : NULL;
    if (stream)
        fprintf(stream, "%s\n%s", ef_toml_print(uv->arena, own), more);
    return stream && ef_close(stream, path, err);
}

/* The folder is a project of uv's, so that uv takes no folder above it for one. */
static bool make_folder(ef_uv *uv, ef_error *err)
{
    const ef_store *store = &uv->sources->store;
    uv->while_open = ef_arena_new();
    ef_store_hold(uv->while_open, store);
    ef_store_begin_writing(uv->while_open, store);
    if (!uv->folder) {
        uv->folder = ef_format(uv->arena, "%s/%ld-%.0f", ef_uv_scratch_folder(uv->arena, store),
                               ef_process_id(), ef_seconds() * 1e6);
        ef_arena_defer(uv->arena, close_at_the_end, uv);
    }
    if (!ef_store_prepare(store, err) || !ef_make_folders(uv->folder, err))
        return ef_context(err, "the store cannot take Python packages");
    ef_arena_defer(uv->while_open, remove_folder, ef_copy(uv->while_open, uv->folder));
    return ef_uv_write(uv, "pyproject.toml", "[tool.uv]\n", err) && ef_uv_configure(uv, "", err);
}

static void choose_settings(ef_uv *uv)
{
    uv->settings = ef_uv_variables(uv->arena);
    EF_PUSH(uv->arena, &uv->settings, ef_format(uv->arena, "UV_CONFIG_FILE=%s/" SETTINGS, uv->folder));
    EF_PUSH(uv->arena, &uv->settings,
            ef_format(uv->arena, "UV_CACHE_DIR=%s", ef_uv_cache_folder(uv->arena, &uv->sources->store)));
    if (uv->offline)
        EF_PUSH(uv->arena, &uv->settings, "UV_OFFLINE=1");
}

bool ef_uv_open(ef_uv *uv, const ef_python_lock *locked, ef_error *err)
{
    if (!uv->while_open && !make_folder(uv, err))
        return false;
    if (uv->program)
        return true;
    choose_settings(uv);
    const char *own = ef_find_program(uv->arena, "uv");
    uv->program = own && is_recent(uv->arena, own) ? ef_path(uv->arena, ef_real_path(uv->arena, "."), own)
                                                   : ef_fetch_uv(uv->arena, uv->sources, locked, err);
    return uv->program != NULL;
}

ef_command ef_uv_command(const ef_uv *uv, const char *words)
{
    ef_command command = {.folder = uv->folder, .one_stream = true, .no_terminal = true};
    ef_strings given = ef_split(uv->arena, words, " ");
    EF_PUSH(uv->arena, &command.argv, uv->program);
    ef_add_all(uv->arena, &command.argv, &given);
    for (size_t i = 0; i < uv->settings.count; i++)
        if (uv->may_build || !ef_equal(uv->settings.items[i], "PYTHONHOME"))
            EF_PUSH(uv->arena, &command.environment, uv->settings.items[i]);
    /* With --no-build, uv would quietly take older releases in place of those that need a build. Without a
     * standard library, the Python of a build stops before it has run any code, and uv names the package. */
    if (!uv->may_build)
        EF_PUSH(uv->arena, &command.environment, ef_format(uv->arena, "PYTHONHOME=%s", uv->folder));
    return command;
}

void ef_uv_add(const ef_uv *uv, ef_command *command, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *word = ef_vformat(uv->arena, format, args);
    va_end(args);
    EF_PUSH(uv->arena, &command->argv, word);
}

bool ef_uv_allow_builds(ef_uv *uv, const char *package)
{
    if (!uv->may_build)
        ef_report(EF_STEP, "%s has no wheel, so its own code must run to build it", package);
    return uv->may_build || (uv->may_build = uv->approve(uv->context));
}

bool ef_uv_may_retry_with_builds(ef_uv *uv, const char *output, const ef_error *err)
{
    const char *name = strstr(output, "build `");
    name = name ? name + strlen("build `") : "`";
    size_t length = strcspn(name, "`= ");
    return err->code == EF_BUILD && !uv->may_build &&
           ef_uv_allow_builds(uv, length ? ef_copy_n(uv->arena, name, length) : "A package");
}

typedef struct {
    ef_arena *arena;
    const ef_command *command;
    ef_buffer text;
} listener;

static void take_line(void *context, const char *line)
{
    listener *l = context;
    ef_append_format(l->arena, &l->text, "%s\n", line);
    if (l->command->on_line)
        l->command->on_line(l->command->context, line);
}

/* The first row whose sign is in uv's message decides. */
static const struct {
    const char *sign;
    ef_code code;
    const char *hint;
} causes[] = {
    {"Hash mismatch", EF_INTEGRITY,
     "the file is not the locked one; try again, since a proxy or mirror may have damaged it, and check that "
     "the index is an exact copy of the original"},
    {"No space left", EF_SYSTEM, "free some space, or set ENVFORGE_HOME to a folder on a larger disk"},
    {"Permission denied", EF_SYSTEM, "check that you may write to the project and to the store"},
    {"The build backend returned an error", EF_BUILD,
     "mend what the build asks for, or name a release of the package that has a wheel"},
    {"network was disabled", EF_UNREACHABLE,
     "run the command once without --offline, or set ENVFORGE_MIRROR"},
    {"connectivity is disabled", EF_UNREACHABLE,
     "run the command once without --offline, or set ENVFORGE_MIRROR"},
    {"valid authentication", EF_UNREACHABLE, "give uv the index's credentials, as in ~/.netrc"},
    {"No solution found", EF_NO_FIT,
     "check the names and versions under \"packages\" and \"constraints\", and the version under \"python\""},
    {"", EF_UNREACHABLE, "check the network, and the index and proxy settings of uv and pip"},
};

static bool explain(const ef_uv *uv, const char *doing, const char *output, const ef_outcome *outcome,
                    ef_error *err)
{
    const char *start = strstr(output, "error: ");
    start = start ? start : strstr(output, "\u00D7");
    const char *reason = ef_trim(uv->arena, ef_without_credentials(uv->arena, start ? start : output));
    size_t length = strlen(reason), row = 0;
    while (!strstr(reason, causes[row].sign))
        row++;
    if (length > SHOWN_BYTES)
        reason = ef_format(uv->arena, "%.*s\n[...]\n%s", SHOWN_BYTES / 3, reason,
                           reason + length - SHOWN_BYTES * 2 / 3);
    ef_fail(err, causes[row].code, "uv could not %s:\n  %s", doing,
            length ? ef_replace(uv->arena, reason, "\n", "\n  ") : ef_describe_outcome(uv->arena, outcome));
    return ef_hint(err, "%s", causes[row].hint);
}

bool ef_uv_run(const ef_uv *uv, const ef_command *command, const char *doing, const char **output,
               ef_error *err)
{
    listener l = {uv->arena, command, {0}};
    ef_command heard = *command;
    heard.on_line = take_line;
    heard.context = &l;
    ef_outcome outcome;
    ef_report(EF_DETAIL, "%s", ef_without_credentials(uv->arena, ef_join(uv->arena, &command->argv, " ")));
    if (!ef_run(uv->arena, &heard, &outcome, err))
        return false;
    if (output)
        *output = ef_buffer_text(&l.text);
    return outcome.status == 0 || explain(uv, doing, ef_buffer_text(&l.text), &outcome, err);
}

const char *ef_uv_write(const ef_uv *uv, const char *name, const char *text, ef_error *err)
{
    const char *path = ef_path(uv->arena, uv->folder, name);
    return ef_make_folders(ef_path_parent(uv->arena, path), err) && ef_write_text(path, text, err) ? path
                                                                                                   : NULL;
}

/* uv knows manylinux 2.17, 2.28, and each from 2.31 on. */
const char *ef_uv_platform(ef_arena *arena, const ef_platform *platform, const char *glibc)
{
    if (ef_is_windows(platform))
        return "x86_64-pc-windows-msvc";
    long minor = ef_version_field(glibc, 1);
    minor = minor > NEWEST_MANYLINUX ? NEWEST_MANYLINUX
            : minor >= 31            ? minor
            : minor >= 28            ? 28
                                     : OLDEST_MANYLINUX;
    return ef_format(arena, "%s-manylinux_2_%ld", platform->architecture, minor);
}
