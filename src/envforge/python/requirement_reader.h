/* What the readers of requirements files and of pyproject.toml share. An `origin` is FILE:LINE. */
#ifndef EF_PYTHON_REQUIREMENT_READER_H
#define EF_PYTHON_REQUIREMENT_READER_H

#include "catalog/python_requirement.h"
#include "python/requirement_file.h"

enum { EF_LONGEST_LINE = 4000, EF_LARGEST_LIST = 4 << 20 };

typedef struct {
    ef_uv *uv;
    ef_arena *arena;
    ef_error *err;
    bool only_asking;
    ef_listed_requirements *found;
    ef_strings visited; /* so that files may include each other */
    size_t taken, joined;
} ef_requirement_reader;

/* ---- requirement_file.c ---- */

/* `place` is a path or a URL. */
bool ef_read_requirements(ef_requirement_reader *r, const char *place, bool as_constraints);

/* ---- pyproject.c ---- */

bool ef_read_pyproject(ef_requirement_reader *r, const char *path, const char *text);

/* ---- requirement_list.c ---- */

/* Fails with a message about the text if it is no requirement. */
bool ef_parse_listed(ef_requirement_reader *r, const char *origin, const char *text,
                     ef_python_requirement *parsed);

/* `wanted` may lack its name if it has an address. A relative path in that starts at `folder`. */
bool ef_list_package(ef_requirement_reader *r, const char *origin, ef_python_requirement wanted,
                     const char *folder);
bool ef_list_constraint(ef_requirement_reader *r, const char *origin, ef_python_requirement limit);

/* Fails unless the packages would come from that index or page of links anyway, or the choice of the
 * framework's build takes its place. */
bool ef_check_listed_index(ef_requirement_reader *r, const char *origin, const char *place, bool is_links);

#endif
