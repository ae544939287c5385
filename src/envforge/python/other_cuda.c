/* Deals with NVIDIA's wheels for another CUDA than the framework's. An old `pip freeze` lists them, and some
 * packages require them. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/version.h"
#include "python/packages.h"

enum { FIRST_WITHOUT_SUFFIX = 13 };

/* Where "-cu12" starts in one of NVIDIA's names, or else its end. */
static const char *suffix_of(const char *name)
{
    const char *last = strrchr(name, '-');
    return ef_starts_with(last, "-cu") && isdigit((unsigned char)last[strlen("-cu")]) ? last
                                                                                      : name + strlen(name);
}

static bool is_for(const ef_archive *wheel, long cuda)
{
    const char *suffix = suffix_of(wheel->name);
    return *suffix ? strtol(suffix + strlen("-cu"), NULL, 10) == cuda : cuda >= FIRST_WITHOUT_SUFFIX;
}

static const char *stem_of(ef_arena *arena, const ef_archive *wheel)
{
    return ef_copy_n(arena, wheel->name, (size_t)(suffix_of(wheel->name) - wheel->name));
}

static bool is_nvidias(const ef_archive *package)
{
    return ef_starts_with(package->name, "nvidia-") && package->version;
}

/* The same library for the framework's CUDA, if `wheel` is for another. */
static const ef_archive *counterpart(ef_arena *arena, const ef_archives *packages, const ef_archive *wheel,
                                     long cuda)
{
    for (size_t i = 0; is_nvidias(wheel) && !is_for(wheel, cuda) && i < packages->count; i++) {
        const ef_archive *own = &packages->items[i];
        if (is_nvidias(own) && is_for(own, cuda) && ef_equal(stem_of(arena, own), stem_of(arena, wheel)))
            return own;
    }
    return NULL;
}

/* Wheels with a suffix share a folder, and one major version has one soname. */
static bool overwrites(const ef_archive *wheel, const ef_archive *own)
{
    return *suffix_of(wheel->name) && *suffix_of(own->name) &&
           ef_version_field(wheel->version, 0) == ef_version_field(own->version, 0);
}

void ef_set_other_cuda_aside(ef_arena *arena, ef_package_build *build, ef_archives *packages)
{
    ef_archives kept = {0};
    for (size_t i = 0; i < packages->count; i++) {
        ef_archive wheel = packages->items[i];
        const ef_archive *own = counterpart(arena, packages, &wheel, ef_version_field(build->cuda, 0));
        wheel.component = own ? NULL : wheel.component;
        if (own && overwrites(&wheel, own))
            EF_PUSH(arena, &build->warnings,
                    ef_format(arena, "%s %s is left out, since it would overwrite the %s %s of %s",
                              wheel.name, wheel.version, own->name, own->version, build->label));
        else
            EF_PUSH(arena, &kept, wheel);
    }
    *packages = kept;
}
