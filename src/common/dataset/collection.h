/* A data set in YOLO, COCO, Pascal VOC, CVAT or LabelMe form, read into memory. `forgenet import`, the doctor
 * and `verify` all read through this, so they agree. */
#ifndef FN_DATASET_COLLECTION_H
#define FN_DATASET_COLLECTION_H

#include "darknet/convention.h"
#include "darknet/image_check.h"
#include "dataset/tree.h"

typedef enum { FN_TRAIN, FN_VAL, FN_TRAINVAL, FN_TEST, FN_SET_COUNT } fn_set;

extern const char *const fn_set_names[FN_SET_COUNT];

typedef struct {
    const char *path;
    const char *annotated_in, *name; /* the file that describes it, and what that file calls it */
    const char *id;                  /* COCO's, or NULL */
    fn_size size;                    /* of the upright image, as the annotation states it */
    fn_size real_size;               /* differs from that if the image was resized later */
    fn_orientation orientation;      /* what its annotations still need to become upright */
    unsigned sets;                   /* a bit for each fn_set */
    bool lacks_label_file;
    const char *needs_opencv; /* these two are as in fn_image_verdict */
    uint64_t fingerprint;
    fn_objects objects, difficult; /* difficult ones are neither trained on nor scored */
} fn_picture;

typedef struct {
    const char *name;
    double rank;    /* classes are numbered by this, and then by name */
    const char *id; /* COCO's, or NULL */
} fn_class;

/* What to do with class names that differ only in letter case. By default they are a problem. */
typedef enum { FN_CASE_UNDECIDED, FN_CASE_MERGE, FN_CASE_KEEP } fn_letter_case;

typedef struct {
    /* The caller sets these. */
    ef_arena *arena;
    const char *source;      /* a folder, or a YAML, JSON or XML file */
    const char *images;      /* a further folder to look for images in, or NULL */
    fn_problems problems;    /* with `arena` and `keep` */
    uint64_t bytes_to_check; /* for fn_judge_image */
    fn_letter_case letter_case;
    bool separates_sets; /* or else images that are both trained on and scored only get a note */
    /* Decodes an image that is not a whole JPEG or PNG file. With NULL, its header alone is judged. */
    bool (*measure)(const char *path, fn_size *size, ef_error *err);
} fn_collection_request;

typedef struct {
    ef_arena *arena;
    fn_collection_request request;
    const char *format;
    const char *root; /* only what follows this in a path can name a set */
    fn_tree tree;
    fn_problems problems;
    EF_LIST(fn_picture) pictures;
    EF_LIST(fn_class) classes; /* those that have a box; for YOLO, all that are named */
    ef_strings notes;          /* on choices that the source forced, which the user should hear of */

    /* The readers' own. */
    fn_table class_numbers;
    fn_table outer_sets; /* for the name of a folder of images, the sets that hold such a folder */
    bool has_broken_image, has_stated_places;
    fn_convention convention;
    fn_convention_tally tally;
    size_t fractions, outside;        /* boxes with no number above 1, and boxes wholly outside their image */
    size_t shrunk, beyond_the_shrunk; /* boxes of images that are smaller than stated, and those too large */
} fn_collection;

/* Whether `path` is for fn_collection_read, and is not Darknet's .data file. */
bool fn_is_collection(const char *path);

/* Notes every problem and carries on. It fails only if there is nothing to read. */
bool fn_collection_read(const fn_collection_request *request, fn_collection *collection, ef_error *err);

/* After any other kind of problem, the image or box is left out and the rest is sound. */
bool fn_spoils_collection(fn_problem_kind kind);

/* Fails with the first such problem. */
bool fn_collection_check(const fn_collection *collection, ef_error *err);

/* Returns the bit of the last set that a word of the path names, such as `valid` or `train2017`, or 0. A
 * folder that several sets have, as for the class `train`, names none. */
unsigned fn_set_named_in(const fn_collection *collection, const char *path);

/* The bits of all sets that have a picture. */
unsigned fn_named_sets(const fn_collection *collection);

/* fn_tree_find_image, except that train/1.png never stands in for a missing val/1.png. */
const char *fn_collection_find_image(fn_collection *collection, const char *name,
                                     const char *annotation_path);

#endif
