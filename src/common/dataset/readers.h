/* The reader of each format, and what they call to fill a collection. */
#ifndef FN_DATASET_READERS_H
#define FN_DATASET_READERS_H

#include "dataset/collection.h"
#include "dataset/xml.h"

/* Must come before fn_set_named_in, once the tree has its images. */
void fn_collection_survey_folders(fn_collection *collection);

/* Calls the readers below, and keeps what one of them found. */
void fn_collection_read_annotations(fn_collection *collection);

/* Each reader ignores a file of another format, and notes a damaged one as a problem. */
void fn_xml_files_read(fn_collection *collection);
void fn_yolo_read(fn_collection *collection);
void fn_labelme_read(fn_collection *collection, const char *path);

/* Returns true if the file is LabelMe's. */
bool fn_coco_read(fn_collection *collection, const char *path);

/* A CVAT file is read one child of its root at a time. Set the first three members. */
typedef struct {
    fn_collection *collection;
    ef_arena *arena;
    const char *path;
    fn_table ranks, frames;
} fn_cvat_reader;

fn_xml_visitor fn_cvat_visit;

/* A box as a file gives it. The numbers are in pixels from the image's top left corner. */
typedef struct {
    double numbers[4]; /* in the collection's convention */
    fn_class class;    /* without a name, the rank is the number of a class that the collection has */
    bool difficult;
    const char *path;
    size_t line;
} fn_annotation;

#define FN_NO_POINTS                                                                                         \
    {                                                                                                        \
        INFINITY, INFINITY, -INFINITY, -INFINITY                                                             \
    }

/* The C library's hypot would make the prebuilt forgenet need glibc 2.35. */
static inline double fn_length(double x, double y)
{
    return sqrt(x * x + y * y);
}

/* Widens the corners, which start as FN_NO_POINTS, so that they enclose a point. */
void fn_enclose(double corners[4], double x, double y);

/* Gives the corners around a box, or the ellipse in it, that is turned. `box` is its centre and size. */
void fn_enclose_turned(double corners[4], const double box[4], double radians, bool is_ellipse);

/* Returns 1 plus the picture's index, or 0 after noting why there is none. `image` is NULL if none was found
 * for `name`. A size that is not positive is read from the image. */
size_t fn_collection_add_picture(fn_collection *collection, const char *image, const char *name, double width,
                                 double height, const char *path, size_t line);

/* The same for a file that annotates one image, and calls it `name`. */
size_t fn_collection_add_own_picture(fn_collection *collection, const char *name, double width, double height,
                                     const char *path, size_t line);

/* Reads lists of images such as train.txt, for fn_listed_sets. Files that name no set are ignored. */
fn_table fn_set_lists_read(fn_collection *collection, const ef_strings *files);
unsigned fn_listed_sets(const fn_table *lists, const char *path);

/* Leaves one picture for each image of a set, and completes sets that are only half named. */
void fn_collection_settle_sets(fn_collection *collection);

/* Notes the images that are both trained on and scored, and on request leaves each in one set. */
void fn_collection_separate_sets(fn_collection *collection);

bool fn_are_copies(const fn_picture *one, const fn_picture *other);

/* Returns the class's name as it fits on one line of a .names file, and notes one that is not UTF-8. */
const char *fn_class_name(fn_collection *collection, const char *name, const char *path, size_t line);

/* Adds the box, clipped to the image. */
void fn_collection_add_box(fn_collection *collection, fn_picture *picture, const fn_annotation *annotation);

/* Notes what is wrong with the boxes or the classes as a whole, and then numbers the classes. */
void fn_collection_finish(fn_collection *collection);

void fn_collection_note(fn_collection *collection, fn_problem_kind kind, const char *path, size_t line,
                        const char *format, ...) EF_PRINTF(5, 6);

#endif
