/* Requirements as pip writes them (PEP 508): "torch>=2.4", "tensorflow[and-cuda]; os_name == 'posix'". */
#ifndef EF_CATALOG_PYTHON_REQUIREMENT_H
#define EF_CATALOG_PYTHON_REQUIREMENT_H

#include "catalog/platform.h"

typedef struct {
    const char *name;      /* in lower case, with hyphens (PEP 503) */
    const char *extras;    /* "and-cuda", without the brackets; or "" */
    const char *specifier; /* ">=2.4,<3", without blanks; or "" */
    const char *url;       /* of "name @ url"; or NULL */
    const char *marker;    /* what follows the semicolon; or NULL */
} ef_python_requirement;

/* False for bad syntax. A marker may nest 16 parentheses deep. */
bool ef_python_requirement_parse(ef_arena *arena, const char *text, ef_python_requirement *parsed);

/* Makes `later` ask for all that the two do. An address takes the place of versions. */
void ef_python_requirement_join(ef_arena *arena, const ef_python_requirement *earlier,
                                ef_python_requirement *later);

/* The requirement in one spelling, which pip and uv accept. */
const char *ef_python_requirement_text(ef_arena *arena, const ef_python_requirement *requirement);

/* The path that a requirement's address names, which may be relative. NULL for one on another machine. */
const char *ef_local_package_path(ef_arena *arena, const char *url);

/* Whether a release such as "2.4.1", "2.4.1+cu121" or "2.3.2.post116" meets a parsed specifier. */
bool ef_specifier_allows(ef_arena *arena, const char *specifier, const char *version);

/* The releases that bound a parsed specifier: 2.4 and 3 for ">=2.4,<3,!=2.5.0". */
ef_strings ef_specifier_releases(ef_arena *arena, const char *specifier);

/* Whether a parsed marker, or NULL, holds on a platform. What is not known, such as a NULL `python`, holds.
 */
bool ef_marker_holds(ef_arena *arena, const char *marker, const ef_platform *platform, const char *python);

#endif
