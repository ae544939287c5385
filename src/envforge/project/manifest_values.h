/* The syntax of single requirements. The manifest reader checks it, and so does the resolver, whose
 * requirements may come straight from flags. Failure is EF_BAD_INPUT, and starts with the requirement's
 * origin. */
#ifndef EF_PROJECT_MANIFEST_VALUES_H
#define EF_PROJECT_MANIFEST_VALUES_H

#include "project/manifest.h"

typedef enum {
    EF_REQUIRE_GPU,
    EF_REQUIRE_FRAMEWORK,
    EF_REQUIRE_CUDA,
    EF_REQUIRE_CUDNN,
    EF_REQUIRE_LIBRARY,
    EF_REQUIRE_COMPILER,
    EF_REQUIRE_GLIBC,
    EF_REQUIRE_DRIVER,
    EF_REQUIRE_OPENCV,
    EF_REQUIRE_PACKAGE,
    EF_REQUIRE_PYTHON,
    EF_REQUIRE_CONSTRAINT,
} ef_requirement_kind;

/* Rewrites the requirement's text in its one spelling: a compiler as "gcc 12", "clang 15" or "msvc 1939", and
 * a framework as its name, a blank, and the rest without blanks. GPUs and libraries keep their letter case.
 */
bool ef_requirement_normalise(ef_arena *arena, ef_requirement_kind kind, ef_requirement *requirement,
                              ef_error *err);

/* The OS on which a normalised compiler runs nvcc: "linux" or "windows". */
const char *ef_compiler_os(const char *compiler);

/* Without blanks at the ends, and with one plain blank for each run of them inside. */
char *ef_tidy_text(ef_arena *arena, const char *text);

#endif
