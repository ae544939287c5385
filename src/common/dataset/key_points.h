/* Tells YOLO's boxes with key points from its outlines, where no `kpt_shape` does. Both are a class and a row
 * of fractions. */
#ifndef FN_DATASET_KEY_POINTS_H
#define FN_DATASET_KEY_POINTS_H

#include "dataset/collection.h"

/* What the lines that are longer than a box have shown so far. Start it at zero. */
typedef struct {
    size_t lines, fields;
    size_t likely; /* lines that look like key points */
    bool lengths_differ, has_visible;
} fn_key_point_evidence;

void fn_weigh_label_line(fn_key_point_evidence *evidence, const ef_strings *words);
bool fn_shows_key_points(const fn_key_point_evidence *evidence);

#endif
