/* Checks the data of a job: a .data file with all that it refers to, or a data set in another format. */
#include <string.h>

#include "darknet/dataset.h"
#include "darknet/lines.h"
#include "dataset/collection.h"
#include "doctor/job_parts.h"
#include "os/os.h"
#include "os/threads.h"

enum { DARKNETS_MOST_BOXES = 200 };

typedef struct {
    const ef_checker *c;
    fn_section *section;
    fn_data_file data;
    fn_problems problems;
    ef_strings bad_images; /* the first ones */
    size_t bad_image_count;
    fn_table trained; /* the paths of the training images */
} survey;

static void report_key(const survey *s, const char *key, ef_cause cause, const char *summary, const char *fix)
{
    ef_cite(s->c, ef_job_finding(s->c, cause, true, summary, fix), s->section, key);
}

static ef_cause cause_of_unread(const char *path)
{
    return ef_stat(path).kind == EF_ABSENT ? EF_CAUSE_FILE_MISSING : EF_CAUSE_BAD_CONFIG;
}

static void check_classes(survey *s)
{
    ef_arena *arena = s->c->arena;
    ef_job *job = s->c->job;
    ef_error err;
    if (job->classes && s->data.classes && s->data.classes != job->classes)
        report_key(s, "classes", EF_CAUSE_BAD_LABELS,
                   ef_format(arena, "the .data file has %d classes, and the cfg has %d", s->data.classes,
                             job->classes),
                   "use the same number in both files; in the cfg, set classes in every head and filters in "
                   "the layer before each");
    if (!job->classes)
        job->classes = s->data.classes;
    if (!s->data.names_path)
        return;
    if (!fn_names_read(arena, s->data.names_path, &s->data.names, &err))
        report_key(s, "names", cause_of_unread(s->data.names_path), ef_copy(arena, err.message),
                   ef_copy(arena, err.hint));
    else if (!job->classes)
        job->classes = (int)s->data.names.count;
    else if (s->data.names.count != (size_t)job->classes)
        report_key(s, "names", EF_CAUSE_BAD_LABELS,
                   ef_format(arena, "%s has %zu names for %d classes", s->data.names_path,
                             s->data.names.count, job->classes),
                   "write one name on each line, with no blank lines, or correct the number of classes");
}

static void check_folders(const survey *s)
{
    for (size_t i = 0; i < s->data.tidied.count; i++)
        report_key(s, s->data.tidied.items[i], EF_CAUSE_BAD_CONFIG,
                   "Darknet takes all of this value for a path, although forgenet understands it",
                   FN_TIDY_ADVICE);
    if (ef_stat(s->data.backup).kind != EF_FOLDER)
        report_key(s, "backup", EF_CAUSE_FILE_MISSING,
                   ef_format(s->c->arena, "there is no folder %s, so Darknet would stop when it first saves",
                             s->data.backup),
                   "make that folder, or correct backup=; a relative path starts at the working folder");
    const char *paths[] = {s->data.train, s->data.valid, s->data.names_path, s->data.backup};
    for (size_t i = 0; i < EF_COUNT(paths); i++) {
        if (paths[i] && strchr(paths[i], ' ')) {
            EF_JOB_NOTE(s->c, "Darknet drops the blanks in a .data file, so it would not find %s", paths[i]);
            return;
        }
    }
}

static void check_coverage(const survey *s, const fn_dataset *set)
{
    ef_arena *arena = s->c->arena;
    int classes = s->c->job->classes;
    if (!classes || classes > EF_MOST_CLASSES)
        return;
    bool *seen = ef_alloc(arena, (size_t)classes, sizeof *seen);
    for (size_t i = 0; i < set->examples.count; i++)
        for (size_t k = 0; k < set->examples.items[i].objects.count; k++)
            seen[set->examples.items[i].objects.items[k].class_id] = true;
    ef_strings first = {0};
    size_t unseen = 0;
    for (int id = 0; id < classes; id++)
        if (!seen[id] && ++unseen <= EF_MOST_EVIDENCE)
            EF_PUSH(arena, &first, ef_format(arena, "%d", id));
    if (unseen)
        EF_JOB_NOTE(s->c, "no training label has class %s%s%s", ef_join(arena, &first, ", "),
                    unseen > first.count ? ef_format(arena, " or %zu more", unseen - first.count) : "",
                    !seen[0] && s->problems.counts[FN_UNKNOWN_CLASS] ? ": the labels seem to count from 1"
                                                                     : "");
}

