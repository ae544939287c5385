/* Matches patterns page by page, and then applies the rules of manifests/doctor to the matches. */
#include "doctor/log.h"

#include <string.h>

#include "assets/assets.h"
#include "catalog/defect.h"
#include "doctor/log_values.h"
#include "doctor/redact.h"

enum { MOST_EVIDENCE = 8, MESSAGE_LENGTH = 160 };

/* Findings are ordered by this, and then by their place in the log. */
typedef enum { ROOT, DIRECT, INDIRECT, VAGUE, WARNED, GUESSED, GENERIC, UNEXPLAINED } rank;
static const char *const rank_names[] = {"root",   "direct",  "indirect", "vague",
                                         "warned", "guessed", "generic",  "unexplained"};

struct ef_log_reader {
    ef_arena *arena;
    const ef_catalog *catalog;
    ef_facts known;
    ef_page *page;
    bool has_text;
    /* These stay empty until the first page, so that a quiet command costs nothing. */
    const cJSON *vocabulary, *phrases;
    EF_LIST(const cJSON *) rules;
    ef_patterns patterns;
    ef_matcher *matcher;
    ef_strings notes; /* set by ef_log_conclude */
};

static void load_rules(ef_log_reader *reader)
{
    static const char *const sections[] = {[EF_STATES_FACT] = "facts",
                                           [EF_HARMLESS] = "harmless",
                                           [EF_MARKS_WARNING] = "warnings",
                                           [EF_SIGN] = "signs"};
    ef_arena *arena = reader->arena;
    EF_LIST(const cJSON *) files = {0};
    for (size_t i = 0; i < ef_asset_count; i++) {
        if (!ef_glob("manifests/doctor/*.json", ef_assets[i].path))
            continue;
        EF_PUSH(arena, &files, ef_json_asset(arena, ef_assets[i].path));
        if (ef_json_get(files.items[files.count - 1], "parts"))
            reader->vocabulary = files.items[files.count - 1];
        if (ef_json_get(files.items[files.count - 1], "phrases"))
            reader->phrases = ef_json_get(files.items[files.count - 1], "phrases");
    }
    const cJSON *parts = ef_json_get(reader->vocabulary, "parts");
    for (size_t role = 0; role < EF_COUNT(sections); role++)
        for (size_t i = 0; i < files.count; i++)
            ef_add_patterns(arena, &reader->patterns, ef_json_get(files.items[i], sections[role]),
                            (ef_pattern_role)role, parts);
    for (size_t i = 0; i < files.count; i++) {
        const cJSON *rules = ef_json_get(files.items[i], "rules");
        ef_add_patterns(arena, &reader->patterns, rules, EF_SIGN, parts);
        for (const cJSON *rule = rules ? rules->child : NULL; rule; rule = rule->next)
            EF_PUSH(arena, &reader->rules, rule);
    }
    reader->matcher = ef_matcher_new(arena, &reader->patterns);
}

static void read_page(void *context, ef_page *page, ef_span own)
{
    ef_log_reader *reader = context;
    if (!reader->matcher)
        load_rules(reader);
    reader->has_text = reader->has_text || ef_page_is_text(page);
    ef_match_page(reader->matcher, page, own);
}

ef_log_reader *ef_log_start(ef_arena *arena, const ef_catalog *catalog, const ef_facts *known)
{
    ef_log_reader *reader = EF_NEW(arena, ef_log_reader);
    *reader = (ef_log_reader){arena, catalog, known ? *known : (ef_facts){0},
                              .page = ef_page_new(arena, read_page, reader)};
    return reader;
}

void ef_log_feed(ef_log_reader *reader, const char *bytes, size_t size)
{
    ef_page_feed(reader->page, bytes, size);
}

void ef_log_end_file(ef_log_reader *reader)
{
    ef_page_flush(reader->page);
}

bool ef_log_has_text(const ef_log_reader *reader)
{
    for (size_t i = 0; i < reader->patterns.count; i++)
        if (reader->patterns.items[i].match && reader->patterns.items[i].role == EF_SIGN)
            return true;
    return reader->has_text;
}

/* ---- Facts ---- */

static void state_match(ef_values *values, const ef_pattern *pattern)
{
    const ef_log_match *match = pattern->match;
    const cJSON *constants = ef_json_get(pattern->entry, "set");
    /* The line that reveals an OS or a framework is rarely useful as evidence, so it is not kept. */
    for (const cJSON *constant = constants ? constants->child : NULL; constant; constant = constant->next)
        ef_state_value(values, constant->string, constant->valuestring, (ef_strings){0});
    for (size_t i = 0; pattern->role == EF_STATES_FACT && i < match->captures.count; i++)
        ef_state_value(values, match->captures.items[i].name, match->captures.items[i].text, match->lines);
    if (ef_json_string(pattern->entry, "sign"))
        ef_state_value(values, ef_json_string(pattern->entry, "sign"), "seen", match->lines);
}

