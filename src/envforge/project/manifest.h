/* Reads envforge.json, the manifest, which says what a project asks for. */
#ifndef EF_PROJECT_MANIFEST_H
#define EF_PROJECT_MANIFEST_H

#include "catalog/platform.h"
#include "codec/json.h"
#include "project/rehearsal.h"

#define EF_MANIFEST_FILE "envforge.json"
#define EF_DEFAULT_GLIBC "2.28"

enum { EF_MANIFEST_BYTES = 1000 * 1000 };

/* A requirement, and where it was stated: "envforge.json:4", "--gpu", "this machine". NULL text is unset. */
typedef struct {
    const char *text, *origin;
} ef_requirement;

typedef EF_LIST(ef_requirement) ef_requirements;

/* The requirements for one platform and variant: the resolver's whole input. */
typedef struct {
    const ef_platform *platform;
    const char *variant; /* NULL without variants */
    ef_requirements gpus, libraries;
    ef_requirements tools;   /* the entries of "libraries" that only builds need, such as nvcc */
    ef_requirements imports; /* those of `libraries` that a program imports; it is their origin */
    ef_requirement driver, glibc, cuda, cudnn, opencv, compiler, framework;
    ef_requirements packages;    /* Python requirements, as pip writes them */
    ef_requirements constraints; /* limits on whatever the packages bring, and pip's options */
    ef_requirement python;       /* a range of Python versions */
    bool has_venv;               /* "packages" is given, though it may be empty */
    bool trainer;
} ef_request;

typedef EF_LIST(ef_request) ef_requests;

const char *ef_request_glibc(const ef_request *request); /* with the default filled in */
const char *ef_request_gcc(const ef_request *request);   /* the major that it asks for, or NULL */

bool ef_request_names_tool(const ef_request *request, const char *component);

/* On Linux the trainer brings nvcc, if the source has one. On Windows it is locked only when it is named. */
bool ef_request_wants_tool(const ef_request *request, const char *component);

typedef struct {
    const char *kind;                  /* "archive", "conda", "framework", "nvidia", "system" or "wheel" */
    const char *url;                   /* NULL for the default */
    ef_strings paths;                  /* system: folders to search before the usual ones */
    const char *path;                  /* archive: a file or folder, in place of `url` */
    const char *sha256, *cuda, *cudnn; /* archive: what the user states about it; each may be NULL */
    const char *origin;
} ef_source_spec;

typedef EF_LIST(ef_source_spec) ef_source_specs;

typedef struct {
    cJSON *json;             /* as written */
    ef_requests requests;    /* each platform of each variant, sorted by platform and then variant */
    ef_source_specs sources; /* empty when the manifest names none */
    bool all_files;          /* whether NVIDIA's static libraries are unpacked too */
    const char *catalog;     /* the path of a file that extends the catalog, or NULL */
    const cJSON *build;      /* for the recipes to read; or NULL */
    ef_rehearsal rehearsal;
} ef_manifest;

/* Both functions check types, keys and syntax. The resolver checks whether a GPU or library exists. The
 * second takes a document made in memory, and gives every requirement the same `origin`. */
ef_manifest *ef_manifest_load(ef_arena *arena, const char *path, ef_error *err);
ef_manifest *ef_manifest_from_json(ef_arena *arena, cJSON *json, const char *origin, ef_error *err);

/* As ef_manifest_load, for a document that ef_json_read has made of the file at `path`. */
ef_manifest *ef_manifest_from_file(ef_arena *arena, cJSON *json, const char *path, ef_error *err);

/* As ef_manifest_from_json, for a document that may name no GPUs yet. */
ef_manifest *ef_manifest_draft(ef_arena *arena, cJSON *json, const char *origin, ef_error *err);

/* The first source of a kind, or NULL. */
const ef_source_spec *ef_manifest_source(const ef_manifest *manifest, const char *kind);

/* What a lock depends on, normalised: layout, order, letter case and source addresses do not show.
 * It is computed without the catalog, so that a newer one never makes a lock stale. */
cJSON *ef_manifest_inputs(ef_arena *arena, const ef_manifest *manifest);

/* Gives the request's packages and constraints their places in the files that listed them. */
void ef_name_listing_files(ef_request *request, const ef_requirements *listed);

#endif
