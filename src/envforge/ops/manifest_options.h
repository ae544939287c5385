/* Requirements that are given outside a manifest, and how they are laid over one. */
#ifndef EF_OPS_MANIFEST_OPTIONS_H
#define EF_OPS_MANIFEST_OPTIONS_H

#include "ops/environment.h"
#include "stage/imports.h"

/* Each member is NULL or empty when it is not given. */
typedef struct {
    ef_selection selection;
    ef_strings gpus, libraries, packages, constraints;
    ef_strings package_files; /* ef_take_package_files turns them into those two */
    ef_strings sources;       /* KIND or KIND=PLACE */
    const char *driver, *cuda, *cudnn, *framework, *python;
    const char *allowed_pythons; /* the range within which `init` chooses, if `python` is not given */
    ef_requirements listed;      /* the packages and constraints that come from files, with their places */
    ef_requirements imports;     /* those of `libraries` that a program imports */
} ef_manifest_options;

/* Whether a GPU, a driver, a version, a framework, a library or a package is given. */
bool ef_has_requirements(const ef_manifest_options *o);

/* Sets the keys of a manifest document that describe software: versions, the framework, libraries and
 * packages. */
void ef_apply_constraints(const ef_manifest_options *o, cJSON *manifest);

void ef_override_request(ef_arena *arena, const ef_manifest_options *o, ef_request *request);

/* Fails if the options say something other than the project's manifest does. */
bool ef_require_agreement(ef_project *p, const ef_manifest_options *o);

/* Adds a program's CUDA imports to the libraries of the caller's own copy of the options. */
bool ef_add_imports(ef_project *p, const ef_program *program, ef_manifest_options *o);

/* Selects a program's platform in such a copy, and fails if only other platforms are selected. */
bool ef_select_platform_of(ef_project *p, const ef_program *program, ef_selection *selection);

/* Adds the given sources after those that a manifest document has. */
void ef_add_sources(ef_arena *arena, const ef_strings *given, cJSON *manifest);

/* Gives a new manifest document the given sources, or else those that this machine has a client for, and
 * the makers' index for its packages. With `with_tools`, it also asks for OpenCV if a source has it. */
void ef_choose_sources(ef_arena *arena, const ef_strings *given, const ef_machines *machines, bool with_tools,
                       cJSON *manifest);

/* A document with only the sources for this machine, to fetch a tool before the project has a manifest. */
cJSON *ef_manifest_of_sources(ef_arena *arena, const ef_strings *given);

#endif
