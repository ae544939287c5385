#include "dataset/yolo_labels.h"

#include <string.h>

#include "base/path.h"
#include "darknet/labels.h"
#include "darknet/lines.h"
#include "dataset/readers.h"
#include "os/os.h"

enum { BOX_FIELDS = 5, LEAST_OUTLINE_FIELDS = 7 };

/* Gives the centre and size of a line's box, or of the box around its outline. */
static bool parse_box(const fn_label_reader *reader, const ef_strings *words, double numbers[4],
                      ef_error *cause)
{
    bool outline = !reader->has_key_points && words->count >= LEAST_OUTLINE_FIELDS && words->count % 2;
    bool ok = outline || words->count == BOX_FIELDS || (reader->has_key_points && words->count > BOX_FIELDS);
    double corners[4] = FN_NO_POINTS, x = 0, y = 0, largest = 0;
    for (size_t i = 1; ok && i < (outline ? words->count : BOX_FIELDS); i += 2) {
        ok = fn_parse_number(words->items[i], &x) && fn_parse_number(words->items[i + 1], &y);
        fn_enclose(corners, x, y);
        largest = fmax(largest, fmax(x, y));
        if (!outline)
            memcpy(numbers + i - 1, (double[]){x, y}, 2 * sizeof *numbers);
    }
    for (int i = 0; outline && i < 2; i++) {
        numbers[i] = (corners[i] + corners[i + 2]) / 2;
        numbers[i + 2] = corners[i + 2] - corners[i];
    }
    if (!ok) {
        ef_fail(cause, EF_BAD_INPUT, "the line is neither a box of five numbers nor an outline");
        return ef_hint(cause, "write `class x y width height` or `class x1 y1 x2 y2 x3 y3 ...`, with a point "
                              "for decimals and no score");
    }
    if (largest <= 2)
        return true;
    ef_fail(cause, EF_BAD_INPUT, "the number %g seems to be in pixels", largest);
    return ef_hint(cause, "YOLO's numbers are fractions of the image's width and height, from 0 to 1");
}

void fn_yolo_labels_read(fn_label_reader *reader, const char *path, fn_picture *picture)
{
    ef_arena *scratch = ef_arena_new();
    fn_collection *collection = reader->collection;
    size_t classes = collection->classes.count;
    ef_strings lines = {0};
    ef_error cause;
    if (!fn_read_lines(scratch, path, FN_MAX_LABEL_BYTES, &lines, &cause))
        fn_problems_note(&collection->problems, FN_UNREADABLE_LABELS, path, 0, &cause);
    for (size_t i = 0; i < lines.count; i++) {
        ef_strings words = ef_split(scratch, lines.items[i], " \t");
        fn_annotation box = {.path = path, .line = i + 1};
        double *class = &box.class.rank;
        if (!words.count)
            continue;
        if (!reader->has_key_points)
            fn_weigh_label_line(&reader->evidence, &words);
        if (!parse_box(reader, &words, box.numbers, &cause)) {
            fn_problems_note(&collection->problems, FN_MALFORMED_LABEL, path, i + 1, &cause);
        } else if (!fn_parse_number(words.items[0], class) || *class < 0 || *class >= (double)classes ||
                   *class != floor(*class)) {
            ef_fail(&cause, EF_BAD_INPUT, "there is no class %.20s", words.items[0]);
            ef_hint(&cause, "the classes that %s names are numbered from 0 to %zu", reader->names_path,
                    classes - 1);
            fn_problems_note(&collection->problems, FN_UNKNOWN_CLASS, path, i + 1, &cause);
        } else {
            for (int k = 0; k < 4; k++)
                box.numbers[k] *= k % 2 ? picture->size.height : picture->size.width;
            fn_collection_add_box(collection, picture, &box);
        }
    }
    ef_arena_free(scratch);
}

void fn_yolo_labels_note_orphan(fn_label_reader *reader, const char *path)
{
    ef_arena *scratch = ef_arena_new();
    ef_strings lines = {0};
    ef_error ignored;
    if (fn_read_lines(scratch, path, FN_MAX_LABEL_BYTES, &lines, &ignored) && lines.count) {
        ef_strings words = ef_split(scratch, lines.items[0], " \t");
        if (parse_box(reader, &words, (double[4]){0}, &ignored))
            fn_collection_add_picture(reader->collection, NULL, fn_stem(scratch, path), 0, 0, path, 1);
    }
    ef_arena_free(scratch);
}

static bool is_text(const char *name)
{
    return ef_equal_nocase(strrchr(name, '.'), ".txt");
}

static const char *stem_key(ef_arena *scratch, const char *folder, const char *name)
{
    return ef_format(scratch, "%s/%s", folder, fn_stem(scratch, name));
}

void fn_yolo_labels_pair_folders(fn_label_reader *reader, const char *path, const char *image)
{
    ef_arena *arena = reader->collection->arena, *scratch = ef_arena_new();
    const char *folder = ef_path_parent(scratch, path), *images = ef_path_parent(scratch, image);
    if (++*fn_table_at(arena, &reader->known, ef_format(scratch, "%s\n", folder)) == 1)
        EF_PUSH(arena, &reader->folders, ef_copy(arena, folder));
    if (++*fn_table_at(arena, &reader->known, ef_format(scratch, "%s\n%s", folder, images)) == 1) {
        ef_strings names = ef_names_in(scratch, images);
        for (size_t i = 0; i < names.count; i++)
            if (fn_is_image_name(scratch, names.items[i]))
                ++*fn_table_at(arena, &reader->known, stem_key(scratch, folder, names.items[i]));
    }
    ef_arena_free(scratch);
}

void fn_yolo_labels_find_orphans(fn_label_reader *reader)
{
    for (size_t i = 0; i < reader->folders.count; i++) {
        ef_arena *scratch = ef_arena_new();
        const char *folder = reader->folders.items[i];
        ef_strings names = ef_names_in(scratch, folder);
        for (size_t k = 0; k < names.count; k++)
            if (is_text(names.items[k]) &&
                !fn_table_get(&reader->known, stem_key(scratch, folder, names.items[k])))
                fn_yolo_labels_note_orphan(reader, ef_path(scratch, folder, names.items[k]));
        ef_arena_free(scratch);
    }
}
