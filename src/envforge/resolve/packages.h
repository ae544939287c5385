/* Chooses the framework build for a project's Python packages, from the catalog alone. */
#ifndef EF_RESOLVE_PACKAGES_H
#define EF_RESOLVE_PACKAGES_H

#include "catalog/framework.h"
#include "resolve/resolve.h"

typedef struct {
    const ef_request *request; /* the machines; its "framework", "cuda" and "cudnn" narrow the choice */
    ef_requirements packages;  /* as pip writes them */
    ef_requirement python;     /* a version or a range: "3.12", ">=3.10"; unset for any */
    bool makers_index;         /* false when only the user's own index may be asked */
    const char *mirror;        /* takes the place of the makers' address, or NULL */
} ef_package_query;

/* A package whose version follows from the build: the framework, or one that is compiled against it. */
typedef struct {
    const char *name;        /* "torchvision" */
    const char *version;     /* the newest that the catalog knows to fit: "0.29.1"; or NULL */
    const char *requirement; /* for an installer; it admits later patch releases: "torchvision==0.29.*" */
    bool from_index;         /* it must come from the build's index, and not from the user's own */
    const char *needed_by; /* the package that fails without this limit, which it does not declare; or NULL */
} ef_package_pin;

typedef struct {
    const char *framework; /* the catalog's name: "pytorch" */
    const char *version;   /* "2.14.1" */
    const char *build;     /* "cu126" or "post116"; for an untagged build, "cu" and its CUDA */
    const char *label;     /* "pytorch 2.14.1+cu126", which serves as a request's "framework" */
    const char *cuda;      /* "12.6" */
    const char *cudnn;     /* "9.10.2", or "9" where any release of the major serves */
    bool brings_cuda;      /* CUDA's and cuDNN's libraries are in its wheel, or in those that it requires */
    bool is_default;       /* the user's own index has this very build for the platform */
    bool is_assumed;       /* its release is newer than the catalog, and may not have this build */
    /* The makers' index, which is NULL when the build is to come from the user's own. A mirror's address
     * takes the place of the part before `index_path`. */
    const char *index, *index_path; /* the whole address, and "cu126" */
    const char *makers_index;       /* as `index`, but also for a default build that the makers have too */
    bool index_is_page;             /* a page of links, for --find-links */
    const char *python;             /* the range that the build and the known packages support */
    EF_LIST(ef_package_pin) pins;   /* the framework first */
    const char *reason;             /* one line */
    const char *install;            /* the pip commands that get the build and the packages */
    ef_strings warnings;
} ef_package_build;

typedef EF_LIST(ef_package_build) ef_package_builds;

/* The minor versions, best first. Without a wish, a lock takes the first that its build supports. */
ef_strings ef_preferred_pythons(ef_arena *arena);

/* Every build that fits, best first. The list is empty if neither a package nor the request names a framework
 * that the catalog knows. With none that fits it fails with EF_NO_FIT, the cause and checked remedies. */
bool ef_choose_builds(ef_arena *arena, const ef_catalog *catalog, const ef_package_query *query,
                      ef_package_builds *builds, ef_error *err);

#endif
