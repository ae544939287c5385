/* Compares the memory that a training job needs with the memory of the GPU. */
#include <stdlib.h>
#include <string.h>

#include "catalog/catalog.h"
#include "doctor/job_parts.h"

/* A job may use this share of the GPU's memory. The rest is for the desktop, and for errors of the estimate.
 */
static const double usable_share = 0.9;

static double size_in(ef_arena *arena, const char *name)
{
    ef_strings words = ef_split(arena, ef_replace(arena, ef_lower(arena, name), " gb", "gb"), " -_(),");
    for (size_t i = 0; i < words.count; i++) {
        char *unit;
        double size = strtod(words.items[i], &unit);
        if (size > 0 && size < 1e6 && ef_equal(unit, "gb"))
            return size * EF_GIBIBYTE;
    }
    return 0;
}

ef_job_gpu ef_job_gpu_named(ef_arena *arena, const char *name, int capability)
{
    double stated = size_in(arena, name);
    ef_job_gpu gpu = {name, stated, stated, capability};
    if (stated == 0) {
        ef_gpu_memory known = ef_gpu_memory_of(arena, name);
        gpu.least = known.least * EF_GIBIBYTE;
        gpu.most = known.most * EF_GIBIBYTE;
    }
    return gpu;
}

/* The smallest divisor of `batch` that fits, or 0. */
static int fewest_subdivisions(const fn_footprint *footprint, int batch, double memory)
{
    int fewest = 0;
    for (int small = 1; small <= batch / small; small++) {
        if (batch % small)
            continue;
        if (fn_training_bytes(&footprint->darknet, batch / small) <= usable_share * memory)
            return small;
        if (fn_training_bytes(&footprint->darknet, small) <= usable_share * memory)
            fewest = batch / small;
    }
    return fewest;
}

static void note_common_sizes(const ef_checker *c, const fn_footprint *footprint)
{
    static const int sizes[] = {4, 6, 8, 12, 16, 24};
    ef_strings entries = {0};
    for (size_t i = 0; i < EF_COUNT(sizes); i++) {
        int fewest = fewest_subdivisions(footprint, c->job->batch, sizes[i] * EF_GIBIBYTE);
        EF_PUSH(c->arena, &entries,
                ef_format(c->arena, "%s for %d GiB", fewest ? ef_format(c->arena, "%d", fewest) : "none",
                          sizes[i]));
    }
    EF_JOB_NOTE(c, "the fewest subdivisions that fit: %s", ef_join(c->arena, &entries, ", "));
    EF_JOB_NOTE(c,
                "%s; to compare the estimate with a GPU, name it with its size, as in --gpu 'RTX 3060 12GB'",
                c->job->gpu.name ? ef_format(c->arena, "the memory of %s is not known", c->job->gpu.name)
                                 : "this machine has no GPU");
}

/* forgenet's tensors have 16 bits by default from capability 8.0, and on request from 7.0. */
static const char *forgenet_need_if_it_fits(ef_arena *arena, const ef_job *job)
{
    double usable = usable_share * job->gpu.most;
    int capability = job->gpu.capability;
    if (job->forgenet_memory == 0)
        return NULL;
    if (job->forgenet_memory <= usable)
        return ef_format(arena, "%.1f GiB", job->forgenet_memory / EF_GIBIBYTE);
    if (job->forgenet_16_bit_memory > usable || capability < 70)
        return NULL;
    return ef_format(arena, "%.1f GiB with cuDNN 9%s", job->forgenet_16_bit_memory / EF_GIBIBYTE,
                     capability < 80 ? " and -precision fp16" : "");
}