static ef_facts gather_facts(const ef_log_reader *reader, ef_values *values)
{
    for (size_t i = 0; i < reader->patterns.count; i++)
        if (reader->patterns.items[i].match)
            state_match(values, &reader->patterns.items[i]);
    ef_facts facts = reader->known;
    /* The log may be of another GPU than the caller's. */
    const char *capability = ef_value_of(values, "capability");
    if (capability && !ef_equal(capability, facts.compute_capability))
        facts.gpu = facts.compute_capability = NULL;
    ef_fact_list all = ef_list_facts(&facts);
    for (const ef_fact *f = all.items; f < all.items + EF_COUNT(all.items); f++)
        ef_state_value(values, f->key, *f->value, (ef_strings){0});
    for (const ef_fact *f = all.items; f < all.items + EF_COUNT(all.items); f++)
        *f->value = ef_value_of(values, f->key);
    return facts;
}

static void gather_notes(ef_log_reader *reader, ef_values *values)
{
    for (size_t i = 0; i < reader->patterns.count; i++) {
        const ef_pattern *pattern = &reader->patterns.items[i];
        const char *note = ef_json_string(pattern->entry, "note");
        if (pattern->match && note && ef_conditions_hold(values, pattern->entry))
            ef_add_unique(reader->arena, &reader->notes, ef_fill_in(values, note));
    }
}

/* ---- Findings ---- */

typedef struct {
    const cJSON *rule;
    rank rank;
    const ef_log_match *match;
    size_t place; /* among the rules */
    ef_strings evidence;
} candidate;

typedef EF_LIST(candidate) candidates;

static rank rank_of(const cJSON *rule)
{
    for (size_t i = 0; i < EF_COUNT(rank_names); i++)
        if (ef_equal(ef_json_string(rule, "rank"), rank_names[i]))
            return (rank)i;
    return DIRECT;
}

static bool conditions_hold(ef_values *values, const cJSON *rule, const ef_log_match *match)
{
    values->match = match;
    values->constants = ef_json_get(rule, "with");
    values->consulted = (ef_strings){0};
    return ef_conditions_hold(values, rule);
}

static bool comes_before(const ef_log_match *a, const ef_log_match *b)
{
    return a->in_warning != b->in_warning ? b->in_warning : a->position < b->position;
}

/* A rule applies at the earliest match, of its own patterns or of its signs, that meets its conditions. */
static candidate try_rule(const ef_log_reader *reader, ef_values *values, size_t place)
{
    const cJSON *rule = reader->rules.items[place];
    ef_strings signs = ef_json_strings(reader->arena, rule, "on");
    candidate best = {rule, rank_of(rule), .place = place};
    for (size_t i = 0; i < reader->patterns.count; i++) {
        const ef_pattern *pattern = &reader->patterns.items[i];
        const ef_log_match *match = pattern->match;
        if (!match || (best.match && !comes_before(match, best.match)) ||
            (pattern->entry != rule && !ef_contains(&signs, ef_json_string(pattern->entry, "sign"))) ||
            !conditions_hold(values, rule, match))
            continue;
        best.match = match;
        best.evidence = values->consulted;
    }
    return best;
}

static int likeliest_first(const void *a, const void *b)
{
    const candidate *left = a, *right = b;
    if (left->rank != right->rank)
        return left->rank < right->rank ? -1 : 1;
    if (left->match->position != right->match->position)
        return left->match->position < right->match->position ? -1 : 1;
    return left->place < right->place ? -1 : 1;
}

static ef_cause cause_of(const candidate *found)
{
    return ef_cause_with_id(ef_json_string(found->rule, "cause"));
}

static bool is_one_message(const candidate *a, const candidate *b)
{
    uint64_t here = a->match->position, there = b->match->position;
    return here < there + MESSAGE_LENGTH && there < here + MESSAGE_LENGTH;
}

/* Of two rules that find one cause in one message, the earlier in the files says more. */
static const candidate *most_specific(const candidates *found, const candidate *chosen)
{
    const candidate *best = chosen;
    for (const candidate *other = found->items; other < found->items + found->count; other++)
        if (other->rank == chosen->rank && other->place < best->place && is_one_message(other, chosen) &&
            other->match->in_warning == chosen->match->in_warning && cause_of(other) == cause_of(chosen))
            best = other;
    return best;
}

static bool is_warning(const candidate *found)
{
    return found->rank == WARNED || found->match->in_warning;
}

static bool share_a_line(const candidate *a, const candidate *b)
{
    for (size_t i = 0; i < a->match->lines.count; i++)
        if (ef_contains(&b->match->lines, a->match->lines.items[i]))
            return true;
    return false;
}

/* One candidate accounts for another that has its cause, is its own message, or is listed under "explains".
 * Unless it is a mere warning, it also accounts for every error whose cause is vague or a guess. */
static bool accounts_for(ef_arena *arena, const candidate *earlier, const candidate *later)
{
    ef_strings consequences = ef_json_strings(arena, earlier->rule, "explains");
    bool same_message =
        earlier->rank == later->rank && is_one_message(earlier, later) && share_a_line(earlier, later);
    if (earlier->match == later->match || same_message || cause_of(earlier) == cause_of(later) ||
        ef_contains(&consequences, ef_cause_id(cause_of(later))))
        return true;
    if (later->rank != VAGUE && later->rank < GUESSED)
        return false;
    return !is_warning(earlier) || share_a_line(earlier, later) ||
           (earlier->rank < VAGUE && later->rank < GENERIC);
}

