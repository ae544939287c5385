/* The state and the helpers that the checks of a training job share. */
#ifndef EF_DOCTOR_JOB_PARTS_H
#define EF_DOCTOR_JOB_PARTS_H

#include "doctor/job.h"

enum { EF_MOST_EVIDENCE = 10, EF_MOST_CLASSES = 1000 * 1000 };

typedef struct {
    ef_arena *arena;
    ef_job *job;
    ef_diagnosis *diagnosis;
} ef_checker;

#define EF_JOB_NOTE(c, ...) EF_PUSH((c)->arena, &(c)->job->notes, ef_format((c)->arena, __VA_ARGS__))

/* job_cfg.c */
ef_finding *ef_job_finding(const ef_checker *c, ef_cause cause, bool established, const char *summary,
                           const char *fix);
void ef_check_cfg(const ef_checker *c);
void ef_report_bad_values(const ef_checker *c, const fn_section *sections, size_t count);

/* Adds evidence such as "yolo.cfg:12: filters=255", or the section's own line when it lacks the key. */
void ef_cite(const ef_checker *c, ef_finding *finding, const fn_section *section, const char *key);

/* job_memory.c */
void ef_check_memory(const ef_checker *c);

/* job_data.c */
void ef_check_data(const ef_checker *c, fn_section *data_file);

/* Checks a data set in a format that any trainer may read. It fails if there is nothing to read. */
bool ef_check_collection(const ef_checker *c, ef_error *err);

/* `shapes` must cover the whole cfg. Returns false if forgenet lacks one of its kinds of layer. */
bool ef_estimate_forgenet(ef_arena *arena, fn_sections *cfg, const fn_footprint *shapes,
                          fn_memory_need *in_floats, fn_memory_need *in_halves);

#endif
