#include "python/packages.h"

#include <string.h>

#include "base/path.h"
#include "base/version.h"
#include "catalog/framework.h"
#include "python/address.h"
#include "python/index.h"
#include "python/solve.h"

static const char *choose_python(const ef_package_pinner *p, const ef_package_build *build)
{
    bool keeps = p->previous && !ef_contains(p->upgrade, "python");
    ef_arena *arena = p->uv->arena;
    ef_strings all = ef_split(arena, keeps ? p->previous->version : "", " "),
               preferred = ef_preferred_pythons(arena);
    ef_add_all(arena, &all, &preferred);
    const char *wish = p->request->python.text;
    for (size_t i = 0; i < all.count; i++)
        if ((!wish || ef_range_allows(wish, all.items[i])) &&
            (!build->python || ef_range_allows(build->python, all.items[i])))
            return all.items[i];
    return NULL;
}

static ef_python_query start_query(const ef_package_pinner *p, const char *version)
{
    ef_arena *arena = p->uv->arena;
    ef_python_query query = {ef_uv_platform(arena, p->request->platform, ef_request_glibc(p->request)),
                             version, .index = NULL};
    ef_archives locked =
        p->previous ? ef_all_archives(arena, &(ef_target){.python = p->previous}) : (ef_archives){0};
    for (size_t i = 0; i < locked.count; i++)
        if (!ef_equal(locked.items[i].source, "conda") && !ef_upgrades_archive(p->upgrade, &locked.items[i]))
            EF_PUSH(arena, &query.preferred, locked.items[i]);
    return query;
}

/* "nvidia-cudnn-cu12" holds cudnn. The compiler's wheels are no component, since they are not the whole of
 * it. */
static const char *component_in(const ef_catalog *catalog, const char *package)
{
    const ef_component *component = ef_component_of_package(catalog, "wheel", package, false);
    return component && !ef_is_build_tool(catalog, component) ? component->name : NULL;
}

static ef_archive archive_of(const ef_package_pinner *p, const ef_listed_package *package, const char *index)
{
    ef_arena *arena = p->uv->arena;
    const ef_listed_file *file = ef_best_file(package);
    ef_archive archive = {.name = package->name,
                          .version = package->version || !package->is_folder ? package->version : "0+local",
                          .component = component_in(p->uv->catalog, package->name),
                          .role = "run",
                          .platform = p->request->platform->name,
                          .source = package->commit      ? "git"
                                    : package->is_folder ? EF_FOLDER_SOURCE
                                    : package->is_direct ? "url"
                                    : index              ? "framework"
                                                         : "wheel",
                          .path = package->is_folder ? EF_FOLDER_SOURCE : package->commit};
    if (!file)
        return archive;
    archive.path = ef_path(arena, index ? ef_path(arena, index, package->name) : package->name, file->name);
    archive.sha256 = file->sha256;
    archive.size = file->size;
    /* An index never changes a published file, so another hash must fail the download and not pass as new. */
    const ef_archive *before = p->previous ? ef_archive_named(&p->previous->packages, archive.name) : NULL;
    bool kept = before && !package->is_direct && ef_equal(before->path, archive.path) &&
                !ef_upgrades_archive(p->upgrade, before);
    return kept ? *before : archive;
}

/* The package outranks the catalog: a mirror may offer another build under the same release. */
static bool check_build(const ef_package_build *build, const ef_archives *packages, ef_error *err)
{
    const ef_archive *framework = ef_archive_named(packages, build->pins.items[0].name);
    const ef_archive *runtime = ef_archive_holding(packages, "cudart");
    const char *tag = framework ? strchr(framework->version, '+') : NULL;
    if (!framework || (tag && !ef_starts_with(tag + 1, build->build)))
        ef_fail(err, EF_NO_FIT, "the index gives %s %s in place of the build %s", build->pins.items[0].name,
                framework ? framework->version : "nothing", build->build);
    else if (runtime && ef_version_field(runtime->version, 0) != ef_version_field(build->cuda, 0))
        ef_fail(err, EF_NO_FIT, "%s %s comes with CUDA %s, and not with %s", framework->name,
                framework->version, runtime->version, build->cuda);
    else
        return true;
    return ef_hint(err, "add the makers' index with `envforge init --add --source framework`");
}

/* Paddle marks a build as a post-release, which "==2.3.2" would rule out. The build's pin stands for the
 * wish. */
