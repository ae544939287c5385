#include "python/index.h"

#include <string.h>

#include "catalog/framework.h"
#include "source/pip_client.h"

static void set(ef_uv *uv, const char *name, const char *value)
{
    if (value && *value && !ef_getenv(name))
        EF_PUSH(uv->arena, &uv->settings, ef_format(uv->arena, "%s=%s", name, value));
}

/* uv prints its index settings when it compiles, and needs no network or package for that. */
static ef_strings places_of_uv(const ef_uv *uv, bool configured)
{
    ef_command command =
        ef_uv_command(uv, "pip compile --offline --no-header --emit-index-url --emit-find-links none.txt");
    if (!configured) {
        ef_strings unset = ef_split(
            uv->arena,
            "UV_DEFAULT_INDEX UV_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL UV_FIND_LINKS UV_CONFIG_FILE", " ");
        ef_add_all(uv->arena, &command.environment, &unset);
        ef_uv_add(uv, &command, "--no-config");
    }
    const char *output = "";
    ef_error left_to_the_real_command;
    if (ef_uv_write(uv, "none.txt", "", &left_to_the_real_command))
        ef_uv_run(uv, &command, "show its indexes", &output, &left_to_the_real_command);
    ef_strings lines = ef_split(uv->arena, output, "\n"), places = {0};
    for (size_t i = 0; i < lines.count; i++)
        if (ef_glob("--* *", lines.items[i]))
            EF_PUSH(uv->arena, &places, strchr(lines.items[i], ' ') + 1);
    return places;
}

/* pip skips a folder of links that does not exist, and uv fails on one. */
static const char *existing_links(ef_arena *arena, const char *setting)
{
    ef_strings all = ef_split(arena, setting ? setting : "", " "), existing = {0};
    for (size_t i = 0; i < all.count; i++) {
        const char *url = ef_url_of(arena, all.items[i]), *path = ef_path_of_url(arena, url);
        if (!path || ef_stat(path).kind != EF_ABSENT)
            EF_PUSH(arena, &existing, url);
    }
    return ef_join(arena, &existing, ",");
}

/* The settings reach uv as variables, because every user of the machine can read a command's arguments. */
static void adopt_settings_of_pip(ef_uv *uv)
{
    ef_pip pip = ef_pip_find(uv->arena, uv->offline);
    const cJSON *settings = pip.program ? ef_pip_settings(&pip) : NULL;
    const ef_source *wheel = ef_source_of_kind(uv->sources, "wheel");
    const char *index = ef_json_string(settings, "index-url"),
               *more = ef_json_string(settings, "extra-index-url");
    const char *links = existing_links(uv->arena, ef_json_string(settings, "find-links"));
    index = index ? index : ef_getenv("PIP_INDEX_URL");
    index = index ? index : wheel ? wheel->spec.url : NULL;
    const char *no_index = ef_json_string(settings, "no-index");
    if (no_index && strchr("1tTyY", *no_index)) {
        index = ef_url_of(uv->arena, uv->folder);
        more = NULL;
    }
    set(uv, "UV_DEFAULT_INDEX", index ? ef_url_of(uv->arena, index) : NULL);
    set(uv, "UV_INDEX", more);
    set(uv, "UV_FIND_LINKS", links);
    set(uv, "UV_INSECURE_HOST", ef_json_string(settings, "trusted-host"));
    set(uv, "SSL_CERT_FILE", ef_json_string(settings, "cert"));
    set(uv, "SSL_CLIENT_CERT", ef_json_string(settings, "client-cert"));
    set(uv, "ALL_PROXY", ef_json_string(settings, "proxy"));
    ef_strings adopted = ef_split(
        uv->arena, ef_format(uv->arena, "%s %s %s", index ? index : "", more ? more : "", links), " ,");
    ef_add_all(uv->arena, &uv->indexes, &adopted);
}

void ef_use_own_index(ef_uv *uv)
{
    if (uv->knows_indexes)
        return;
    uv->knows_indexes = true;
    uv->indexes = places_of_uv(uv, true);
    ef_strings built_in = places_of_uv(uv, false);
    /* The first place is the default index. Further ones in uv's settings are no reason to leave pip's
     * mirror. */
    if (uv->indexes.count ? ef_contains(&built_in, uv->indexes.items[0]) : !built_in.count)
        adopt_settings_of_pip(uv);
    ef_add_all(uv->arena, &uv->indexes, &built_in);
}

const char *ef_framework_index(const ef_uv *uv, const char *framework, const char *path, ef_error *err)
{
    const ef_source *source = ef_source_of_kind(uv->sources, "framework");
    const char *address = !source            ? NULL
                          : source->spec.url ? ef_url_join(uv->arena, source->spec.url, path)
                                             : ef_makers_address(uv->arena, uv->catalog, framework, path);
    if (!address) {
        ef_fail(err, EF_BAD_INPUT,
                EF_LOCK_FILE " takes %s from its makers' index %s, which no source leads to", framework,
                path);
        ef_hint(err, "run `envforge lock --upgrade`");
    }
    return address;
}

const char *ef_with_index_credentials(const ef_uv *uv, const char *url)
{
    for (size_t i = 0; i < uv->indexes.count; i++) {
        const char *index = uv->indexes.items[i], *host = strstr(index, "://");
        if (!host)
            continue;
        host += strlen("://");
        const char *origin = ef_copy_n(uv->arena, index, (size_t)(host - index) + strcspn(host, "/"));
        const char *bare = ef_without_credentials(uv->arena, origin);
        if (ef_starts_with(url, bare) && url[strlen(bare)] == '/')
            return ef_format(uv->arena, "%s%s", origin, url + strlen(bare));
    }
    return url;
}
