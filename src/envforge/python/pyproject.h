/* What the readers of a pyproject.toml's tables share. */
#ifndef EF_PYTHON_PYPROJECT_H
#define EF_PYTHON_PYPROJECT_H

#include "python/requirement_reader.h"

typedef struct ef_pyproject {
    ef_requirement_reader *r;
    ef_arena *arena;
    const char *path, *folder;
    const cJSON *root;
    const struct ef_pyproject *workspace; /* that it is a member of, or NULL */
} ef_pyproject;

/* ---- pyproject.c ---- */

const char *ef_pyproject_origin(const ef_pyproject *p, const cJSON *node); /* FILE:LINE */
const char *ef_pyproject_text(const ef_pyproject *p, const cJSON *node);   /* "" unless it is a string */

/* Either may be NULL. */
const char *ef_both_markers(ef_arena *arena, const char *one, const char *other);

/* uv and Poetry use the same keys for a package that comes from no index. NULL for one that does. */
const char *ef_address_of_source(ef_arena *arena, const cJSON *source);

/* ---- poetry.c ---- */

bool ef_take_poetry_table(const ef_pyproject *p);

#endif