static void check_crowding(const survey *s, const fn_dataset *set)
{
    const fn_sections *cfg = &s->c->job->cfg;
    double limit = DARKNETS_MOST_BOXES, stated;
    for (size_t i = 0; i < cfg->count; i++) {
        const fn_setting *setting = fn_section_find(&cfg->items[i], "max");
        if (setting && fn_parse_number(setting->value, &stated))
            limit = stated;
    }
    size_t most = 0;
    for (size_t i = 0; i < set->examples.count; i++)
        most = set->examples.items[i].objects.count > most ? set->examples.items[i].objects.count : most;
    if ((double)most > limit)
        EF_JOB_NOTE(s->c,
                    "an image has %zu boxes, and Darknet trains on only %.0f of them unless each [yolo] "
                    "section has max=%zu; forgenet trains on all",
                    most, limit, most);
}

typedef struct {
    const fn_example *examples;
    const char **faults; /* one for each example; NULL for a good image */
} image_loop;

static bool check_image(void *context, size_t index, bool on_caller, ef_error *err)
{
    (void)on_caller;
    (void)err;
    const image_loop *loop = context;
    loop->faults[index] = fn_judge_image(loop->examples[index].image_path, NULL).fault;
    return true;
}

static void check_overlap(survey *s, const char *role, const fn_dataset *set)
{
    size_t shared = 0;
    for (size_t i = 0; i < set->examples.count; i++) {
        const char *path = set->examples.items[i].image_path;
        if (ef_equal(role, "train"))
            *fn_table_at(s->c->arena, &s->trained, path) = 1;
        else
            shared += fn_table_get(&s->trained, path);
    }
    if (shared)
        EF_JOB_NOTE(
            s->c,
            "train also lists %zu of the %zu valid images, so mAP will be too high; take them out of %s",
            shared, set->examples.count, s->data.train);
}

static void survey_list(survey *s, const char *role, const char *path)
{
    ef_arena *arena = s->c->arena, *scratch = ef_arena_new();
    ef_job *job = s->c->job;
    fn_dataset set;
    ef_error err;
    ef_job_list list = {.role = role, .path = path};
    if (!fn_dataset_read(scratch, path, job->classes ? job->classes : EF_MOST_CLASSES, &s->problems, &set,
                         &err)) {
        report_key(s, role, cause_of_unread(path), ef_copy(arena, err.message), ef_copy(arena, err.hint));
        ef_arena_free(scratch);
        return;
    }
    image_loop images = {set.examples.items,
                         (const char **)ef_alloc(scratch, set.examples.count, sizeof(const char *))};
    ef_parallel_for(set.examples.count, (size_t)ef_processor_count(), check_image, &images, &err);
    for (; list.images < set.examples.count; list.images++) {
        const fn_example *example = &set.examples.items[list.images];
        const char *fault = images.faults[list.images];
        if (fault && ++s->bad_image_count <= EF_MOST_EVIDENCE)
            EF_PUSH(arena, &s->bad_images, ef_format(arena, "%s %s", example->image_path, fault));
        list.objects += example->objects.count;
    }
    EF_PUSH(arena, &job->lists, list);
    check_overlap(s, role, &set);
    fn_check_labelled(set.unlabelled, set.examples.count, path, &s->problems);
    if (ef_equal(role, "train"))
        check_crowding(s, &set);
    if (ef_equal(role, "train") && list.objects)
        check_coverage(s, &set);
    else if (ef_equal(role, "train") && set.unlabelled < list.images &&
             !fn_problems_fatal_count(&s->problems))
        report_key(s, role, EF_CAUSE_BAD_LABELS,
                   "no training image has an object, so there is nothing to learn",
                   "write a line `class x y width height` for each object in the image's label file");
    ef_arena_free(scratch);
}

