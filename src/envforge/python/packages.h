/* Chooses a target's Python packages: the best build of the framework that the indexes really have, and one
 * file for each package. */
#ifndef EF_PYTHON_PACKAGES_H
#define EF_PYTHON_PACKAGES_H

#include "python/uv.h"
#include "resolve/packages.h"

typedef struct {
    ef_uv *uv;
    const ef_request *request;
    const ef_python_lock *previous; /* its pins are kept where they fit; may be NULL */
    const ef_strings *upgrade;      /* names whose pins are not kept */
} ef_package_pinner;

/* Fills in `python` up to its packages, and its installer. `build->framework` is NULL without a framework. */
bool ef_pin_packages(const ef_package_pinner *pinner, ef_python_lock *python, ef_package_build *build,
                     ef_error *err);

/* Where the packages have one library both for the build's CUDA and for another, only the first counts as the
 * component. The other is dropped, with a warning in `build`, if it has the same files. */
void ef_set_other_cuda_aside(ef_arena *arena, ef_package_build *build, ef_archives *packages);

#endif
