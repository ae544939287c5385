/* Runs uv, which resolves and installs Python packages. The user's indexes, proxies and credentials apply,
 * and those of their settings that would change the result do not. */
#ifndef EF_PYTHON_UV_H
#define EF_PYTHON_UV_H

#include "os/os.h"
#include "source/source.h"

/* The caller sets the members up to `context`. */
typedef struct {
    ef_arena *arena;
    const ef_catalog *catalog;
    ef_sources *sources;
    bool offline;
    /* Asked before the code of a source package runs for the first time. */
    bool (*approve)(void *context);
    void *context;

    ef_arena *while_open; /* it holds the store, and removes the folder */
    const char *program;
    const char *folder;      /* uv's current folder, for files that are of use only during this command */
    ef_strings settings;     /* variables for every call */
    ef_strings indexes;      /* the user's own, with any credentials, and the public one */
    const char *bare_python; /* for a machine without any Python; it can only answer uv's questions */
    bool knows_indexes, has_python, may_build;
} ef_uv;

/* Finds the user's uv. Without one it fetches the one of `locked`, which may be NULL, or else the newest. */
bool ef_uv_open(ef_uv *uv, const ef_python_lock *locked, ef_error *err);

/* Lets go of the store, so that `cache gc` need not wait for the rest of the command. It may be opened again.
 */
void ef_uv_close(ef_uv *uv);

/* Gives later commands `more`, which is text for a uv.toml, after the user's own settings. */
bool ef_uv_configure(const ef_uv *uv, const char *more, ef_error *err);

/* `words` are separated by blanks. The command cannot build a source package until ef_uv_allow_builds. */
ef_command ef_uv_command(const ef_uv *uv, const char *words);
void ef_uv_add(const ef_uv *uv, ef_command *command, const char *format, ...) EF_PRINTF(3, 4);

/* Asks for the user's approval, once. `package` is for the message. */
bool ef_uv_allow_builds(ef_uv *uv, const char *package);

/* After a command has failed with this `output` and `err`: whether it lacked that approval, and has it now.
 */
bool ef_uv_may_retry_with_builds(ef_uv *uv, const char *output, const ef_error *err);

/* Fails with uv's own reason and the exit status that fits it. `doing` follows "uv could not". The command's
 * `on_line` sees what uv prints, and so does `output`, which may be NULL. */
bool ef_uv_run(const ef_uv *uv, const ef_command *command, const char *doing, const char **output,
               ef_error *err);

/* Writes a file in uv's folder, and gives its path. NULL on an error. */
const char *ef_uv_write(const ef_uv *uv, const char *name, const char *text, ef_error *err);

/* A value of --python-platform that admits no wheel which the machines could not run. */
const char *ef_uv_platform(ef_arena *arena, const ef_platform *platform, const char *glibc);

#endif