static void add_sample(ef_arena *arena, ef_finding *finding, const ef_strings *first, size_t count)
{
    for (size_t i = 0; i < first->count; i++)
        EF_ADD_EVIDENCE(arena, finding, "%s", first->items[i]);
    if (count > first->count)
        EF_ADD_EVIDENCE(arena, finding, "and %zu more", count - first->count);
}

static void report_problems(const survey *s)
{
    static const struct {
        fn_problem_kind kind;
        ef_cause cause;
        const char *one, *many;
    } meanings[] = {
        {FN_UNKNOWN_CLASS, EF_CAUSE_BAD_LABELS, "label has a class id out of range",
         "labels have a class id out of range"},
        {FN_BOX_OUTSIDE, EF_CAUSE_BAD_LABELS, "box is out of range", "boxes are out of range"},
        {FN_MALFORMED_LABEL, EF_CAUSE_BAD_LABELS, "line is not a label", "lines are not labels"},
        {FN_UNREADABLE_LABELS, EF_CAUSE_BAD_LABELS, "label file cannot be read",
         "label files cannot be read"},
        {FN_WRONG_SIZE, EF_CAUSE_BAD_LABELS, "annotation states the wrong image size",
         "annotations state the wrong image size"},
        {FN_DOUBTFUL_SET, EF_CAUSE_BAD_LABELS, "mistake seems to run through the data set",
         "mistakes seem to run through the data set"},
        {FN_NO_SET, EF_CAUSE_FILE_MISSING, "set of images is missing", "sets of images are missing"},
        {FN_MISLEADS_DARKNET, EF_CAUSE_BAD_LABELS,
         "image would be misread by Darknet, though not by forgenet",
         "images would be misread by Darknet, though not by forgenet"},
        {FN_NO_IMAGE, EF_CAUSE_FILE_MISSING, "image is missing or broken", "images are missing or broken"},
        {FN_NO_LABEL_FILE, EF_CAUSE_BAD_LABELS, "image has no label file", "images have no label file"},
        {FN_EMPTY_BOX, EF_CAUSE_BAD_LABELS, "box has no size", "boxes have no size"},
    };
    ef_arena *arena = s->c->arena;
    for (size_t m = 0; m < EF_COUNT(meanings); m++) {
        size_t count = s->problems.counts[meanings[m].kind];
        ef_strings first = {0}, hints = {0};
        for (size_t i = 0; i < s->problems.kept.count; i++) {
            const fn_problem *problem = &s->problems.kept.items[i];
            if (problem->kind != meanings[m].kind)
                continue;
            EF_PUSH(arena, &first, problem->message);
            if (*problem->hint)
                ef_add_unique(arena, &hints, problem->hint);
        }
        if (count)
            add_sample(arena,
                       ef_job_finding(
                           s->c, meanings[m].cause, fn_problem_is_fatal(meanings[m].kind),
                           ef_format(arena, "%zu %s", count, count == 1 ? meanings[m].one : meanings[m].many),
                           hints.count  ? ef_join(arena, &hints, "; ")
                           : s->section ? "save them again as plain text"
                                        : "correct the annotations at the places shown"),
                       &first, count);
    }
    if (s->bad_image_count)
        add_sample(arena,
                   ef_job_finding(s->c, EF_CAUSE_BAD_IMAGES, true,
                                  ef_format(arena, "%zu %s cannot be read", s->bad_image_count,
                                            s->bad_image_count == 1 ? "image" : "images"),
                                  "copy or convert them again, or take them out of the list"),
                   &s->bad_images, s->bad_image_count);
}

