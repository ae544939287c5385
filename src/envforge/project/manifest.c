/* Reads a manifest into one request for each platform of each variant. */
#include "project/manifest.h"

#include <string.h>

#include "base/path.h"
#include "catalog/component.h"
#include "project/manifest_reader.h"
#include "project/manifest_values.h"

enum { FORMAT = 1, MOST_VARIANTS = 64, MOST_LIBRARIES = 100, MOST_PACKAGES = 1000, LONGEST_NAME = 40 };

#define REQUIREMENT_KEYS                                                                                     \
    "gpus driver cuda cudnn platforms glibc opencv compiler framework libraries trainer packages "           \
    "constraints python"

typedef EF_LIST(const ef_platform *) platform_list;

/* Requirements as stated at one level: the top, or a variant over the top. */
typedef struct {
    const cJSON *top, *variant;
} scope;

/* Returns a key's value, or NULL when it is unset. A null in a variant removes the default. */
static const cJSON *setting(scope where, const char *key)
{
    const cJSON *node = ef_json_get(where.variant, key);
    node = node ? node : ef_json_get(where.top, key);
    return cJSON_IsNull(node) ? NULL : node;
}

static bool read_requirement(const ef_manifest_reader *in, const cJSON *node, const char *key,
                             ef_requirement_kind kind, ef_requirement *requirement)
{
    if (!node || cJSON_IsNull(node))
        return true;
    *requirement = (ef_requirement){ef_manifest_text(in, node, key), ef_manifest_origin(in, node)};
    return requirement->text && ef_requirement_normalise(in->arena, kind, requirement, in->err);
}

static bool read_requirements(const ef_manifest_reader *in, scope where, const char *key,
                              ef_requirement_kind kind, ef_requirements *requirements)
{
    ef_manifest_nodes items = ef_manifest_items(in->arena, setting(where, key));
    if (kind == EF_REQUIRE_LIBRARY && items.count > MOST_LIBRARIES)
        return ef_manifest_refuse(in, setting(where, key),
                                  "name components, such as \"npp\", in place of their files",
                                  "\"libraries\" is over the limit of %d", MOST_LIBRARIES);
    if ((kind == EF_REQUIRE_PACKAGE || kind == EF_REQUIRE_CONSTRAINT) && items.count > MOST_PACKAGES)
        return ef_manifest_refuse(in, setting(where, key), "name only the packages that the project imports",
                                  "\"%s\" is over the limit of %d", key, MOST_PACKAGES);
    for (size_t i = 0; i < items.count; i++) {
        ef_requirement requirement = {ef_manifest_text(in, items.items[i], key),
                                      ef_manifest_origin(in, items.items[i])};
        if (!requirement.text || !ef_requirement_normalise(in->arena, kind, &requirement, in->err))
            return false;
        EF_PUSH(in->arena, requirements, requirement);
    }
    return true;
}

static bool read_platforms(const ef_manifest_reader *in, const cJSON *node, platform_list *platforms)
{
    ef_manifest_nodes items = ef_manifest_items(in->arena, node);
    if (!node)
        EF_PUSH(in->arena, platforms, ef_platform_find("linux-x86_64", in->err));
    else if (!items.count)
        return ef_manifest_refuse(in, node, "name a platform, or remove the key to get linux-x86_64",
                                  "\"platforms\" is empty");
    ef_strings seen = {0};
    for (size_t i = 0; i < items.count; i++) {
        const char *text = ef_manifest_text(in, items.items[i], "platforms");
        if (!text)
            return false;
        const ef_platform *platform = ef_platform_find(ef_tidy_text(in->arena, text), in->err);
        if (!platform)
            return ef_context(in->err, "%s", ef_manifest_origin(in, items.items[i]));
        if (!ef_contains(&seen, platform->name))
            EF_PUSH(in->arena, platforms, platform);
        ef_add_unique(in->arena, &seen, platform->name);
    }
    return true;
}

/* A requirement that is one value, or one for each OS. */
typedef struct {
    ef_requirement on_linux, on_windows;
} per_os;

static bool read_per_os(const ef_manifest_reader *in, const cJSON *node, const char *key,
                        ef_requirement_kind kind, per_os *requirements)
{
    bool split = cJSON_IsObject(node);
    return (!split || ef_manifest_check_keys(in, node, "linux windows")) &&
           read_requirement(in, split ? ef_json_get(node, "linux") : node, key, kind,
                            &requirements->on_linux) &&
           read_requirement(in, split ? ef_json_get(node, "windows") : node, key, kind,
                            &requirements->on_windows);
}

