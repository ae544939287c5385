#include "doctor/log_pattern.h"

#include <stdlib.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/encoding.h"
#include "base/report.h"
#include "doctor/regex.h"

enum { SHORTEST_KEY = 4, HASH_BITS = 15, MOST_GROUPS = 32, MATCH_LIMIT = 1000000, LONGEST_CAPTURE = 200 };

/* What a blank in a pattern stands for. It may be nothing, since wrapping can drop it. */
static const char any_space[] = "[\\s\\xC2\\xA0]*+";

struct ef_matcher {
    ef_arena *arena;
    ef_patterns *patterns;
    unsigned char folded[256];
    uint16_t first_with_hash[1 << HASH_BITS], *next_with_hash; /* places in `patterns`, from 1 */
    char *folded_text;
    bool *hidden, *warned; /* the bytes of this page that harmless messages cover, and that warnings cover */
    uint64_t pages;
    pcre2_match_data *match;
    pcre2_match_context *limits;
};

/* The patterns are built in and tested, so a bad one is a defect of this program. */
static _Noreturn void reject(const char *pattern, const char *why)
{
    ef_report(EF_WARNING, "manifests/doctor: %s: %s", pattern, why);
    abort();
}

/* Keys ignore case, blanks and punctuation, and so line breaks too. 0 for what they leave out. */
static unsigned char fold(unsigned char c)
{
    bool no_break_space = c == 0xC2 || c == 0xA0;
    if (c >= 'A' && c <= 'Z')
        return c | 0x20;
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || (c >= 0x80 && !no_break_space) ? c : 0;
}

/* The length of the escape, class, count or plain byte that starts here. */
static size_t token_length(const char *at)
{
    if (*at == '\\' && at[1])
        return at[1] == 'x' ? 4 : 2;
    if (*at != '[' && *at != '{')
        return 1;
    const char *end = at + 1;
    while (*end && *end != (*at == '[' ? ']' : '}'))
        end += *end == '\\' && end[1] ? 2 : 1;
    return (size_t)(end - at) + (*end != '\0');
}

/* A pattern's key is its longest literal run outside any group. */
static void choose_key(ef_arena *arena, ef_pattern *pattern)
{
    char *run = ef_alloc(arena, strlen(pattern->source) + 1, 1);
    size_t length = 0;
    int depth = 0;
    for (const char *at = pattern->source;; at += token_length(at)) {
        const char *next = *at ? at + token_length(at) : at;
        depth += (*at == '(') - (*at == ')');
        if (*at == '|' && !depth)
            reject(pattern->source, "put alternatives in a group, or in patterns of their own");
        bool repeated = *next && strchr("?*+{", *next);
        bool literal = *at == '\\' ? !fold((unsigned char)at[1]) : !strchr("()[{.?*+^$", *at);
        if (literal && !repeated && !depth) {
            run[length] = (char)fold((unsigned char)*at);
            length += run[length] != '\0';
            continue;
        }
        if (length >= SHORTEST_KEY && length > pattern->key_length) {
            pattern->key = ef_copy_n(arena, run, length);
            pattern->key_length = length;
        }
        length = 0;
        if (!*at)
            break;
    }
    if (!pattern->key && pattern->role != EF_STATES_FACT)
        reject(pattern->source, "it needs four letters in a row outside any group");
}

void ef_add_patterns(ef_arena *arena, ef_patterns *patterns, const cJSON *entries, ef_pattern_role role,
                     const cJSON *parts)
{
    for (const cJSON *entry = entries ? entries->child : NULL; entry; entry = entry->next) {
        ef_strings sources = ef_json_strings(arena, entry, "match");
        for (size_t i = 0; i < sources.count; i++) {
            ef_pattern pattern = {entry, role, .source = sources.items[i],
                                  .wants_last = cJSON_IsTrue(ef_json_get(entry, "last")),
                                  .at_end = cJSON_IsTrue(ef_json_get(entry, "at_end"))};
            for (const cJSON *part = parts->child; part && strchr(pattern.source, '%'); part = part->next)
                if (strstr(pattern.source, part->string))
                    pattern.source = ef_replace(arena, pattern.source, part->string, part->valuestring);
            if (!pattern.at_end)
                choose_key(arena, &pattern);
            EF_PUSH(arena, patterns, pattern);
        }
    }
}

static pcre2_code *compile(ef_arena *arena, const char *source)
{
    ef_error err;
    /* Patterns ignore letter case, a dot crosses lines, ^ and $ match at each line, and group names may
     * repeat. */
    ef_regex *regex = ef_regex_compile(arena, ef_format(arena, "(?ismJ)%s", source), &err);
    if (!regex)
        reject(source, err.message);
    return regex;
}

static pcre2_code *code_of(ef_arena *arena, ef_pattern *pattern)
{
    if (pattern->code)
        return pattern->code;
    ef_buffer source = {0};
    for (const char *at = pattern->source; *at; at += token_length(at))
        ef_append(arena, &source, *at == ' ' ? any_space : at,
                  *at == ' ' ? strlen(any_space) : token_length(at));
    pattern->code = compile(arena, ef_buffer_text(&source));
    pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE); /* where there is no JIT, it is interpreted */
    return pattern->code;
}