static const char *for_build(ef_arena *arena, const ef_package_build *build, const char *requirement)
{
    ef_python_requirement parsed;
    if (!build->framework || !ef_starts_with(build->build, "post") ||
        !ef_python_requirement_parse(arena, requirement, &parsed) ||
        !ef_equal(parsed.name, build->pins.items[0].name))
        return requirement;
    parsed.specifier = "";
    return ef_python_requirement_text(arena, &parsed);
}

static bool has_pin(const ef_package_build *build, const char *name)
{
    for (size_t i = 0; i < build->pins.count; i++)
        if (ef_equal(build->pins.items[i].name, name))
            return true;
    return false;
}

/* Until the framework's build is chosen, only the user's own index is asked, which has no version with a tag.
 */
static void add_constraints(const ef_package_pinner *p, const ef_package_build *build, ef_python_query *query)
{
    ef_arena *arena = p->uv->arena;
    for (size_t i = 0; i < p->request->constraints.count; i++) {
        const char *text = p->request->constraints.items[i].text;
        ef_python_requirement parsed;
        ef_strings words = ef_split(arena, text, "=,");
        if (ef_equal(words.items[0], "--exclude"))
            ef_add_all(arena, &query->excluded, &(ef_strings){words.items + 1, words.count - 1, 0});
        else if (!ef_python_requirement_parse(arena, text, &parsed))
            EF_PUSH(arena, &query->options, text);
        else if (has_pin(build, parsed.name) || !strchr(parsed.specifier, '+') ||
                 !ef_framework_owning(arena, p->uv->catalog, parsed.name))
            EF_PUSH(arena, &query->constraints, for_build(arena, build, text));
    }
}

/* Adds a package that has no dependencies, if the index has it. */
static bool add_tool(const ef_package_pinner *p, const char *version, const char *requirement,
                     ef_archives *archives, ef_error *err)
{
    ef_python_query query = start_query(p, version);
    query.requirements = (ef_strings){&requirement, 1, 0};
    query.without_dependencies = true;
    /* The venv gets every tool but uv. A tool is never built. */
    if (!ef_equal(requirement, "uv"))
        add_constraints(p, &(ef_package_build){0}, &query);
    query.options.count = 0;
    ef_listed_packages listed;
    if (!ef_solve_python(p->uv, &query, &listed, err))
        return err->code == EF_NO_FIT;
    for (size_t i = 0; i < listed.count; i++)
        EF_PUSH(p->uv->arena, archives, archive_of(p, &listed.items[i], NULL));
    return ef_check_archives(archives, err);
}

/* PyTorch compiles extensions with setuptools and ninja, but requires neither. Later releases of setuptools
 * lack pkg_resources, which many setup.py files import, and PyTorch before 2.2 imports a part that went
 * earlier. The limit only states a preference, so that another package's requirement wins. */
static bool pin_build_tools(const ef_package_pinner *p, const ef_package_build *build, const char *python,
                            ef_python_query *query, ef_archives *tools, ef_error *err)
{
    ef_arena *arena = p->uv->arena;
    if (!ef_equal(build->framework, "pytorch"))
        return true;
    bool is_old = ef_version_compare(build->version, "2.2") < 0;
    ef_strings wanted =
        ef_split(arena, is_old ? "ninja setuptools<70 wheel<0.46" : "ninja setuptools<80", " ");
    for (size_t i = 0; i < wanted.count; i++) {
        const char *name = ef_copy_n(arena, wanted.items[i], strcspn(wanted.items[i], "<"));
        if (!add_tool(p, python, wanted.items[i], tools, err) ||
            (p->request->constraints.count && !ef_archive_named(tools, name) &&
             !add_tool(p, python, name, tools, err)))
            return false;
    }
    for (size_t i = 0; i < tools->count; i++) {
        const ef_archive *tool = &tools->items[i];
        ef_archive *before = (ef_archive *)ef_archive_named(&query->preferred, tool->name);
        if (before && is_old)
            *before = *tool;
        else if (!before)
            EF_PUSH(arena, &query->preferred, *tool);
        EF_PUSH(arena, &query->for_setup, ef_format(arena, "%s==%s", tool->name, tool->version));
    }
    return true;
}