static bool read_driver(const ef_manifest_reader *in, const cJSON *node, const platform_list *platforms,
                        per_os *drivers)
{
    if (!read_per_os(in, node, "driver", EF_REQUIRE_DRIVER, drivers))
        return false;
    bool several_systems = false;
    for (size_t i = 1; i < platforms->count; i++)
        several_systems = several_systems || !ef_equal(platforms->items[i]->os, platforms->items[0]->os);
    const char *text = drivers->on_linux.text;
    if (!several_systems || cJSON_IsObject(node) || !text || !strchr(text, '.'))
        return true;
    return ef_manifest_refuse(
        in, node, "write {\"linux\": \"535.104.05\", \"windows\": \"537.13\"}, or a branch such as \"535\"",
        "driver %s is ambiguous: Linux and Windows number their drivers differently", text);
}

static bool read_compiler(const ef_manifest_reader *in, const cJSON *node, per_os *compilers)
{
    if (!read_per_os(in, node, "compiler", EF_REQUIRE_COMPILER, compilers))
        return false;
    ef_requirement *requirements[] = {&compilers->on_linux, &compilers->on_windows};
    for (size_t i = 0; i < EF_COUNT(requirements); i++) {
        const char *os = i ? "windows" : "linux";
        if (!requirements[i]->text || ef_equal(ef_compiler_os(requirements[i]->text), os))
            continue;
        if (cJSON_IsObject(node))
            return ef_manifest_refuse(in, ef_json_get(node, os),
                                      "nvcc takes gcc or clang on Linux, and msvc on Windows",
                                      "%s is not a host compiler for %s", requirements[i]->text, os);
        *requirements[i] = (ef_requirement){0};
    }
    return true;
}

static bool check_switch(const ef_manifest_reader *in, const cJSON *node)
{
    return !node || cJSON_IsBool(node) ||
           ef_manifest_refuse(in, node, "write true or false, without quotes", "\"%s\" is not true or false",
                              node->string);
}

/* Build tools put no limit on the versions, so the resolver does not see them. */
static bool read_libraries(const ef_manifest_reader *in, scope where, ef_request *request)
{
    ef_requirements all = {0};
    if (!read_requirements(in, where, "libraries", EF_REQUIRE_LIBRARY, &all))
        return false;
    for (size_t i = 0; i < all.count; i++) {
        const ef_catalog *catalog = ef_component_catalog();
        const ef_component *component = ef_component_named(catalog, ef_lower(in->arena, all.items[i].text));
        if (ef_is_build_tool(catalog, component))
            EF_PUSH(in->arena, &request->tools, (ef_requirement){component->name, all.items[i].origin});
        else
            EF_PUSH(in->arena, &request->libraries, all.items[i]);
    }
    return true;
}

static bool read_request(const ef_manifest_reader *in, scope where, ef_request *request)
{
    const cJSON *trainer = setting(where, "trainer");
    if (!check_switch(in, trainer) ||
        !read_requirements(in, where, "packages", EF_REQUIRE_PACKAGE, &request->packages) ||
        !read_requirements(in, where, "constraints", EF_REQUIRE_CONSTRAINT, &request->constraints) ||
        !read_requirement(in, setting(where, "python"), "python", EF_REQUIRE_PYTHON, &request->python))
        return false;
    request->has_venv = setting(where, "packages") != NULL;
    request->trainer = trainer ? cJSON_IsTrue(trainer) : !request->has_venv;
    request->glibc = (ef_requirement){EF_DEFAULT_GLIBC, "the default"};
    return read_requirements(in, where, "gpus", EF_REQUIRE_GPU, &request->gpus) &&
           read_libraries(in, where, request) &&
           read_requirement(in, setting(where, "glibc"), "glibc", EF_REQUIRE_GLIBC, &request->glibc) &&
           read_requirement(in, setting(where, "cuda"), "cuda", EF_REQUIRE_CUDA, &request->cuda) &&
           read_requirement(in, setting(where, "cudnn"), "cudnn", EF_REQUIRE_CUDNN, &request->cudnn) &&
           read_requirement(in, setting(where, "opencv"), "opencv", EF_REQUIRE_OPENCV, &request->opencv) &&
           read_requirement(in, setting(where, "framework"), "framework", EF_REQUIRE_FRAMEWORK,
                            &request->framework);
}

/* When `requests` is NULL, this only checks the top-level defaults, which the variants will complete. */
static bool read_target(const ef_manifest_reader *in, scope where, const char *variant, ef_requests *requests)
{
    ef_request request = {.variant = variant};
    platform_list platforms = {0}, none = {0};
    per_os drivers = {0}, compilers = {0};
    if (!read_platforms(in, setting(where, "platforms"), &platforms) || !read_request(in, where, &request) ||
        !read_driver(in, setting(where, "driver"), requests ? &platforms : &none, &drivers) ||
        !read_compiler(in, setting(where, "compiler"), &compilers))
        return false;
    if (requests && !request.gpus.count && !in->is_draft) {
        const cJSON *node = variant ? where.variant : setting(where, "gpus");
        return ef_manifest_refuse(in, node ? node : where.top,
                                  "add \"gpus\": [\"RTX 3060\"] with names or compute capabilities",
                                  "%s names no \"gpus\"", variant ? "this variant" : "the manifest");
    }
    for (size_t i = 0; requests && i < platforms.count; i++) {
        request.platform = platforms.items[i];
        request.driver = ef_is_windows(request.platform) ? drivers.on_windows : drivers.on_linux;
        request.compiler = ef_is_windows(request.platform) ? compilers.on_windows : compilers.on_linux;
        EF_PUSH(in->arena, requests, request);
    }
    return true;
}