/* COCO allows any ids, but many trainers take an id for the place of a class. */
static void check_category_ids(const ef_checker *c, const fn_collection *collection)
{
    size_t count = collection->classes.count;
    const fn_class *first = collection->classes.items;
    if (!count || !first->id || (first->rank == 0 && first[count - 1].rank == (double)count - 1))
        return;
    const fn_class *last = &first[count - 1];
    if (last->rank < (double)count - 1) /* the ids are not numbers */
        return;
    EF_JOB_NOTE(c,
                "the %zu categories with boxes have the ids %s to %s%s; a trainer that takes the id for the "
                "class's number needs %.0f classes, or new ids from 0; `forgenet import` renumbers them",
                count, first->id, last->id, last->rank - first->rank >= (double)count ? ", with gaps" : "",
                last->rank + 1);
}

static void check_image_formats(const ef_checker *c, const fn_collection *collection)
{
    for (size_t i = 0; i < collection->pictures.count; i++) {
        const fn_picture *picture = &collection->pictures.items[i];
        if (picture->needs_opencv) {
            EF_JOB_NOTE(c, "%s is %s, which only a forgenet with OpenCV reads", picture->path,
                        picture->needs_opencv);
            return;
        }
    }
}

static void survey_set(const survey *s, const fn_collection *collection, const char *role, unsigned sets)
{
    ef_arena *scratch = ef_arena_new();
    ef_job_list list = {.role = role, .path = collection->request.source};
    fn_dataset set = {0};
    bool is_training = ef_equal(role, "train");
    /* Without a training set, `forgenet import` makes one from trainval, or from the images in no set. */
    unsigned named = fn_named_sets(collection);
    bool is_made = is_training && !(named & sets);
    for (size_t i = 0; i < collection->pictures.count; i++) {
        const fn_picture *picture = &collection->pictures.items[i];
        if (is_made ? picture->sets != (named & 1U << FN_TRAINVAL) : !(picture->sets & sets))
            continue;
        EF_PUSH(scratch, &set.examples, (fn_example){picture->path, picture->objects});
        list.images++;
        list.objects += picture->objects.count;
    }
    if (list.images)
        EF_PUSH(s->c->arena, &s->c->job->lists, list);
    if (is_training && list.objects)
        check_coverage(s, &set);
    ef_arena_free(scratch);
}

bool ef_check_collection(const ef_checker *c, ef_error *err)
{
    ef_job *job = c->job;
    fn_collection_request request = {.arena = c->arena,
                                     .source = job->data_path,
                                     .problems = {.arena = c->arena, .keep = EF_MOST_EVIDENCE},
                                     .bytes_to_check = UINT64_MAX};
    fn_collection collection;
    if (!fn_collection_read(&request, &collection, err))
        return false;
    int classes = (int)collection.classes.count;
    if (job->classes && classes && job->classes != classes)
        ef_job_finding(
            c, EF_CAUSE_BAD_LABELS, true,
            ef_format(c->arena, "the data set has %d classes, and the cfg has %d", classes, job->classes),
            "in the cfg, set classes in every head and filters in the layer before each");
    job->classes = classes;
    survey s = {.c = c, .problems = collection.problems};
    survey_set(&s, &collection, "train", 1U << FN_TRAIN);
    survey_set(&s, &collection, "valid", 1U << FN_VAL);
    survey_set(&s, &collection, "test", 1U << FN_TEST);
    check_category_ids(c, &collection);
    check_image_formats(c, &collection);
    ef_add_all(c->arena, &job->notes, &collection.notes);
    report_problems(&s);
    return true;
}

void ef_check_data(const ef_checker *c, fn_section *data_file)
{
    survey s = {.c = c,
                .section = data_file,
                .data = fn_data_file_take(data_file, "."),
                .problems = {.arena = c->arena, .keep = EF_MOST_EVIDENCE}};
    bool has_boxes = !c->job->cfg_path || c->job->classes || c->job->shapes.foreign;
    ef_report_bad_values(c, data_file, 1);
    check_classes(&s);
    if (has_boxes) {
        survey_list(&s, "train", s.data.train);
        if (!ef_equal(s.data.valid, s.data.train))
            survey_list(&s, "valid", s.data.valid);
        report_problems(&s);
    } else {
        EF_JOB_NOTE(c, "the cfg is not a detector's, so its images and labels were not checked");
    }
    check_folders(&s);
}