const char *ef_substitute(ef_arena *arena, const char *text, const char *pattern, const char *replacement)
{
    PCRE2_UCHAR result[2 * LONGEST_CAPTURE];
    PCRE2_SIZE size = sizeof result;
    int count = pcre2_substitute(compile(arena, pattern), (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0,
                                 PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_UNSET_EMPTY, NULL, NULL,
                                 (PCRE2_SPTR)replacement, PCRE2_ZERO_TERMINATED, result, &size);
    return count > 0 ? ef_copy(arena, (const char *)result) : text;
}

/* ---- The index ---- */

static uint32_t hash(const char *four_bytes)
{
    uint32_t word;
    memcpy(&word, four_bytes, sizeof word);
    return word * 2654435761U >> (32 - HASH_BITS);
}

static void free_matcher(void *thing)
{
    ef_matcher *matcher = thing;
    for (size_t i = 0; i < matcher->patterns->count; i++)
        ef_arena_free(matcher->patterns->items[i].match_arena);
    pcre2_match_data_free(matcher->match);
    pcre2_match_context_free(matcher->limits);
}

ef_matcher *ef_matcher_new(ef_arena *arena, ef_patterns *patterns)
{
    ef_matcher *matcher = EF_NEW(arena, ef_matcher);
    matcher->arena = arena;
    matcher->patterns = patterns;
    matcher->next_with_hash = ef_alloc(arena, patterns->count + 1, sizeof(uint16_t));
    matcher->folded_text = ef_alloc(arena, EF_PAGE_SIZE + 2, 1);
    matcher->hidden = ef_alloc(arena, EF_PAGE_SIZE + 2, sizeof(bool));
    matcher->warned = ef_alloc(arena, EF_PAGE_SIZE + 2, sizeof(bool));
    matcher->match = pcre2_match_data_create(MOST_GROUPS, NULL);
    matcher->limits = pcre2_match_context_create(NULL);
    if (!matcher->match || !matcher->limits)
        abort();
    pcre2_set_match_limit(matcher->limits, MATCH_LIMIT);
    ef_arena_defer(arena, free_matcher, matcher);
    for (int c = 0; c < 256; c++)
        matcher->folded[c] = fold((unsigned char)c);
    return matcher;
}

static bool is_wanted(const ef_pattern *pattern)
{
    return !pattern->match || pattern->role == EF_HARMLESS || pattern->wants_last ||
           pattern->match->in_warning;
}

static void index_keys(ef_matcher *matcher)
{
    memset(matcher->first_with_hash, 0, sizeof matcher->first_with_hash);
    for (size_t i = 0; i < matcher->patterns->count; i++) {
        const ef_pattern *pattern = &matcher->patterns->items[i];
        if (!pattern->key || !is_wanted(pattern))
            continue;
        uint16_t *first = &matcher->first_with_hash[hash(pattern->key)];
        matcher->next_with_hash[i + 1] = *first;
        *first = (uint16_t)(i + 1);
    }
}

static size_t fold_text(const unsigned char *restrict folded, const char *restrict text, size_t size,
                        char *restrict out)
{
    size_t length = 0;
    for (size_t i = 0; i < size; i++) {
        unsigned char c = folded[(unsigned char)text[i]];
        out[length] = (char)c;
        length += c != 0;
    }
    return length;
}

static void find_keys(ef_matcher *matcher, const ef_view *view)
{
    const char *text = matcher->folded_text;
    size_t size = fold_text(matcher->folded, view->text, view->size, matcher->folded_text);
    for (size_t i = 0; i + SHORTEST_KEY <= size; i++) {
        for (uint16_t place = matcher->first_with_hash[hash(text + i)]; place;
             place = matcher->next_with_hash[place]) {
            ef_pattern *pattern = &matcher->patterns->items[place - 1];
            size_t last = pattern->key_length - 1;
            if (i + last < size && text[i + last] == pattern->key[last] &&
                memcmp(text + i, pattern->key, last) == 0)
                pattern->key_on_page = true;
        }
    }
}

/* ---- Matching ---- */

static void take_captures(ef_arena *arena, const ef_matcher *matcher, const pcre2_code *code,
                          ef_log_match *match)
{
    uint32_t count, entry_size;
    PCRE2_SPTR table;
    pcre2_pattern_info(code, PCRE2_INFO_NAMECOUNT, &count);
    pcre2_pattern_info(code, PCRE2_INFO_NAMEENTRYSIZE, &entry_size);
    pcre2_pattern_info(code, PCRE2_INFO_NAMETABLE, (void *)&table);
    for (; count; count--, table += entry_size) {
        PCRE2_UCHAR text[LONGEST_CAPTURE];
        PCRE2_SIZE size = sizeof text;
        if (pcre2_substring_copy_bynumber(matcher->match, (uint32_t)(table[0] << 8 | table[1]), text,
                                          &size) != 0 ||
            !size)
            continue;
        ef_strings words = ef_split(arena, (const char *)text, " \t\n");
        EF_PUSH(arena, &match->captures,
                (ef_capture){(const char *)table + 2, ef_printable(arena, ef_join(arena, &words, " "))});
    }
}

static bool is_better(const ef_pattern *pattern, const ef_log_match *found)
{
    const ef_log_match *held = pattern->match;
    if (!held || held->in_warning != found->in_warning)
        return !held || held->in_warning;
    return pattern->wants_last && found->position > held->position;
}

static void search_view(ef_matcher *matcher, ef_pattern *pattern, ef_page *page, ef_view_kind kind,
                        ef_span own)
{
    const pcre2_code *code = code_of(matcher->arena, pattern);
    const ef_view *view = ef_page_view(page, kind);
    const PCRE2_SIZE *found = pcre2_get_ovector_pointer(matcher->match);
    for (size_t from = 0; from < view->size && is_wanted(pattern);
         from = found[1] > from ? found[1] : from + 1) {
        if (pcre2_match(code, (PCRE2_SPTR)view->text, view->size, from, 0, matcher->match, matcher->limits) <
            0)
            return;
        size_t start = ef_page_offset(page, kind, pcre2_get_startchar(matcher->match));
        ef_span span = {ef_page_offset(page, kind, found[0]), ef_page_offset(page, kind, found[1] - 1) + 1};
        if (span.to <= span.from)
            continue;
        if (pattern->role == EF_HARMLESS || pattern->role == EF_MARKS_WARNING)
            memset((pattern->role == EF_HARMLESS ? matcher->hidden : matcher->warned) + span.from, true,
                   span.to - span.from);
        bool is_sign = pattern->role == EF_SIGN;
        ef_log_match seen = {matcher->pages * EF_PAGE_SIZE + span.from,
                             .in_warning = is_sign && matcher->warned[span.to - 1],
                             .at_end = pattern->at_end};
        if (pattern->role == EF_MARKS_WARNING || !is_better(pattern, &seen) || start < own.from ||
            start >= own.to || (is_sign && memchr(matcher->hidden + span.from, true, span.to - span.from)))
            continue;
        ef_arena_free(pattern->match_arena);
        pattern->match_arena = pattern->wants_last ? ef_arena_new() : NULL;
        ef_arena *arena = pattern->wants_last ? pattern->match_arena : matcher->arena;
        ef_log_match *match = EF_NEW(arena, ef_log_match);
        *match = seen;
        match->lines = ef_page_quote(arena, page, span);
        take_captures(arena, matcher, code, match);
        pattern->match = match;
    }
}

/* Searches one page for a pattern. Returns true when the pattern matched for the first time. */
static bool search_page(ef_matcher *matcher, ef_pattern *pattern, ef_page *page, ef_span own)
{
    bool had_match = pattern->match;
    /* In a view that joins lines, a warning would take in the error after it. */
    bool may_join = pattern->role != EF_MARKS_WARNING;
    size_t unjoined = ef_page_view(page, EF_JOIN_NO_LINES)->size;
    for (int kind = 0; kind < EF_VIEW_COUNT && is_wanted(pattern); kind++)
        if (kind == EF_JOIN_NO_LINES ||
            (may_join && ef_page_view(page, (ef_view_kind)kind)->size != unjoined))
            search_view(matcher, pattern, page, (ef_view_kind)kind, own);
    return pattern->match && !had_match;
}

void ef_match_page(ef_matcher *matcher, ef_page *page, ef_span own)
{
    ef_pattern *patterns = matcher->patterns->items, *end = patterns + matcher->patterns->count;
    bool worth_searching = !matcher->pages++, is_last = own.to == SIZE_MAX, has_sign = is_last;
    if (worth_searching)
        index_keys(matcher);
    find_keys(matcher, ef_page_view(page, EF_JOIN_NO_LINES));
    memset(matcher->hidden, false, EF_PAGE_SIZE + 2);
    memset(matcher->warned, false, EF_PAGE_SIZE + 2);
    for (const ef_pattern *pattern = patterns; pattern < end; pattern++)
        has_sign = has_sign || (pattern->key_on_page && pattern->role == EF_SIGN);
    for (ef_pattern *pattern = patterns; pattern < end; pattern++) {
        bool is_useful = has_sign || (!pattern->match && pattern->role != EF_MARKS_WARNING);
        bool may_match = pattern->at_end ? is_last : pattern->key_on_page;
        if (may_match && is_useful && search_page(matcher, pattern, page, own))
            worth_searching = true;
        pattern->key_on_page = false;
    }
    if (!worth_searching)
        return;
    /* A pattern without a key would slow every page, so it gets the first and those where something was
     * seen. The neighbours may not be among them, so it also gets their share of this page. */
    ef_span whole = {0, is_last ? SIZE_MAX : own.to + EF_PAGE_OVERLAP * 3 / 4};
    for (ef_pattern *pattern = patterns; pattern < end; pattern++)
        if (!pattern->key && !pattern->at_end)
            search_page(matcher, pattern, page, whole);
    index_keys(matcher);
}