/* A variant's name is a folder beside prefix and bin, on Windows too. */
static bool check_variant_name(const ef_manifest_reader *in, const cJSON *node, const char *name)
{
    static const char *reserved[] = {"all", "bin", "prefix", "con", "prn", "aux", "nul"};
    static const char alphanumerics[] = "abcdefghijklmnopqrstuvwxyz0123456789";
    size_t length = strlen(name);
    if (!length || length > LONGEST_NAME || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")] ||
        !strchr(alphanumerics, name[0]) || !strchr(alphanumerics, name[length - 1]))
        return ef_manifest_refuse(in, node, "use up to 40 letters and digits, with - _ or . between them",
                                  "\"%.80s\" cannot name a variant, since that becomes a folder's name",
                                  name);
    const char *stem = ef_copy_n(in->arena, name, strcspn(name, "."));
    bool is_reserved = ef_contains(&EF_STRINGS(reserved), stem) ||
                       ((ef_starts_with(stem, "com") || ef_starts_with(stem, "lpt")) && strlen(stem) == 4 &&
                        stem[3] >= '0' && stem[3] <= '9');
    return !is_reserved ||
           ef_manifest_refuse(in, node, "choose another name", "the variant name \"%s\" is reserved", name);
}

static bool read_variants(const ef_manifest_reader *in, const cJSON *top, const cJSON *variants,
                          ef_requests *requests)
{
    static const char example[] =
        "write \"variants\": {\"old\": {\"gpus\": [\"K80\"]}, \"new\": {\"gpus\": [\"H100\"]}}";
    if (!cJSON_IsObject(variants))
        return ef_manifest_refuse(in, variants, example, "\"variants\" must be an object of names");
    if (cJSON_GetArraySize(variants) > MOST_VARIANTS)
        return ef_manifest_refuse(in, variants, "merge some of the variants",
                                  "\"variants\" is over the limit of %d", MOST_VARIANTS);
    if (!read_target(in, (scope){top, NULL}, NULL, variants->child ? NULL : requests))
        return false;
    ef_strings names = {0};
    for (const cJSON *variant = variants->child; variant; variant = variant->next) {
        const char *name = ef_lower(in->arena, ef_tidy_text(in->arena, variant->string));
        if (!check_variant_name(in, variant, name))
            return false;
        if (ef_contains(&names, name))
            return ef_manifest_refuse(
                in, variant, "rename one of them; names that differ only in letter case count as the same",
                "the variant \"%s\" is given twice", name);
        EF_PUSH(in->arena, &names, name);
        if (!cJSON_IsObject(variant))
            return ef_manifest_refuse(in, variant, example, "the variant \"%s\" must be an object", name);
        if (!ef_manifest_check_keys(in, variant, REQUIREMENT_KEYS) ||
            !read_target(in, (scope){top, variant}, name, requests))
            return false;
    }
    return true;
}

static bool check_format(const ef_manifest_reader *in, const cJSON *node)
{
    double format = node ? cJSON_GetNumberValue(node) : FORMAT;
    if (format >= FORMAT + 1)
        return ef_manifest_refuse(in, node, "upgrade envforge",
                                  "the manifest is of format %g, and this envforge reads format %d", format,
                                  FORMAT);
    return format == FORMAT ||
           ef_manifest_refuse(in, node, "write \"envforge\": 1", "\"envforge\" must be the format's number");
}

static bool read_catalog_path(const ef_manifest_reader *in, const cJSON *node, const char **path)
{
    if (!node)
        return true;
    const char *text = cJSON_IsString(node) ? ef_trim(in->arena, node->valuestring) : "";
    if (!*text)
        return ef_manifest_refuse(in, node, "write \"catalog\": \"extra.json\"",
                                  "\"catalog\" must be a file's path");
    text = ef_replace(in->arena, text, "\\", "/");
    bool in_folder = in->has_lines && strchr(in->name, '/');
    *path = in_folder ? ef_path(in->arena, ef_path_parent(in->arena, in->name), text) : text;
    return true;
}

/* A compiler applies only to the platforms that it runs on, so the manifest must have at least one of
 * them. */
