/* The image codec of a build without OpenCV: libjpeg-turbo reads JPEG, libwebp reads WebP, and stb does the
 * rest. */
#include "forgenet/data/codec.h"

#define STBI_ONLY_PNG
#define STBI_ONLY_BMP
#define STBI_ONLY_PNM
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_WRITE_NO_STDIO

/* The analyser gets the declarations alone, as it would for any other library. */
#ifndef __clang_analyzer__
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#endif

#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
#include <stdlib.h>
#include <string.h>
#include <webp/decode.h>

#include "base/text.h"

static unsigned char *decode_webp(const unsigned char *bytes, int size, int width, int height)
{
    size_t count = (size_t)width * height;
    unsigned char *pixels = count <= FN_MAX_IMAGE_PIXELS ? malloc(3 * count) : NULL;
    if (pixels && WebPDecodeRGBInto(bytes, size, pixels, 3 * count, 3 * width))
        return pixels;
    free(pixels);
    return NULL;
}

unsigned char *fn_codec_decode(const unsigned char *bytes, int size, int *width, int *height)
{
    if (fn_is_jpeg(bytes, size))
        return fn_jpeg_decode(bytes, size, width, height);
    if (size > 4 && memcmp(bytes, "RIFF", 4) == 0 && WebPGetInfo(bytes, size, width, height))
        return decode_webp(bytes, size, *width, *height);
    /* stb takes the wrong byte of each sample of a 16-bit PNM file. */
    if (size && *bytes == 'P' && stbi_is_16_bit_from_memory(bytes, size))
        return NULL;
    int channels;
    if (!stbi_info_from_memory(bytes, size, width, height, &channels) || !*width || !*height ||
        llabs((long long)*width * *height) > FN_MAX_IMAGE_PIXELS)
        return NULL;
    return stbi_load_from_memory(bytes, size, width, height, &channels, 3);
}

typedef struct {
    ef_arena *arena;
    ef_buffer bytes;
} encoded;

static void keep(void *context, void *bytes, int size)
{
    encoded *file = context;
    ef_append(file->arena, &file->bytes, bytes, size);
}

unsigned char *fn_codec_encode(fn_format format, const unsigned char *pixels, int width, int height,
                               size_t *size)
{
    encoded file = {.arena = ef_arena_new()};
    if (format == FN_PNG)
        stbi_write_png_to_func(keep, &file, width, height, 3, pixels, 0);
    else
        stbi_write_jpg_to_func(keep, &file, width, height, 3, pixels, FN_JPEG_QUALITY);
    *size = file.bytes.size;
    unsigned char *bytes = *size ? malloc(*size) : NULL;
    if (bytes)
        memcpy(bytes, file.bytes.data, *size);
    ef_arena_free(file.arena);
    return bytes;
}

const char *fn_codec_opencv_version(void)
{
    return NULL;
}
