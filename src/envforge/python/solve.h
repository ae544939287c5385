/* Has uv resolve requirements for any platform and Python, whichever this machine has. */
#ifndef EF_PYTHON_SOLVE_H
#define EF_PYTHON_SOLVE_H

#include "python/pylock.h"
#include "python/uv.h"

typedef struct {
    const char *platform; /* from ef_uv_platform */
    const char *python;
    ef_strings requirements, constraints;
    ef_strings excluded; /* the names of packages that are left out, whatever requires them */
    ef_strings options;  /* pip's, such as --pre */
    bool without_dependencies;
    const char *index;     /* a maker's index, or NULL */
    bool index_is_page;    /* it is one page of links */
    ef_strings from_index; /* the names of the packages that come from there */
    ef_strings for_setup;  /* the requirements of what a setup.py may import without declaring it */
    ef_archives preferred; /* versions that stay where they fit */
} ef_python_query;

/* EF_NO_FIT when the requirements cannot be met. */
bool ef_solve_python(ef_uv *uv, const ef_python_query *query, ef_listed_packages *packages, ef_error *err);

#endif
