/* Writes the Markdown of `envforge doctor --report`, with private details removed so that it can be shared.
 */
#include <string.h>

#include "base/encoding.h"
#include "cli/doctor.h"
#include "cli/output.h"
#include "doctor/redact.h"

static const char *const sheets[][2] = {{"machine", "Machine"}, {"job", "Training job"}};

typedef struct {
    ef_arena *arena;
    ef_identities identities;
    ef_buffer text;
} report;

static const char *cleaned(report *r, const char *text)
{
    return ef_redact(r->arena, &r->identities, ef_printable(r->arena, text));
}

/* The fence is longer than any run of backticks inside, so nothing inside can close it. */
static void add_block(report *r, const char *text)
{
    text = cleaned(r, text);
    const char *fence = "```";
    while (strstr(text, fence))
        fence = ef_format(r->arena, "%s%s", fence, fence);
    ef_append_format(r->arena, &r->text, "\n%stext\n%s\n%s\n", fence, text, fence);
}

/* A pair of backticks stays a code span, in which nothing has a meaning. All other markup is escaped. */
static void add_line(report *r, const char *line)
{
    for (const char *at = line; *at; at++) {
        const char *closing = *at == '`' && at[1] != '`' ? strchr(at + 1, '`') : NULL;
        if (closing && closing[1] != '`') {
            ef_append(r->arena, &r->text, at, (size_t)(closing + 1 - at));
            at = closing;
            continue;
        }
        if (strchr("\\`*_[]<>#|~&$", *at))
            ef_append(r->arena, &r->text, "\\", 1);
        ef_append(r->arena, &r->text, at, 1);
    }
}

/* Text of several lines holds commands, and reads better in a block. */
static void add_paragraph(report *r, const char *label, const char *text)
{
    if (!text)
        return;
    ef_append_format(r->arena, &r->text, "\n**%s:**", label);
    if (strchr(text, '\n')) {
        ef_append_format(r->arena, &r->text, "\n");
        add_block(r, text);
        return;
    }
    ef_append_format(r->arena, &r->text, " ");
    add_line(r, cleaned(r, text));
    ef_append_format(r->arena, &r->text, "\n");
}

static void add_finding(report *r, const ef_finding *finding)
{
    ef_append_format(r->arena, &r->text, "\n### `%s`\n", ef_cause_id(finding->cause));
    add_paragraph(r, finding->established ? "Cause" : "Likely cause", finding->summary);
    if (finding->evidence.count)
        add_block(r, ef_join(r->arena, &finding->evidence, "\n"));
    add_paragraph(r, finding->unsure_fix ? "Likely fix" : "Fix", finding->fix);
    add_paragraph(r, "To confirm", finding->confirm);
    if (finding->link)
        ef_append_format(r->arena, &r->text, "\n**See:** <%s>\n", finding->link);
}

static void add_facts(report *r, const cJSON *facts)
{
    const cJSON *fact;
    ef_strings rows = {0};
    cJSON_ArrayForEach (fact, facts)
        EF_PUSH(r->arena, &rows, ef_format(r->arena, "%-18s %s", fact->string, fact->valuestring));
    if (!rows.count)
        return;
    ef_append_format(r->arena, &r->text, "\n### Facts\n");
    add_block(r, ef_join(r->arena, &rows, "\n"));
}

static void clean_json(report *r, cJSON *json)
{
    for (cJSON *member = json->child; member; member = member->next) {
        if (cJSON_IsString(member))
            cJSON_SetValuestring(member, ef_copy(r->arena, cleaned(r, member->valuestring)));
        clean_json(r, member);
    }
}

void cli_write_bug_report(cli *c, const ef_diagnosis *diagnosis)
{
    report r = {.arena = c->arena};
    const char *summaries[EF_COUNT(sheets)];
    ef_learn_own_identities(c->arena, &r.identities);
    for (size_t i = 0; i < EF_COUNT(sheets); i++)
        if ((summaries[i] = ef_json_string(ef_json_get(c->result, sheets[i][0]), "summary")))
            ef_learn_identities(c->arena, &r.identities, summaries[i]);
    for (size_t i = 0; i < diagnosis->findings.count; i++)
        ef_learn_identities(c->arena, &r.identities,
                            ef_join(c->arena, &diagnosis->findings.items[i].evidence, "\n"));

    ef_append_format(c->arena, &r.text, "## Report of `envforge doctor` " EF_VERSION "\n%s",
                     diagnosis->findings.count ? "" : "\nNo problem was found.\n");
    for (size_t i = 0; i < diagnosis->findings.count; i++)
        add_finding(&r, &diagnosis->findings.items[i]);
    add_facts(&r, ef_json_get(c->result, "facts"));
    for (size_t i = 0; i < EF_COUNT(sheets); i++) {
        if (summaries[i]) {
            ef_append_format(c->arena, &r.text, "\n### %s\n", sheets[i][1]);
            add_block(&r, summaries[i]);
        }
    }
    cli_write(stdout, CLI_PLAIN, "%s", r.text.data);
    if (c->options.json)
        clean_json(&r, c->result);
    ef_json_add_string(c->result, "report", r.text.data);
}