static bool try_build(const ef_package_pinner *p, ef_package_build *build, ef_python_lock *python,
                      ef_error *err)
{
    ef_arena *arena = p->uv->arena;
    *python = (ef_python_lock){choose_python(p, build), build->framework, .build = build->build};
    if (!python->version) {
        ef_fail(err, EF_NO_FIT, "%s: no Python \"%s\" can be used", p->request->python.origin,
                p->request->python.text);
        return ef_hint(err, "name a minor version from 3.8 on, such as \"3.12\"");
    }
    ef_python_query query = start_query(p, python->version);
    for (size_t i = 0; i < p->request->packages.count; i++) {
        const char *text = ef_with_absolute_address(arena, p->uv->sources->store.project,
                                                    p->request->packages.items[i], err);
        if (!text)
            return false;
        EF_PUSH(arena, &query.requirements, for_build(arena, build, text));
    }
    add_constraints(p, build, &query);
    ef_archives tools = {0};
    if (!pin_build_tools(p, build, python->version, &query, &tools, err))
        return false;
    for (size_t i = 0; i < build->pins.count; i++) {
        EF_PUSH(arena, &query.for_setup, build->pins.items[i].requirement);
        EF_PUSH(arena, &query.requirements, build->pins.items[i].requirement);
        if (build->index && build->pins.items[i].from_index)
            EF_PUSH(arena, &query.from_index, build->pins.items[i].name);
    }
    if (query.from_index.count) {
        python->index = build->index_path;
        python->index_is_page = query.index_is_page = build->index_is_page;
        if (!(query.index = ef_framework_index(p->uv, build->framework, build->index_path, err)))
            return false;
    }
    ef_listed_packages listed;
    if (!ef_solve_python(p->uv, &query, &listed, err))
        return query.index && err->code == EF_UNREACHABLE && !p->uv->offline &&
               ef_hint(err,
                       "%s; if only your own index can be reached, remove \"framework\" from \"sources\", or "
                       "give it the \"url\" of a mirror",
                       ef_copy(arena, err->hint));
    for (const ef_listed_package *one = listed.items; one != listed.items + listed.count; one++)
        EF_PUSH(
            arena, &python->packages,
            archive_of(p, one,
                       !one->is_direct && ef_contains(&query.from_index, one->name) ? python->index : NULL));
    for (size_t i = 0; i < tools.count; i++)
        if (!ef_archive_named(&python->packages, tools.items[i].name))
            EF_PUSH(arena, &python->packages, tools.items[i]);
    if (build->framework)
        ef_set_other_cuda_aside(arena, build, &python->packages);
    if (!ef_check_archives(&python->packages, err) ||
        (build->framework && !check_build(build, &python->packages, err)))
        return false;
    const ef_archive *own =
        build->framework ? ef_archive_named(&python->packages, build->pins.items[0].name) : NULL;
    python->framework_version = own ? ef_copy_n(arena, own->version, strcspn(own->version, "+")) : NULL;
    return true;
}

static bool is_locked_build(const ef_package_pinner *p, const ef_package_build *build)
{
    for (size_t i = 0; i < build->pins.count; i++)
        if (ef_contains(p->upgrade, build->pins.items[i].name))
            return false;
    return p->previous && !ef_contains(p->upgrade, "cuda") &&
           ef_equal(p->previous->framework, build->framework) && ef_equal(p->previous->build, build->build) &&
           !p->previous->index == !build->index &&
           ef_version_compare_prefix(p->previous->framework_version,
                                     ef_version_cut(p->uv->arena, build->version, 2)) == 0;
}

/* Whether another build might resolve where this one did not. */
static bool blames_build(const ef_error *err, const ef_package_build *build)
{
    bool named = strstr(err->message, "nvidia-") || strstr(err->message, "triton");
    for (size_t i = 0; i < build->pins.count; i++)
        named = named || strstr(err->message, build->pins.items[i].name);
    return named;
}

/* uv shows envforge's own limits as the project's, and the user would look for them in the manifest. */
static void own_up_to_limits(const ef_package_build *build, ef_error *err)
{
    for (const ef_package_pin *pin = build->pins.items; pin != build->pins.items + build->pins.count; pin++)
        if (pin->needed_by && strstr(err->message, pin->requirement))
            ef_hint(
                err,
                "envforge adds %s, since %s does not work otherwise; allow such a %s, or ask for a later %s",
                pin->requirement, pin->needed_by, pin->name, pin->needed_by);
}

