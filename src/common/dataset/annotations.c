/* Checks the images, boxes and classes that the readers find, and adds them to the collection. */
#include <stdio.h>
#include <string.h>

#include "base/encoding.h"
#include "base/path.h"
#include "dataset/readers.h"

enum { MAX_SIDE = 1000 * 1000, LEAST_EVIDENCE = 3 };

static const char size_hint[] =
    "if the boxes are in the image's own pixels, state its real size or 0; if the "
    "image was resized later, scale the boxes and the size with it";

void fn_collection_note(fn_collection *collection, fn_problem_kind kind, const char *path, size_t line,
                        const char *format, ...)
{
    ef_error cause = {.code = EF_BAD_INPUT};
    va_list args;
    va_start(args, format);
    vsnprintf(cause.message, sizeof cause.message, format, args);
    va_end(args);
    fn_problems_note(&collection->problems, kind, path, line, &cause);
}

void fn_enclose(double corners[4], double x, double y)
{
    corners[0] = fmin(corners[0], x);
    corners[1] = fmin(corners[1], y);
    corners[2] = fmax(corners[2], x);
    corners[3] = fmax(corners[3], y);
}

void fn_enclose_turned(double corners[4], const double box[4], double radians, bool is_ellipse)
{
    double c = fabs(cos(radians)), s = fabs(sin(radians)), half_w = box[2] / 2, half_h = box[3] / 2;
    double reach_x = is_ellipse ? fn_length(half_w * c, half_h * s) : half_w * c + half_h * s;
    double reach_y = is_ellipse ? fn_length(half_w * s, half_h * c) : half_w * s + half_h * c;
    memcpy(corners, (double[]){box[0] - reach_x, box[1] - reach_y, box[0] + reach_x, box[1] + reach_y},
           4 * sizeof *corners);
}

static fn_size swapped(fn_size size, bool swap)
{
    return swap ? (fn_size){size.height, size.width} : size;
}

/* Resizing rounds each side to whole pixels. */
static bool same_shape(fn_size a, fn_size b)
{
    double gap = fabs((double)a.width * b.height - (double)a.height * b.width);
    return gap <= fmax(fmax(a.width, a.height), fmax(b.width, b.height));
}

static void note_size(fn_collection *collection, const fn_picture *picture, const char *path, size_t line)
{
    ef_error cause;
    ef_fail(&cause, EF_BAD_INPUT, "the stated size is %d x %d, but %s has %d x %d pixels",
            picture->size.width, picture->size.height, picture->path, picture->real_size.width,
            picture->real_size.height);
    ef_hint(&cause, "%s", size_hint);
    fn_problems_note(&collection->problems, FN_WRONG_SIZE, path, line, &cause);
}

static bool measure(fn_collection *collection, fn_picture *picture, fn_orientation *orientation,
                    ef_error *err)
{
    fn_image_verdict verdict = fn_judge_image(picture->path, &collection->request.bytes_to_check);
    *orientation = verdict.orientation;
    picture->needs_opencv = verdict.needs_opencv;
    picture->fingerprint = verdict.fingerprint;
    picture->real_size = swapped(verdict.size, orientation->swap);
    if (collection->request.measure && (verdict.fault || !verdict.is_jpeg_or_png))
        return collection->request.measure(picture->path, &picture->real_size, err);
    if (!verdict.fault)
        return true;
    ef_fail(err, EF_BAD_INPUT, "%s %s", picture->path, verdict.fault);
    return ef_hint(err, "copy a broken image again, or save it again as JPEG or PNG");
}

size_t fn_collection_add_picture(fn_collection *collection, const char *image, const char *name, double width,
                                 double height, const char *path, size_t line)
{
    ef_error cause;
    if (!image) {
        ef_fail(&cause, EF_BAD_INPUT, "there is no image named %.200s", name);
        ef_hint(&cause, "put the missing images into the data set's folder, or remove their annotations");
        fn_problems_note(&collection->problems, FN_NO_IMAGE, path, line, &cause);
        return 0;
    }
    fn_picture picture = {.path = image, .annotated_in = path, .name = ef_copy(collection->arena, name)};
    fn_orientation orientation;
    if (!measure(collection, &picture, &orientation, &cause)) {
        collection->has_broken_image = true;
        fn_problems_note(&collection->problems, FN_NO_IMAGE, path, line, &cause);
        return 0;
    }
    bool stated = width >= 1 && height >= 1 && width <= MAX_SIDE && height <= MAX_SIDE;
    fn_size real = picture.real_size;
    /* A tool that ignores EXIF shows the photo on its side, and states the size that way round. */
    if (stated && orientation.swap && (width - height) * (real.width - real.height) < 0)
        picture.orientation = orientation;
    /* Where neither the file nor the header gives a size, any box fits. */
    picture.size = stated       ? swapped((fn_size){(int)width, (int)height}, picture.orientation.swap)
                   : real.width ? real
                                : (fn_size){MAX_SIDE, MAX_SIDE};
    if (!real.width)
        picture.real_size = picture.size;
    if (!same_shape(picture.size, picture.real_size))
        note_size(collection, &picture, path, line);
    EF_PUSH(collection->arena, &collection->pictures, picture);
    return collection->pictures.count;
}

