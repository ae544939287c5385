/* Describes a training job for `envforge doctor --data X.data --cfg X.cfg`. */
#include "cli/doctor.h"
#include "cli/sheet.h"
#include "doctor/job.h"

/* Keeps the GPU with the least memory, because every GPU must hold the whole network. */
static void consider_gpu(ef_job_gpu *chosen, ef_job_gpu gpu)
{
    if (!chosen->name || (gpu.most > 0 && (chosen->most == 0 || gpu.most < chosen->most)))
        *chosen = gpu;
}

static bool choose_gpu(cli *c, ef_project *project, const char *in_log, ef_job_gpu *chosen)
{
    for (size_t i = 0; i < c->options.gpus.count; i++) {
        ef_capabilities capabilities;
        if (!ef_gpu_lookup(c->arena, project->catalog, c->options.gpus.items[i], &capabilities, &c->error))
            return false;
        consider_gpu(chosen, ef_job_gpu_named(c->arena, c->options.gpus.items[i], capabilities.items[0]));
    }
    if (!chosen->name && in_log)
        *chosen = ef_job_gpu_named(c->arena, in_log, 0);
    const ef_gpus *here = chosen->name ? NULL : &ef_project_graphics(project)->gpus;
    for (size_t i = 0; here && i < here->count; i++) {
        const ef_gpu *gpu = &here->items[i];
        double memory = (double)gpu->memory;
        consider_gpu(chosen, memory > 0 ? (ef_job_gpu){gpu->name, memory, memory, gpu->capability}
                                        : ef_job_gpu_named(c->arena, gpu->name, gpu->capability));
    }
    return true;
}

static void add_number(cJSON *object, const char *key, double number)
{
    cJSON_AddItemToObject(object, key, number > 0 ? cJSON_CreateNumber(number) : cJSON_CreateNull());
}

static void describe_network(cli *c, cli_sheet *sheet, const ef_job *job)
{
    const fn_extent *input = &job->shapes.outputs[0];
    cJSON *layers = cJSON_AddArrayToObject(sheet->json, "layers");
    for (size_t i = 1; i < job->shapes.known; i++) {
        const fn_extent *output = &job->shapes.outputs[i];
        cJSON_AddItemToArray(
            layers, cJSON_CreateDoubleArray((double[]){output->width, output->height, output->channels}, 3));
    }
    add_number(sheet->json, "batch", job->batch);
    add_number(sheet->json, "subdivisions", job->subdivisions);
    cli_add_row(c, sheet, "network",
                ef_format(c->arena, "%s: %zu layers, input %.0f x %.0f x %.0f", job->cfg_path,
                          job->cfg.count - 1, input->width, input->height, input->channels));
    cli_add_row(c, sheet, "batch",
                ef_format(c->arena, "%d, with subdivisions=%d", job->batch, job->subdivisions));

    ef_json_add_string(sheet->json, "gpu", job->gpu.name);
    add_number(sheet->json, "gpu_memory_bytes", job->gpu.most);
    add_number(sheet->json, "estimated_memory_bytes", job->memory);
    add_number(sheet->json, "estimated_forgenet_memory_bytes", job->forgenet_memory);
    add_number(sheet->json, "estimated_forgenet_16_bit_memory_bytes", job->forgenet_16_bit_memory);
    add_number(sheet->json, "fitting_subdivisions", job->fitting_subdivisions);
    if (job->memory > 0)
        cli_add_row(
            c, sheet, "memory",
            ef_format(c->arena, "an estimated %.1f GiB in Darknet%s%s", job->memory / EF_GIBIBYTE,
                      job->forgenet_memory > 0
                          ? ef_format(c->arena, " and %.1f GiB in forgenet (%.1f with 16-bit tensors)",
                                      job->forgenet_memory / EF_GIBIBYTE,
                                      job->forgenet_16_bit_memory / EF_GIBIBYTE)
                          : "",
                      job->largest_input.width > input->width
                          ? ef_format(c->arena, ", at %.0f x %.0f, the largest input with the random setting",
                                      job->largest_input.width, job->largest_input.height)
                          : ""));
    if (job->gpu.most > 0)
        cli_add_row(
            c, sheet, "GPU",
            ef_format(c->arena, "%s, with %s%.1f GiB%s", job->gpu.name,
                      job->gpu.least < job->gpu.most ? "up to " : "", job->gpu.most / EF_GIBIBYTE,
                      job->fitting_subdivisions
                          ? ef_format(c->arena, "; subdivisions=%d or more fits", job->fitting_subdivisions)
                          : ""));
}

static void describe_data(cli *c, cli_sheet *sheet, const ef_job *job)
{
    add_number(sheet->json, "classes", job->classes);
    if (job->classes)
        cli_add_row(c, sheet, "classes", ef_format(c->arena, "%d", job->classes));
    for (size_t i = 0; i < job->lists.count; i++) {
        const ef_job_list *list = &job->lists.items[i];
        cJSON *object = cJSON_AddObjectToObject(sheet->json, list->role);
        cJSON_AddNumberToObject(object, "images", (double)list->images);
        cJSON_AddNumberToObject(object, "objects", (double)list->objects);
        cli_add_row(
            c, sheet, list->role,
            ef_format(c->arena, "%s: %zu images, %zu objects", list->path, list->images, list->objects));
    }
}

bool cli_examine_job(cli *c, ef_project *project, ef_diagnosis *diagnosis)
{
    ef_job job = {.data_path = c->options.data, .cfg_path = c->options.cfg};
    if ((job.cfg_path && !choose_gpu(c, project, diagnosis->facts.gpu, &job.gpu)) ||
        !ef_check_job(c->arena, &job, diagnosis, &c->error))
        return false;
    cli_sheet sheet = {.title = "training job", .json = cJSON_AddObjectToObject(c->result, "job")};
    if (job.cfg_path)
        describe_network(c, &sheet, &job);
    describe_data(c, &sheet, &job);
    if (!job.cfg_path || !job.data_path)
        EF_PUSH(c->arena, &job.notes,
                job.cfg_path ? "without --data, images and labels were not checked"
                             : "without --cfg, the network and its memory were not checked");
    cli_finish_sheet(c, &sheet, &job.notes);
    return true;
}
