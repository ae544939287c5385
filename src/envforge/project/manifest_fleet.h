/* Reads a manifest's targets for the planner in resolve/fleet.c, and writes back those that it changed. */
#ifndef EF_PROJECT_MANIFEST_FLEET_H
#define EF_PROJECT_MANIFEST_FLEET_H

#include "catalog/catalog.h"
#include "project/manifest.h"

enum { EF_PLATFORM_COUNT = 3 };

/* The JSON of a manifest that is still being made, and where its requirements come from. */
typedef struct {
    cJSON *json;
    const char *origin;
    ef_requirements imports; /* as in a request */
    ef_requirements listed;  /* for ef_name_listing_files */
} ef_draft;

/* The manifest as a whole, or one variant of it. */
typedef struct {
    cJSON *json;                    /* where its keys are; NULL for a new one */
    ef_requests others;             /* on every platform, its requirements other than those below */
    bool serves[EF_PLATFORM_COUNT]; /* in the order of `others` */
    ef_requirements gpus;
    ef_requirement driver[EF_OS_COUNT], glibc;
    bool changed;
} ef_fleet_target;

typedef EF_LIST(ef_fleet_target) ef_fleet_targets;

/* The targets that have GPUs, and what a new one would start from. */
bool ef_fleet_read(ef_arena *arena, const ef_draft *draft, ef_fleet_targets *targets, ef_fleet_target *fresh,
                   ef_error *err);

void ef_fleet_write(ef_arena *arena, const ef_catalog *catalog, cJSON *manifest,
                    const ef_fleet_targets *targets);

#endif