size_t fn_collection_add_own_picture(fn_collection *collection, const char *name, double width, double height,
                                     const char *path, size_t line)
{
    const char *stem = fn_stem(collection->arena, path);
    const char *image = fn_tree_find_own_image(collection->arena, &collection->tree, name, path);
    return fn_collection_add_picture(collection, image, image || !*name ? stem : name, width, height, path,
                                     line);
}

const char *fn_class_name(fn_collection *collection, const char *name, const char *path, size_t line)
{
    ef_arena *arena = collection->arena;
    if (!ef_is_utf8(name) || strstr(name, "\uFFFD")) {
        ef_error cause;
        ef_fail(&cause, EF_BAD_INPUT, "the class name '%.60s' is not UTF-8 text", ef_printable(arena, name));
        ef_hint(&cause,
                "save the file as UTF-8; an XML file may instead declare its encoding in its first line");
        fn_problems_note(&collection->problems, FN_UNREADABLE_LABELS, path, line, &cause);
    }
    ef_strings words = ef_split(arena, name, " \t\r\n");
    return words.count ? ef_join(arena, &words, " ") : "unnamed";
}

static int class_number(fn_collection *collection, const fn_picture *picture, const fn_annotation *annotation)
{
    ef_arena *arena = collection->arena;
    fn_class class = annotation->class;
    if (!class.name)
        return (int)class.rank;
    size_t number = fn_table_get(&collection->class_numbers, class.name);
    if (!number) {
        class.name = fn_class_name(collection, class.name, annotation->path, annotation->line);
        size_t *known = fn_table_at(arena, &collection->class_numbers, class.name);
        if (!*known) {
            EF_PUSH(arena, &collection->classes, class);
            *known = collection->classes.count;
        }
        number = *known;
        *fn_table_at(arena, &collection->class_numbers, annotation->class.name) = number;
    }
    /* COCO files of one data set may differ in their ids, and results are scored against the held-out one. */
    if (class.id && picture->sets & 1U << FN_VAL)
        collection->classes.items[number - 1].id = class.id;
    return (int)number - 1;
}

/* An image of the stated shape but another size was probably resized after it was annotated. The boxes show
 * whether they belong to the stated size. */
static void compare_with_size(fn_collection *collection, fn_picture *picture, const fn_annotation *annotation,
                              double reach)
{
    double scale = (double)picture->real_size.width / picture->size.width;
    if (scale < 0.95) {
        collection->shrunk++;
        collection->beyond_the_shrunk += reach > 1.02 * scale;
    } else if (scale > 1.05 && reach > 1.05 && same_shape(picture->size, picture->real_size)) {
        note_size(collection, picture, annotation->path, annotation->line);
    }
}

void fn_collection_add_box(fn_collection *collection, fn_picture *picture, const fn_annotation *annotation)
{
    fn_orientation orientation = picture->orientation;
    fn_size size = swapped(picture->size, orientation.swap);
    const double *numbers = annotation->numbers;
    fn_convention_count(&collection->tally, numbers, size.width, size.height);
    collection->fractions += fmax(fmax(numbers[0], numbers[1]), fmax(numbers[2], numbers[3])) <= 1;
    fn_edges given = fn_edges_of(numbers, collection->convention);
    double far_x = fmax(given.left, given.right) / size.width,
           far_y = fmax(given.top, given.bottom) / size.height;
    compare_with_size(collection, picture, annotation, fmax(far_x, far_y));
    double left = fmax(fmin(given.left, given.right) / size.width, 0), right = fmin(far_x, 1);
    double top = fmax(fmin(given.top, given.bottom) / size.height, 0), bottom = fmin(far_y, 1);
    if ((right - left) * size.width < 1.001 || (bottom - top) * size.height < 1.001) {
        bool outside = left >= 1 || top >= 1 || right <= 0 || bottom <= 0;
        const fn_class *class = annotation->class.name
                                    ? &annotation->class
                                    : &collection->classes.items[(int)annotation->class.rank];
        collection->outside += outside;
        fn_collection_note(collection, FN_EMPTY_BOX, annotation->path, annotation->line,
                           "a box of %.60s in %s %s", class->name, ef_path_name(picture->path),
                           outside ? "lies outside the image" : "is only a point or a line");
        return;
    }
    fn_box box = {(float)(left + right) / 2, (float)(top + bottom) / 2, (float)(right - left),
                  (float)(bottom - top)};
    box.x = orientation.mirror_x ? 1 - box.x : box.x;
    box.y = orientation.mirror_y ? 1 - box.y : box.y;
    box = orientation.swap ? (fn_box){box.y, box.x, box.h, box.w} : box;
    fn_object object = {.box = box, .class_id = class_number(collection, picture, annotation)};
    fn_objects *list = annotation->difficult ? &picture->difficult : &picture->objects;
    EF_PUSH(collection->arena, list, object);
}

