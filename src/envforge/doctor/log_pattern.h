/* Matches the patterns of manifests/doctor against a log. An index of their literal parts lets most pages
 * skip most patterns. */
#ifndef EF_DOCTOR_LOG_PATTERN_H
#define EF_DOCTOR_LOG_PATTERN_H

#include "codec/json.h"
#include "doctor/log_page.h"
#include "doctor/regex.h"

typedef struct {
    const char *name, *text;
} ef_capture;

/* Where a pattern matched: the first place outside a warning, or else the first inside one. */
typedef struct {
    uint64_t position;
    bool in_warning;
    bool at_end; /* only its place among the last lines suggests that it ended the run */
    ef_strings lines;
    EF_LIST(ef_capture) captures;
} ef_log_match;

/* In the order in which they are tried, since harmless messages and warnings affect the signs inside them. */
typedef enum { EF_STATES_FACT, EF_HARMLESS, EF_MARKS_WARNING, EF_SIGN } ef_pattern_role;

typedef struct {
    const cJSON *entry;
    ef_pattern_role role;
    const char *source;
    const char *key; /* letters and digits that every match holds; NULL when there are too few */
    size_t key_length;
    ef_regex *code; /* compiled when the key is first met */
    bool key_on_page;
    bool wants_last; /* each later match replaces the one before */
    bool at_end;     /* it is tried only on a log's last page, and so needs no key */
    const ef_log_match *match;
    ef_arena *match_arena; /* holds such a match, so that replaced ones take no memory */
} ef_pattern;

typedef EF_LIST(ef_pattern) ef_patterns;

/* Adds the "match" list of each entry. In a pattern, %name% stands for that member of `parts`. */
void ef_add_patterns(ef_arena *arena, ef_patterns *patterns, const cJSON *entries, ef_pattern_role role,
                     const cJSON *parts);

typedef struct ef_matcher ef_matcher;

/* The list must not grow afterwards. */
ef_matcher *ef_matcher_new(ef_arena *arena, ef_patterns *patterns);

/* Sets the match of each pattern that matches, unless it already has a better one. */
void ef_match_page(ef_matcher *matcher, ef_page *page, ef_span own);

/* Replaces every match of a plain PCRE2 pattern. */
const char *ef_substitute(ef_arena *arena, const char *text, const char *pattern, const char *replacement);

#endif
