/* Checks a Darknet training job before it starts, for any fork. */
#ifndef EF_DOCTOR_JOB_H
#define EF_DOCTOR_JOB_H

#include "darknet/footprint.h"
#include "doctor/diagnosis.h"

#define EF_GIBIBYTE 1073741824.0

typedef struct {
    const char *name;   /* NULL when there is no GPU to compare with */
    double least, most; /* the bytes that it may have; 0 when unknown */
    int capability;     /* the lowest that it may have; 0 when unknown */
} ef_job_gpu;

typedef struct {
    const char *role, *path; /* "train" or "valid" */
    size_t images, objects;
} ef_job_list;

typedef struct {
    /* The caller sets these. One of the paths may be NULL. */
    const char *data_path, *cfg_path;
    ef_job_gpu gpu;

    fn_sections cfg;
    fn_footprint shapes;
    int heads, classes, batch, subdivisions;
    fn_extent largest_input;
    double memory;                                  /* Darknet's estimate in bytes; 0 when there is none */
    double forgenet_memory, forgenet_16_bit_memory; /* the same for forgenet, with float and 16-bit tensors */
    int fitting_subdivisions; /* the fewest that fit the GPU; 0 when none does, or its memory is unknown */
    EF_LIST(ef_job_list) lists;
    ef_strings notes; /* worth knowing, but no fault */
} ef_job;

/* Takes a GPU's name as people write it. Its memory is the size in the name, or else what that model is sold
 * with. */
ef_job_gpu ef_job_gpu_named(ef_arena *arena, const char *name, int capability);

/* Faults are findings. It fails only when the .data file or the cfg cannot be read. */
bool ef_check_job(ef_arena *arena, ef_job *job, ef_diagnosis *diagnosis, ef_error *err);

#endif