/* The first finding is about the error that ended the run. A warning stays ahead only as that error's cause.
 */
static void put_fatal_error_first(ef_arena *arena, candidates *found)
{
    size_t fatal = 0, first = 0;
    while (fatal < found->count && is_warning(&found->items[fatal]))
        fatal++;
    if (fatal == found->count || found->items[fatal].rank == UNEXPLAINED)
        return;
    while (!accounts_for(arena, &found->items[first], &found->items[fatal]))
        first++;
    candidate moved = found->items[first];
    memmove(found->items + 1, found->items, first * sizeof moved);
    found->items[0] = moved;
}

static bool is_explained(ef_arena *arena, const candidate *later, const candidates *chosen)
{
    for (size_t i = 0; i < chosen->count; i++)
        if (accounts_for(arena, &chosen->items[i], later))
            return true;
    return false;
}

static void add_evidence(ef_arena *arena, ef_strings *evidence, const ef_strings *lines)
{
    for (size_t i = 0; i < lines->count && evidence->count < MOST_EVIDENCE; i++)
        if (*lines->items[i])
            ef_add_unique(arena, evidence, ef_redact_credentials(arena, ef_copy(arena, lines->items[i])));
}

/* A rule may leave its fix to the one that its cause has in the vocabulary. */
static const char *text_of(const ef_log_reader *reader, ef_values *values, const cJSON *rule, const char *key)
{
    const cJSON *usual =
        ef_json_get(ef_json_get(reader->vocabulary, "causes"), ef_json_string(rule, "cause"));
    const char *text = ef_json_string(rule, key);
    text = ef_fill_in(values, text ? text : ef_json_string(usual, key));
    return text ? ef_redact_credentials(reader->arena, text) : NULL;
}

static ef_finding write_finding(const ef_log_reader *reader, ef_values *values, const candidate *chosen)
{
    values->match = chosen->match;
    values->constants = ef_json_get(chosen->rule, "with");
    values->consulted = chosen->evidence;
    ef_finding finding = {cause_of(chosen), text_of(reader, values, chosen->rule, "summary"),
                          .established =
                              chosen->rank < GUESSED && !cJSON_IsTrue(ef_json_get(chosen->rule, "likely"))};
    finding.warning = chosen->rank == WARNED || chosen->match->at_end;
    add_evidence(reader->arena, &finding.evidence, &chosen->match->lines);
    add_evidence(reader->arena, &finding.evidence, &values->consulted);
    const ef_defect *defect = ef_defect_with_id(reader->catalog, ef_json_string(chosen->rule, "defect"));
    finding.fix = text_of(reader, values, chosen->rule, "fix");
    if (defect)
        finding.fix = ef_format(reader->arena, "%s\nAffected: %s.\nFixed in: %s.\nWorkaround: %s.",
                                finding.fix, defect->affected, defect->fixed, defect->workaround);
    const cJSON *proof = ef_json_get(chosen->rule, "sure_fix");
    finding.unsure_fix = finding.established && !(proof && ef_conditions_hold(values, proof));
    if (finding.unsure_fix)
        finding.confirm = "the same command, after that change";
    else if (!finding.established)
        finding.confirm = text_of(reader, values, chosen->rule, "confirm");
    finding.link = defect ? defect->link : NULL;
    return finding;
}

ef_diagnosis ef_log_conclude(ef_log_reader *reader, bool failed)
{
    ef_arena *arena = reader->arena;
    ef_page_flush(reader->page);
    if (!reader->matcher)
        load_rules(reader);
    ef_values values = {arena, reader->catalog, .spellings = ef_json_get(reader->vocabulary, "spellings"),
                        .phrases = reader->phrases};
    ef_diagnosis diagnosis = {.facts = gather_facts(reader, &values)};
    gather_notes(reader, &values);
    candidates found = {0}, chosen = {0};
    for (size_t i = 0; i < reader->rules.count; i++) {
        candidate tried = try_rule(reader, &values, i);
        if (tried.match)
            EF_PUSH(arena, &found, tried);
    }
    static const ef_log_match nothing_seen;
    if (failed && !found.count)
        EF_PUSH(arena, &found,
                (candidate){ef_json_get(reader->vocabulary, "silent_failure"), UNEXPLAINED,
                            .match = &nothing_seen});
    EF_SORT(&found, likeliest_first);
    put_fatal_error_first(arena, &found);
    for (size_t i = 0; i < found.count; i++) {
        if (is_explained(arena, &found.items[i], &chosen))
            continue;
        EF_PUSH(arena, &chosen, found.items[i]);
        EF_PUSH(arena, &diagnosis.findings,
                write_finding(reader, &values, most_specific(&found, &found.items[i])));
    }
    return diagnosis;
}

ef_strings ef_log_harmless_notes(const ef_log_reader *reader)
{
    return reader->notes;
}
