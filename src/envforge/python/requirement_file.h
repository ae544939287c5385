/* Reads requirements files and pyproject.toml, without resolving anything. */
#ifndef EF_PYTHON_REQUIREMENT_FILE_H
#define EF_PYTHON_REQUIREMENT_FILE_H

#include "python/uv.h"

/* Lines for one package have become one entry, with the limits of all. */
typedef struct {
    ef_requirements packages, constraints; /* for the manifest's keys of these names */
    const char *python;                    /* a project's "requires-python", or NULL */
} ef_listed_requirements;

/* Fails on what would make pip install something that the result cannot state, such as another index. With
 * `only_asking` nothing will be installed, so indexes are passed over and uv is not run. */
bool ef_read_requirement_files(ef_uv *uv, const ef_strings *paths, bool only_asking,
                               ef_listed_requirements *listed, ef_error *err);

#endif
