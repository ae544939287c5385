#include "cli/findings.h"

#include "cli/output.h"

static void show_labelled(cli *c, FILE *stream, const char *label, const char *text)
{
    if (!text)
        return;
    cli_write(stream, CLI_CYAN, "  %s: ", label);
    cli_write(stream, CLI_PLAIN, "%s\n", ef_replace(c->arena, text, "\n", "\n      "));
}

static void show_finding(cli *c, FILE *stream, const ef_finding *finding, bool is_first)
{
    bool is_unknown = finding->cause == EF_CAUSE_UNKNOWN, is_sure = finding->established || is_unknown;
    const char *fix_label = finding->unsure_fix ? "likely fix" : "fix";
    cli_write(stream, is_first ? CLI_RED : CLI_YELLOW,
              "%s: ", is_first ? (is_sure ? "cause" : "likely cause") : (is_sure ? "also" : "also likely"));
    cli_write(stream, CLI_BOLD, "%s", finding->summary);
    cli_write(stream, CLI_DIM, " [%s]", ef_cause_id(finding->cause));
    cli_write(stream, CLI_PLAIN, "\n");
    for (size_t i = 0; i < finding->evidence.count; i++) {
        cli_write(stream, CLI_DIM, "  | ");
        cli_write(stream, CLI_PLAIN, "%s\n", finding->evidence.items[i]);
    }
    show_labelled(c, stream, is_unknown ? "next" : fix_label, finding->fix);
    show_labelled(c, stream, is_unknown ? "to learn more" : "to confirm", finding->confirm);
    show_labelled(c, stream, "see", finding->link);
}

void cli_show_findings(cli *c, FILE *stream, const ef_diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->findings.count; i++) {
        cli_write(stream, CLI_PLAIN, "%s", i ? "\n" : "");
        show_finding(c, stream, &diagnosis->findings.items[i], i == 0);
    }
}

void cli_show_facts(cli *c, FILE *stream, const ef_facts *facts)
{
    ef_facts values = *facts;
    ef_fact_list all = ef_list_facts(&values);
    ef_strings known = {0};
    for (const ef_fact *f = all.items; f < all.items + EF_COUNT(all.items); f++)
        if (*f->value)
            EF_PUSH(c->arena, &known, ef_format(c->arena, "%s%s", f->label, *f->value));
    if (known.count)
        cli_write(stream, CLI_PLAIN, "Facts: %s\n\n", ef_join(c->arena, &known, ", "));
}

void cli_add_diagnosis(cJSON *object, const ef_diagnosis *diagnosis)
{
    cJSON *findings = cJSON_AddArrayToObject(object, "findings");
    for (size_t i = 0; i < diagnosis->findings.count; i++) {
        const ef_finding *finding = &diagnosis->findings.items[i];
        cJSON *entry = ef_json_append_object(findings);
        ef_json_add_string(entry, "cause", ef_cause_id(finding->cause));
        ef_json_add_string(entry, "summary", finding->summary);
        ef_json_add_string(entry, "certainty", finding->established ? "established" : "likely");
        ef_json_add_strings(entry, "evidence", &finding->evidence);
        ef_json_add_string(entry, "fix", finding->fix);
        ef_json_add_string(entry, "fix_certainty",
                           finding->established && !finding->unsure_fix ? "established" : "likely");
        ef_json_add_string(entry, "confirm", finding->confirm);
        ef_json_add_string(entry, "link", finding->link);
    }
    cJSON *facts = cJSON_AddObjectToObject(object, "facts");
    ef_facts values = diagnosis->facts;
    ef_fact_list all = ef_list_facts(&values);
    for (const ef_fact *f = all.items; f < all.items + EF_COUNT(all.items); f++)
        ef_json_add_if_set(facts, f->key, *f->value);
}
