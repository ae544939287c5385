#include "darknet/image_check.h"

#include <string.h>
#include <webp/decode.h>

#include "darknet/jpeg.h"
#include "os/os.h"

static const char cut_short[] = "is cut short", png_start[] = "\x89PNG\r\n\x1a\n",
                  png_end[] = "IEND\xae\x42\x60\x82";

static bool has_at(const ef_mapping *file, size_t offset, const char *mark)
{
    return offset <= file->size && strlen(mark) <= file->size - offset &&
           memcmp(file->bytes + offset, mark, strlen(mark)) == 0;
}

fn_orientation fn_orientation_from_exif(int orientation)
{
    return (fn_orientation){
        .mirror_x = orientation == 2 || orientation == 3 || orientation >= 7,
        .mirror_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7,
        .swap = orientation >= 5,
    };
}

static uint32_t number_at(const ef_mapping *file, size_t offset, bool big_endian)
{
    uint32_t number = 0;
    for (size_t i = 0; i < 4; i++)
        number = number << 8 | (unsigned char)file->bytes[offset + (big_endian ? i : 3 - i)];
    return number;
}

/* A chunk of PNG is a length, a name, data and a checksum. One of WebP is a name, a length and padded data.
 */
int fn_chunk_orientation(const unsigned char *bytes, size_t size)
{
    const ef_mapping *file = &(ef_mapping){.bytes = (const char *)bytes, .size = size};
    bool is_png = has_at(file, 0, png_start);
    int orientation = 1;
    if (!is_png && !has_at(file, 8, "WEBP"))
        return orientation;
    for (size_t at = is_png ? 8 : 12; at + 8 <= size && !(is_png && has_at(file, at + 4, "IDAT"));) {
        size_t length = number_at(file, is_png ? at : at + 4, is_png);
        if (length > size - at - 8)
            break;
        if (is_png ? has_at(file, at + 4, "eXIf") : has_at(file, at, "EXIF"))
            fn_exif_read_orientation(bytes + at + 8, length, &orientation);
        at += 8 + length + (is_png ? 4 : length % 2);
    }
    return orientation;
}

/* Compares the file's size with the length that its header states. */
static const char *length_fault(const ef_mapping *file, size_t offset, uint64_t uncounted)
{
    return number_at(file, offset, false) + uncounted <= file->size ? NULL : cut_short;
}

static fn_size size_in_header(const ef_mapping *file)
{
    fn_size size = {0};
    uint32_t width, height;
    if (file->size < 26 || WebPGetInfo((const uint8_t *)file->bytes, file->size, &size.width, &size.height))
        return size;
    if (has_at(file, 0, png_start)) {
        width = number_at(file, 16, true);
        height = number_at(file, 20, true);
    } else if (has_at(file, 0, "BM") && number_at(file, 14, false) >= 40) {
        width = number_at(file, 18, false);
        height = number_at(file, 22, false);
        height = height > INT32_MAX ? -height : height; /* its rows go from the top down */
    } else {
        return (fn_size){0};
    }
    bool sound = width && height && (uint64_t)width * height <= INT32_MAX;
    return sound ? (fn_size){(int)width, (int)height} : (fn_size){0};
}

static bool is_binary_pnm(const ef_mapping *file)
{
    return file->size > 2 && (has_at(file, 0, "P5") || has_at(file, 0, "P6"));
}

static const char *format_for_opencv(const ef_mapping *file)
{
    if ((has_at(file, 0, "II") && has_at(file, 2, "*")) || (has_at(file, 0, "MM") && has_at(file, 3, "*")))
        return "TIFF";
    if (file->size > 2 && has_at(file, 0, "P") && file->bytes[1] >= '1' && file->bytes[1] <= '7')
        return is_binary_pnm(file) ? NULL : "PBM, PAM or PNM as text";
    return has_at(file, 0, "GIF8") ? "GIF" : has_at(file, 4, "jP  ") ? "JPEG 2000" : NULL;
}

static const char *other_format_fault(const ef_mapping *file)
{
    if (!file->size)
        return "is empty";
    if (has_at(file, 0, "BM"))
        return file->size < 26 ? cut_short : length_fault(file, 2, 0);
    if (has_at(file, 0, "RIFF") && has_at(file, 8, "WEBP"))
        return length_fault(file, 4, 8);
    if (has_at(file, 4, "ftyp"))
        return "is HEIC, AVIF or a video, which Darknet does not read";
    if (has_at(file, 0, "version https://git-lfs"))
        return "is a pointer of Git LFS, and not the image";
    return is_binary_pnm(file) || format_for_opencv(file) ? NULL : "is not an image";
}

/* Compressed data differ everywhere, so a stretch in the middle tells files apart. */
static uint64_t fingerprint_of(const ef_mapping *file)
{
    enum { STRETCH = 256 };
    uint64_t hash = file->size;
    for (size_t i = file->size / 2; i < file->size && i < file->size / 2 + STRETCH; i++)
        hash = (hash ^ (unsigned char)file->bytes[i]) * 0x100000001B3U;
    return hash;
}

static fn_image_verdict judge(const ef_mapping *file, uint64_t *bytes_left)
{
    const unsigned char *bytes = (const unsigned char *)file->bytes;
    if (fn_is_jpeg(bytes, file->size)) {
        bool deeply = !bytes_left || file->size <= *bytes_left;
        if (bytes_left && deeply)
            *bytes_left -= file->size;
        fn_jpeg jpeg = fn_jpeg_inspect(bytes, file->size, deeply);
        return (fn_image_verdict){.fault = jpeg.damage,
                                  .is_jpeg_or_png = true,
                                  .size = {jpeg.width, jpeg.height},
                                  .orientation = fn_orientation_from_exif(jpeg.orientation)};
    }
    fn_image_verdict verdict = {.is_jpeg_or_png = has_at(file, 0, png_start),
                                .size = size_in_header(file),
                                .orientation =
                                    fn_orientation_from_exif(fn_chunk_orientation(bytes, file->size)),
                                .needs_opencv = format_for_opencv(file)};
    /* A whole PNG file is searched only when something follows the image. */
    if (!verdict.is_jpeg_or_png)
        verdict.fault = other_format_fault(file);
    else if (!has_at(file, file->size - strlen(png_end), png_end) &&
             !ef_find_bytes(file->bytes, file->size, png_end))
        verdict.fault = cut_short;
    return verdict;
}

fn_image_verdict fn_judge_image(const char *path, uint64_t *bytes_left)
{
    ef_arena *scratch = ef_arena_new();
    ef_mapping file;
    ef_error err;
    fn_image_verdict verdict = {.fault = "cannot be opened"};
    if (ef_map_file(scratch, path, &file, &err)) {
        verdict = judge(&file, bytes_left);
        verdict.fingerprint = fingerprint_of(&file);
    }
    ef_arena_free(scratch);
    return verdict;
}
