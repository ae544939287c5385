/* Reads the pylock.toml (PEP 751) that uv writes. */
#ifndef EF_PYTHON_PYLOCK_H
#define EF_PYTHON_PYLOCK_H

#include "base/text.h"

typedef struct {
    const char *name, *url; /* the file's */
    const char *sha256;     /* NULL if it is not stated */
    uint64_t size;          /* 0 if it is not stated */
} ef_listed_file;

typedef struct {
    const char *name, *version;
    EF_LIST(ef_listed_file) files; /* empty for a repository or a folder */
    bool is_direct;                /* it comes from an address in a requirement, and not from an index */
    bool is_folder;
    const char *commit; /* of a Git repository, or NULL */
} ef_listed_package;

typedef EF_LIST(ef_listed_package) ef_listed_packages;

/* `folder` is where the file lies, which relative paths start from. */
bool ef_pylock_parse(ef_arena *arena, const char *text, const char *folder, ef_listed_packages *packages,
                     ef_error *err);

/* The file that an installer prefers: the most specific wheel, or else the source. NULL if there is none. */
const ef_listed_file *ef_best_file(const ef_listed_package *package);

#endif