static void report_shortage(const ef_checker *c, const fn_footprint *footprint)
{
    ef_arena *arena = c->arena;
    const ef_job *job = c->job;
    bool grows = job->largest_input.width > job->shapes.outputs[0].width;
    const char *fix =
        job->fitting_subdivisions
            ? ef_format(arena, "set subdivisions=%d, which needs about %.1f GiB", job->fitting_subdivisions,
                        fn_training_bytes(&footprint->darknet, job->batch / job->fitting_subdivisions) /
                            EF_GIBIBYTE)
            : ef_format(arena,
                        "even subdivisions=%d needs about %.1f GiB: %slower width and height, or use a "
                        "smaller network",
                        job->batch, fn_training_bytes(&footprint->darknet, 1) / EF_GIBIBYTE,
                        grows ? "set random=0, " : "");
    const char *need = forgenet_need_if_it_fits(arena, job);
    if (need)
        fix = ef_format(arena, "%s; forgenet needs only about %s, so it fits without that change", fix, need);
    ef_finding *finding = ef_job_finding(
        c, EF_CAUSE_OUT_OF_MEMORY, false,
        ef_format(arena, "Darknet needs an estimated %.1f GiB to train this, and %s has %s%.1f GiB",
                  job->memory / EF_GIBIBYTE, job->gpu.name, job->gpu.least < job->gpu.most ? "at most " : "",
                  job->gpu.most / EF_GIBIBYTE),
        fix);
    ef_cite(c, finding, &job->cfg.items[0], "batch");
    ef_cite(c, finding, &job->cfg.items[0], "subdivisions");
    if (grows)
        ef_cite(c, finding, &job->cfg.items[job->cfg.count - 1], "random");
}

void ef_check_memory(const ef_checker *c)
{
    ef_job *job = c->job;
    if (job->shapes.foreign) {
        const fn_section *section = &job->cfg.items[job->shapes.known];
        EF_JOB_NOTE(c,
                    "[%.60s] at line %d is not known to envforge, so there is no estimate of memory, and the "
                    "layers after it were not checked",
                    section->name, section->line);
    }
    if (job->shapes.known < job->cfg.count || job->subdivisions > job->batch)
        return;
    fn_footprint footprint = fn_largest_footprint_of(c->arena, &job->cfg);
    if (footprint.misfit) {
        EF_JOB_NOTE(c,
                    "random makes the input %.0f x %.0f, at which a layer %s; set resize_step to the "
                    "network's stride",
                    footprint.outputs[0].width, footprint.outputs[0].height, footprint.misfit);
        return;
    }
    job->largest_input = footprint.outputs[0];
    int mini_batch = job->batch / job->subdivisions;
    job->memory = fn_training_bytes(&footprint.darknet, mini_batch);
    fn_memory_need in_floats, in_halves;
    if (ef_estimate_forgenet(c->arena, &job->cfg, &footprint, &in_floats, &in_halves)) {
        job->forgenet_memory = fn_training_bytes(&in_floats, mini_batch);
        job->forgenet_16_bit_memory = fn_training_bytes(&in_halves, mini_batch);
    }
    if (job->gpu.most == 0) {
        note_common_sizes(c, &footprint);
        return;
    }
    job->fitting_subdivisions = fewest_subdivisions(&footprint, job->batch, job->gpu.most);
    if (job->memory > job->gpu.most)
        report_shortage(c, &footprint);
    else if (job->memory > usable_share * job->gpu.most)
        EF_JOB_NOTE(c, "the estimate nearly fills %s; if memory runs out, %s", job->gpu.name,
                    job->fitting_subdivisions
                        ? ef_format(c->arena, "set subdivisions=%d", job->fitting_subdivisions)
                        : "lower width and height");
    if (job->gpu.least < job->gpu.most && job->memory > usable_share * job->gpu.least) {
        int fewest = fewest_subdivisions(&footprint, job->batch, job->gpu.least);
        EF_JOB_NOTE(c, "%s is also sold with %.0f GiB, which %s", job->gpu.name, job->gpu.least / EF_GIBIBYTE,
                    fewest ? ef_format(c->arena, "needs subdivisions=%d", fewest)
                           : "is too little for any subdivisions");
    }
}