static bool check_compiler_applies(const ef_manifest_reader *in, const ef_manifest *manifest)
{
    const cJSON *node = setting((scope){manifest->json, NULL}, "compiler");
    bool applies =
        in->is_draft || !cJSON_IsString(node) || setting((scope){manifest->json, NULL}, "variants");
    for (size_t i = 0; i < manifest->requests.count; i++)
        applies = applies || manifest->requests.items[i].compiler.text;
    return applies ||
           ef_manifest_refuse(in, node, "nvcc takes gcc or clang on Linux, and msvc on Windows",
                              "%s is a host compiler for none of the platforms", node->valuestring);
}

static int compare_requests(const void *a, const void *b)
{
    const ef_request *left = a, *right = b;
    int order = strcmp(left->platform->name, right->platform->name);
    return order || !left->variant ? order : strcmp(left->variant, right->variant);
}

static ef_manifest *read_manifest(const ef_manifest_reader *in, cJSON *json)
{
    if (!cJSON_IsObject(json)) {
        ef_manifest_refuse(in, json, "the smallest manifest is {\"gpus\": [\"RTX 3060\"]}",
                           "a manifest must be a JSON object");
        return NULL;
    }
    ef_manifest *manifest = EF_NEW(in->arena, ef_manifest);
    manifest->json = json;
    scope top = {json, NULL};
    const cJSON *variants = setting(top, "variants");
    bool good = check_format(in, setting(top, "envforge")) &&
                ef_manifest_check_keys(in, json,
                                       REQUIREMENT_KEYS
                                       " sources variants catalog all_files build verify envforge $schema") &&
                (variants ? read_variants(in, json, variants, &manifest->requests)
                          : read_target(in, top, NULL, &manifest->requests)) &&
                check_compiler_applies(in, manifest) && check_switch(in, setting(top, "all_files")) &&
                ef_manifest_read_sources(in, setting(top, "sources"), &manifest->sources) &&
                read_catalog_path(in, setting(top, "catalog"), &manifest->catalog) &&
                ef_manifest_read_rehearsal(in, setting(top, "verify"), &manifest->rehearsal);
    manifest->build = setting(top, "build");
    manifest->all_files = cJSON_IsTrue(setting(top, "all_files"));
    EF_SORT(&manifest->requests, compare_requests);
    return good ? manifest : NULL;
}

ef_manifest *ef_manifest_from_file(ef_arena *arena, cJSON *json, const char *path, ef_error *err)
{
    return read_manifest(&(ef_manifest_reader){arena, path, .has_lines = true, .err = err}, json);
}

ef_manifest *ef_manifest_load(ef_arena *arena, const char *path, ef_error *err)
{
    cJSON *json = ef_json_load(arena, path, EF_MANIFEST_BYTES, err);
    return json ? ef_manifest_from_file(arena, json, path, err) : NULL;
}

ef_manifest *ef_manifest_from_json(ef_arena *arena, cJSON *json, const char *origin, ef_error *err)
{
    return read_manifest(&(ef_manifest_reader){arena, origin, .err = err}, json);
}

ef_manifest *ef_manifest_draft(ef_arena *arena, cJSON *json, const char *origin, ef_error *err)
{
    return read_manifest(&(ef_manifest_reader){arena, origin, .is_draft = true, .err = err}, json);
}

const ef_source_spec *ef_manifest_source(const ef_manifest *manifest, const char *kind)
{
    for (size_t i = 0; i < manifest->sources.count; i++)
        if (ef_equal(manifest->sources.items[i].kind, kind))
            return &manifest->sources.items[i];
    return NULL;
}

const char *ef_request_glibc(const ef_request *request)
{
    return request->glibc.text ? request->glibc.text : EF_DEFAULT_GLIBC;
}

const char *ef_request_gcc(const ef_request *request)
{
    const char *compiler = request->compiler.text;
    return compiler && ef_starts_with(compiler, "gcc ") ? compiler + strlen("gcc ") : NULL;
}

bool ef_request_names_tool(const ef_request *request, const char *component)
{
    for (size_t i = 0; i < request->tools.count; i++)
        if (ef_equal(request->tools.items[i].text, component))
            return true;
    return false;
}

bool ef_request_wants_tool(const ef_request *request, const char *component)
{
    return ef_request_names_tool(request, component) ||
           (ef_equal(component, "nvcc") && request->trainer && !ef_is_windows(request->platform));
}

static void take_origins(ef_requirements *requirements, const ef_requirements *listed)
{
    for (size_t i = 0; i < requirements->count; i++)
        for (size_t k = 0; k < listed->count; k++)
            if (ef_equal(requirements->items[i].text, listed->items[k].text))
                requirements->items[i].origin = listed->items[k].origin;
}

void ef_name_listing_files(ef_request *request, const ef_requirements *listed)
{
    take_origins(&request->packages, listed);
    take_origins(&request->constraints, listed);
}
