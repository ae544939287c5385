#include "python/install.h"

#include <string.h>

#include "base/path.h"
#include "codec/markup.h"
#include "project/workspace.h"
#include "python/address.h"
#include "python/index.h"
#include "python/installed.h"
#include "python/source_build.h"
#include "source/fetch.h"

/* In git+https://HOST/PATH@REVISION#subdirectory=FOLDER, the locked commit takes the revision's place. */
static const char *at_commit(ef_arena *arena, const char *url, const char *commit)
{
    const char *host = strstr(url, "//"), *path = host ? host + 2 + strcspn(host + 2, "/") : url;
    const char *fragment = path + strcspn(path, "#");
    return ef_format(arena, "%.*s@%s%s", (int)(path - url + (long)strcspn(path, "@#")), url, commit,
                     fragment);
}

/* The mirror's address of a package, or NULL. Only a folder can be asked beforehand whether it has one. */
static const char *in_mirror(ef_arena *arena, const char *mirror, const ef_archive *package)
{
    if (!mirror || !package->sha256)
        return NULL;
    const char *url =
        ef_url_join(arena, mirror, ef_mirror_path(arena, package, !ef_has_unique_path(package)));
    const char *path = ef_path_of_url(arena, url);
    return !path || ef_stat(path).kind == EF_FILE ? url : NULL;
}

typedef struct {
    ef_buffer requirements, mirror_page;
    ef_strings links; /* pages of the makers' index */
    bool needs_index;
} order;

static bool add_makers_page(ef_uv *uv, const ef_python_lock *python, const ef_archive *package, order *o,
                            ef_error *err)
{
    const char *page = ef_framework_index(uv, python->framework, python->index ? python->index : "", err);
    if (!page)
        return false;
    if (!python->index_is_page)
        page = ef_format(uv->arena, "%s/%s", ef_url_join(uv->arena, page, package->name),
                         ef_path_of_url(uv->arena, page) ? "index.html" : "");
    ef_add_unique(uv->arena, &o->links, page);
    return true;
}

static bool add_to_order(ef_uv *uv, const ef_installation *where, const ef_archive *package,
                         const char *mirror, order *o, ef_error *err)
{
    ef_arena *arena = uv->arena;
    const char *mirrored = in_mirror(arena, mirror, package), *url = NULL;
    if (mirrored)
        ef_append_format(arena, &o->mirror_page, "<a href=\"%s#sha256=%s\"></a>\n",
                         ef_markup_text(arena, mirrored), package->sha256);
    else if (ef_equal(package->source, "wheel"))
        o->needs_index = true;
    else if (ef_equal(package->source, "framework")
                 ? !add_makers_page(uv, where->target->python, package, o, err)
                 : !(url = ef_package_address(arena, where->root, where->request, package, err)))
        return false;
    if (url)
        ef_append_format(arena, &o->requirements, "%s @ %s", package->name,
                         ef_equal(package->source, "git") ? at_commit(arena, url, package->path) : url);
    else
        ef_append_format(arena, &o->requirements, "%s==%s", package->name, package->version);
    ef_append_format(arena, &o->requirements, "%s%s\n", package->sha256 ? " --hash=sha256:" : "",
                     package->sha256 ? package->sha256 : "");
    if (!ef_is_built_here(package))
        return true;
    /* A build fetches its own tools, which may include the framework. */
    o->needs_index = true;
    const ef_python_lock *python = where->target->python;
    for (size_t i = 0; i < python->packages.count; i++)
        if (ef_equal(python->packages.items[i].source, "framework") && !uv->offline &&
            !add_makers_page(uv, python, &python->packages.items[i], o, err))
            return false;
    return true;
}

/* uv tells only when a large wheel begins and when it has arrived, so the progress counts those. */
static void show_line(void *context, const char *line)
{
    ef_progress *progress = context;
    progress->total += ef_starts_with(line, "Downloading ");
    progress->done += ef_starts_with(line, " Downloaded ");
    if (progress->done < progress->total)
        ef_report_progress(progress);
}

