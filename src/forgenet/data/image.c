#include "forgenet/data/image.h"

#include <stdlib.h>
#include <string.h>

#include "darknet/jpeg.h"
#include "forgenet/data/codec.h"
#include "os/os.h"

enum { MAX_FILE_BYTES = 500 * 1000 * 1000 };

static fn_image upright(ef_arena *arena, const fn_image *stored, fn_orientation orientation)
{
    fn_image image = {orientation.swap ? stored->height : stored->width,
                      orientation.swap ? stored->width : stored->height,
                      ef_alloc(arena, (size_t)stored->width * stored->height, 3)};
    unsigned char *to = image.pixels;
    for (int row = 0; row < image.height; row++) {
        for (int column = 0; column < image.width; column++, to += 3) {
            size_t x = orientation.swap ? row : column, y = orientation.swap ? column : row;
            x = orientation.mirror_x ? stored->width - 1 - x : x;
            y = orientation.mirror_y ? stored->height - 1 - y : y;
            memcpy(to, stored->pixels + 3 * (y * stored->width + x), 3);
        }
    }
    return image;
}

static bool read_image(ef_arena *arena, const char *path, bool deeply, fn_image *image, ef_error *err)
{
    size_t size;
    const unsigned char *bytes = (void *)ef_read_file(arena, path, MAX_FILE_BYTES, &size, err);
    if (!bytes) {
        err->code = EF_BAD_INPUT;
        return false;
    }
    fn_jpeg jpeg = fn_is_jpeg(bytes, size) ? fn_jpeg_inspect(bytes, size, deeply)
                                           : (fn_jpeg){.orientation = fn_chunk_orientation(bytes, size)};
    image->pixels = jpeg.damage ? NULL : fn_codec_decode(bytes, (int)size, &image->width, &image->height);
    if (!image->pixels) {
        fn_image_verdict verdict = fn_judge_image(path, NULL);
        const char *fault = jpeg.damage ? jpeg.damage : verdict.fault;
        if (verdict.needs_opencv && !fn_codec_opencv_version())
            fault = ef_format(arena, "is %s, which only a forgenet with OpenCV reads", verdict.needs_opencv);
        if (!fault)
            fault = ef_format(
                arena,
                "is damaged, is in a format that this build cannot read, or has over %d million pixels",
                FN_MAX_IMAGE_PIXELS / 1000000);
        ef_fail(err, EF_BAD_INPUT, "cannot decode %s: it %s", path, fault);
        return ef_hint(err, "copy it again or save it again as JPEG or PNG, or take it out of the list");
    }
    ef_arena_defer(arena, free, image->pixels);
    if (jpeg.orientation != 1)
        *image = upright(arena, image, fn_orientation_from_exif(jpeg.orientation));
    return true;
}

bool fn_image_read(ef_arena *arena, const char *path, fn_image *image, ef_error *err)
{
    return read_image(arena, path, true, image, err);
}

bool fn_image_read_again(ef_arena *arena, const char *path, fn_image *image, ef_error *err)
{
    return read_image(arena, path, false, image, err);
}

bool fn_image_check(const char *path, uint64_t *bytes_left, ef_error *err)
{
    ef_arena *scratch = ef_arena_new();
    fn_image image;
    fn_image_verdict verdict = fn_judge_image(path, bytes_left);
    bool ok = (verdict.is_jpeg_or_png && !verdict.fault) || fn_image_read(scratch, path, &image, err);
    ef_arena_free(scratch);
    return ok;
}

/* The comment follows the first segment, because JFIF's must come first. */
static bool write_signed_jpeg(const char *path, const unsigned char *bytes, size_t size, ef_error *err)
{
    const char comment[] = {(char)0xFF, (char)0xFE, 0, 2 + sizeof FN_JPEG_SIGNATURE};
    size_t start = 4 + ((size_t)bytes[4] << 8 | bytes[5]);
    ef_arena *arena = ef_arena_new();
    ef_buffer file = {0};
    ef_append(arena, &file, (const char *)bytes, start);
    ef_append(arena, &file, comment, sizeof comment);
    ef_append(arena, &file, FN_JPEG_SIGNATURE, sizeof FN_JPEG_SIGNATURE);
    ef_append(arena, &file, (const char *)bytes + start, size - start);
    bool ok = ef_write_file(path, file.data, file.size, err);
    ef_arena_free(arena);
    return ok;
}

bool fn_image_write(const fn_image *image, const char *path, ef_error *err)
{
    const char *ending = strrchr(path, '.');
    bool jpeg = ending && (ef_equal_nocase(ending, ".jpg") || ef_equal_nocase(ending, ".jpeg"));
    size_t size;
    unsigned char *bytes =
        fn_codec_encode(jpeg ? FN_JPEG : FN_PNG, image->pixels, image->width, image->height, &size);
    if (!bytes) {
        ef_fail(err, EF_FAULT, "the image library could not encode %s", path);
        return ef_hint(err, "check that OpenCV was built with %s support", jpeg ? "JPEG" : "PNG");
    }
    bool ok = jpeg ? write_signed_jpeg(path, bytes, size, err) : ef_write_file(path, bytes, size, err);
    free(bytes);
    return ok;
}
