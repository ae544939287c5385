/* Reads the label files of a YOLO data set. */
#ifndef FN_DATASET_YOLO_LABELS_H
#define FN_DATASET_YOLO_LABELS_H

#include "dataset/collection.h"
#include "dataset/key_points.h"

/* Set the first three members. */
typedef struct {
    fn_collection *collection;
    const char *names_path;
    bool has_key_points;
    fn_key_point_evidence evidence; /* gathered only without has_key_points */
    ef_strings folders;             /* of the label files so far */
    fn_table known;                 /* those folders, each with the folders and the stems of its images */
} fn_label_reader;

void fn_yolo_labels_read(fn_label_reader *reader, const char *path, fn_picture *picture);

/* Notes a file that has boxes as the labels of a missing image. Any other text file is passed over. */
void fn_yolo_labels_note_orphan(fn_label_reader *reader, const char *path);

/* Remembers that the image's folder has its labels where `path` is. The second function then notes the label
 * files there that lack their image. */
void fn_yolo_labels_pair_folders(fn_label_reader *reader, const char *path, const char *image);
void fn_yolo_labels_find_orphans(fn_label_reader *reader);

#endif
