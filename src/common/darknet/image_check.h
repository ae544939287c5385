/* Finds image files that are incomplete or are not images, for the doctor and for forgenet. */
#ifndef FN_DARKNET_IMAGE_CHECK_H
#define FN_DARKNET_IMAGE_CHECK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int width, height;
} fn_size;

/* How to make a stored photo upright: mirror it first, and then swap the axes. */
typedef struct {
    bool mirror_x, mirror_y, swap;
} fn_orientation;

fn_orientation fn_orientation_from_exif(int orientation);

/* The EXIF orientation of a PNG or WebP file, which is 1 if it has none. */
int fn_chunk_orientation(const unsigned char *bytes, size_t size);

typedef struct {
    const char *fault;   /* words to follow the file's name, such as "is cut short"; NULL if none was found */
    bool is_jpeg_or_png; /* every build of forgenet decodes these two */
    fn_size size;        /* as stored; 0 unless the file is JPEG, PNG, WebP or BMP */
    fn_orientation orientation;
    const char *needs_opencv; /* the name of the format, if forgenet reads it only through OpenCV */
    uint64_t fingerprint; /* of the length and a few bytes; copies agree in it, and other files seldom do */
} fn_image_verdict;

/* Most formats are judged by their first and last bytes. The pixel data of a JPEG is read too, as long as the
 * file's size can be taken from `bytes_left`. NULL sets no such limit. */
fn_image_verdict fn_judge_image(const char *path, uint64_t *bytes_left);

#define FN_BYTES_WORTH_CHECKING 200000000 /* checking this many takes a few seconds */

#endif