static void check_boxes(fn_collection *collection)
{
    const char *source = collection->request.source;
    size_t boxes = collection->tally.boxes;
    ef_error cause;
    fn_convention_check(&collection->tally, collection->convention, source, &collection->problems);
    if (2 * collection->fractions > boxes) {
        ef_fail(&cause, EF_BAD_INPUT, "%s: the boxes seem to be fractions of the image, but %s has pixels",
                source, collection->format);
        ef_hint(&cause, "multiply them by the width and height of their image");
    } else if (collection->outside >= LEAST_EVIDENCE && 4 * collection->outside > boxes) {
        ef_fail(&cause, EF_BAD_INPUT, "%s: %zu of %zu boxes lie wholly outside their image", source,
                collection->outside, boxes);
        ef_hint(&cause, "check that the images were not resized or cut after they were annotated");
    } else if (collection->shrunk >= LEAST_EVIDENCE && !collection->beyond_the_shrunk) {
        ef_fail(
            &cause, EF_BAD_INPUT,
            "%s: images are smaller than their stated size, and their boxes could be meant for either size",
            source);
        ef_hint(&cause, "%s", size_hint);
    } else {
        return;
    }
    fn_problems_note(&collection->problems, FN_DOUBTFUL_SET, source, 0, &cause);
}

static int by_rank_then_name(const void *first, const void *second)
{
    const fn_class *a = *(const fn_class *const *)first, *b = *(const fn_class *const *)second;
    return a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank) : strcmp(a->name, b->name);
}

/* Returns the new number of each class. */
static int *sort_classes(fn_collection *collection)
{
    ef_arena *arena = collection->arena;
    const fn_class *met = collection->classes.items, **order;
    size_t count = collection->classes.count;
    order = ef_alloc(arena, count, sizeof(fn_class *));
    for (size_t i = 0; i < count; i++)
        order[i] = &met[i];
    ef_sort(order, count, sizeof(fn_class *), by_rank_then_name);
    int *numbers = ef_alloc(arena, count, sizeof *numbers);
    fn_table spellings = {0};
    memset(&collection->classes, 0, sizeof collection->classes);
    for (size_t i = 0; i < count; i++) {
        size_t *twin = fn_table_at(arena, &spellings, ef_lower(arena, order[i]->name));
        if (*twin && collection->request.letter_case == FN_CASE_MERGE) {
            numbers[order[i] - met] = (int)*twin - 1;
            continue;
        }
        const char *other = *twin ? collection->classes.items[*twin - 1].name : order[i]->name;
        if (!ef_equal(other, order[i]->name) && collection->request.letter_case == FN_CASE_UNDECIDED) {
            ef_error cause;
            ef_fail(&cause, EF_BAD_INPUT, "%s: the classes '%.60s' and '%.60s' differ only in letter case",
                    collection->request.source, other, order[i]->name);
            ef_hint(&cause, "give `forgenet import` the flag `-letter_case merge` if they are one class, or "
                            "`-letter_case keep` if they are two");
            fn_problems_note(&collection->problems, FN_DOUBTFUL_SET, collection->request.source, 0, &cause);
        }
        numbers[order[i] - met] = (int)collection->classes.count;
        EF_PUSH(arena, &collection->classes, *order[i]);
        *twin = collection->classes.count;
    }
    return numbers;
}

void fn_collection_finish(fn_collection *collection)
{
    fn_collection_settle_sets(collection);
    check_boxes(collection);
    const int *numbers = sort_classes(collection);
    for (size_t i = 0; i < collection->pictures.count; i++) {
        fn_objects *lists[] = {&collection->pictures.items[i].objects,
                               &collection->pictures.items[i].difficult};
        for (size_t l = 0; l < EF_COUNT(lists); l++)
            for (size_t k = 0; k < lists[l]->count; k++)
                lists[l]->items[k].class_id = numbers[lists[l]->items[k].class_id];
    }
}