static bool run_order(ef_uv *uv, const ef_installation *where, const ef_archives *packages,
                      const char *mirror, ef_error *err)
{
    ef_arena *arena = uv->arena;
    const ef_target *target = where->target;
    order o = {0};
    ef_progress progress = {.label = "downloading"};
    for (size_t i = 0; i < packages->count; i++)
        if (!add_to_order(uv, where, &packages->items[i], mirror, &o, err))
            return false;
    const char *page = o.mirror_page.size ? ef_uv_write(uv, "mirror.html", o.mirror_page.data, err) : "";
    if (!page || !ef_uv_write(uv, "locked.txt", o.requirements.data, err))
        return false;
    if (o.needs_index)
        ef_use_own_index(uv);
    /* Windows could not replace a shared library that is read-only, so nothing is shared there. */
    ef_command command =
        ef_uv_command(uv, EF_ON_WINDOWS ? "pip install --no-deps -r locked.txt --link-mode=copy"
                                        : "pip install --no-deps -r locked.txt --link-mode=hardlink");
    ef_uv_add(uv, &command, "--python=%s", ef_venv_python(arena, where->venv));
    ef_uv_add(uv, &command, "--python-platform=%s", ef_uv_platform(arena, target->platform, target->glibc));
    if (packages->items[0].sha256)
        ef_uv_add(uv, &command, "--require-hashes");
    /* The constraints may have passed over a wheel of the same version. */
    if (ef_is_built_here(&packages->items[0]))
        ef_uv_add(uv, &command, "--no-binary=%s", packages->items[0].name);
    if (!o.needs_index)
        ef_uv_add(uv, &command, "--no-index");
    if (*page)
        ef_uv_add(uv, &command, "--find-links=%s", ef_url_of(arena, page));
    for (size_t i = 0; i < o.links.count; i++)
        ef_uv_add(uv, &command, "--find-links=%s", o.links.items[i]);
    ef_distributions present =
        ef_distributions_in(arena, ef_venv_site_packages(arena, where->venv, target->python->version));
    for (size_t i = 0; i < packages->count; i++)
        if (ef_distribution_named(&present, packages->items[i].name))
            ef_uv_add(uv, &command, "--reinstall-package=%s", packages->items[i].name);
    if (ef_is_built_here(&packages->items[0]) &&
        !ef_prepare_build(uv, where, &packages->items[0], &command, err))
        return false;
    command.on_line = show_line;
    command.context = &progress;
    const char *output = "";
    bool ok = ef_uv_run(uv, &command, "install the locked packages", &output, err);
    ef_end_progress();
    if (!ok && err->code == EF_BUILD)
        ef_explain_build(arena, where, &packages->items[0], output, err);
    if (!ok && err->code == EF_NO_FIT && !strstr(err->message, "build-system.requires")) {
        err->code = EF_UNREACHABLE;
        ef_hint(err,
                "the index no longer has a locked file; use the index that the lock was made with, or run "
                "`envforge lock --upgrade`");
    }
    return ok;
}

static bool install_group(ef_uv *uv, const ef_installation *where, const ef_archives *packages, ef_error *err)
{
    const char *mirror =
        packages->count ? ef_find_mirror(uv->arena, &uv->sources->store, &(ef_error){0}) : NULL;
    if (!packages->count || run_order(uv, where, packages, mirror, err))
        return true;
    if (!mirror || err->code != EF_UNREACHABLE || ef_path_of_url(uv->arena, ef_url_of(uv->arena, mirror)))
        return false;
    ef_warn_of_skipped_mirror(err);
    return run_order(uv, where, packages, NULL, err);
}

static void announce_build(const ef_target *target, const ef_archive *package, bool is_first)
{
    const ef_python_lock *python = target->python;
    ef_report(EF_STEP, "Building %s from its source", package->name);
    if (is_first && python->framework && !ef_target_has_nvcc(target))
        ef_report(
            EF_WARNING,
            "the lock has no nvcc, so a package that is built from source gets no CUDA code; if it needs "
            "some, run `envforge add nvcc`");
}

/* Wheels come first, since a build may need them. Each build has a call of its own, with its own settings. */
bool ef_install_packages(ef_uv *uv, const ef_installation *where, const ef_archives *packages, ef_error *err)
{
    ef_archives wheels = {0}, sources = {0};
    for (const ef_archive *package = packages->items; package != packages->items + packages->count;
         package++) {
        if (ef_is_built_here(package) && !ef_uv_allow_builds(uv, package->name))
            return false;
        ef_archives *group = ef_is_built_here(package) ? &sources : &wheels;
        EF_PUSH(uv->arena, group, *package);
    }
    bool ok = install_group(uv, where, &wheels, err);
    for (size_t i = 0; ok && i < sources.count; i++) {
        announce_build(where->target, &sources.items[i], !i);
        ok = install_group(uv, where, &(ef_archives){&sources.items[i], 1, 0}, err);
    }
    return ok;
}