/* Where the user's own index lacks a default build, the makers' may still have it. */
static ef_package_builds with_makers_copies(const ef_package_pinner *p, const ef_package_builds *builds)
{
    ef_arena *arena = p->uv->arena;
    ef_package_builds all = {0};
    for (size_t i = 0; i < builds->count; i++) {
        ef_package_build copy = builds->items[i];
        const ef_framework_name *framework = ef_framework_find(p->uv->catalog, copy.framework);
        EF_PUSH(arena, &all, copy);
        if (copy.index || !(copy.index = copy.makers_index) ||
            !(copy.index_path = ef_makers_path(arena, framework, copy.build, p->request->platform->os)))
            continue;
        copy.pins.items = NULL;
        copy.pins.count = copy.pins.capacity = 0;
        for (size_t k = 0; k < builds->items[i].pins.count; k++) {
            ef_package_pin pin = builds->items[i].pins.items[k];
            pin.from_index = ef_framework_owning(arena, p->uv->catalog, pin.name) == framework;
            EF_PUSH(arena, &copy.pins, pin);
        }
        EF_PUSH(arena, &all, copy);
    }
    return all;
}

/* The locked build comes first. If none resolves, the error is that of the first. */
static bool try_builds(const ef_package_pinner *p, const ef_package_builds *builds, ef_python_lock *python,
                       ef_package_build *chosen, ef_error *err)
{
    ef_error first = {0};
    for (size_t i = 0; i < 2 * builds->count; i++) {
        bool wants_locked = i < builds->count;
        *chosen = builds->items[i % builds->count];
        if (is_locked_build(p, chosen) != wants_locked)
            continue;
        if (try_build(p, chosen, python, err)) {
            if (!ef_equal(chosen->label, builds->items[0].label))
                chosen->reason =
                    wants_locked ? "kept from " EF_LOCK_FILE
                                 : ef_format(p->uv->arena, "the best that resolves; the first choice was %s",
                                             builds->items[0].label);
            return true;
        }
        if (err->code != EF_NO_FIT || !blames_build(err, chosen))
            return false;
        ef_report(EF_DETAIL, "%s: %s", chosen->label, err->message);
        own_up_to_limits(chosen, err);
        first = first.code ? first : *err;
    }
    *err = first;
    return ef_context(err, "no build of %s that fits the machines could be locked", chosen->framework);
}

/* A package that the catalog does not know may depend on a framework, or on a companion of one. This adds the
 * names of those to the query. */
static bool add_hidden_pins(const ef_package_pinner *p, const ef_python_lock *python,
                            const ef_package_build *build, ef_package_query *query)
{
    ef_arena *arena = p->uv->arena;
    size_t before = query->packages.count;
    for (size_t i = 0; i < python->packages.count; i++) {
        const char *name = python->packages.items[i].name;
        bool asked = has_pin(build, name);
        for (size_t k = 0; k < before; k++)
            asked = asked || ef_equal(query->packages.items[k].text, name);
        if (!asked && ef_framework_owning(arena, p->uv->catalog, name))
            EF_PUSH(arena, &query->packages, (ef_requirement){name, "a dependency of the packages"});
    }
    return query->packages.count > before;
}

bool ef_pin_packages(const ef_package_pinner *p, ef_python_lock *python, ef_package_build *build,
                     ef_error *err)
{
    ef_package_query query = {p->request, .python = p->request->python,
                              .makers_index = ef_source_of_kind(p->uv->sources, "framework") != NULL};
    for (size_t i = 0; i < p->request->packages.count; i++)
        EF_PUSH(p->uv->arena, &query.packages, p->request->packages.items[i]);
    do {
        ef_package_builds builds = {0};
        *build = (ef_package_build){0};
        if ((query.packages.count && !ef_choose_builds(p->uv->arena, p->uv->catalog, &query, &builds, err)) ||
            !ef_uv_open(p->uv, p->previous, err))
            return false;
        builds = with_makers_copies(p, &builds);
        if (!(builds.count ? try_builds(p, &builds, python, build, err) : try_build(p, build, python, err)))
            return false;
    } while (add_hidden_pins(p, python, build, &query));
    /* Without a pip of its own in the venv, `pip install` would change the next Python on PATH. */
    if ((!ef_archive_named(&python->packages, "pip") &&
         !add_tool(p, python->version, "pip", &python->packages, err)) ||
        !add_tool(p, python->version, "uv", &python->installer, err))
        return false;
    ef_sort_archives(&python->packages);
    return true;
}
