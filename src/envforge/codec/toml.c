#include "codec/toml.h"

#include <stdlib.h>
#include <string.h>

#define BARE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

typedef struct {
    ef_arena *arena;
    const char *at, *counted; /* the lines before `counted` are in `line` */
    int line;
    const char *fault;
} reader;

static int line_here(reader *in)
{
    for (; in->counted < in->at; in->counted++)
        in->line += *in->counted == '\n';
    return in->line;
}

static bool refuse(reader *in, const char *fault)
{
    in->fault = fault;
    return false;
}

static bool take(reader *in, const char *word)
{
    bool found = ef_starts_with(in->at, word);
    in->at += found ? strlen(word) : 0;
    return found;
}

static void skip_blanks(reader *in)
{
    in->at += strspn(in->at, " \t");
}

static void skip_empty_lines(reader *in)
{
    while (*(in->at += strspn(in->at, " \t\r\n")) == '#')
        in->at += strcspn(in->at, "\n");
}

static bool take_code_point(reader *in, size_t digits, ef_buffer *text)
{
    const char *hex =
        ef_copy_n(in->arena, in->at, strspn(in->at, "0123456789abcdefABCDEF") < digits ? 0 : digits);
    unsigned long code = strtoul(hex, NULL, 16);
    if (!code || code > 0x10FFFF)
        return refuse(in, "an escape names no character");
    in->at += digits;
    static const unsigned char first[] = {0, 0xC0, 0xE0, 0xF0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (int i = more; i >= 0; i--)
        ef_append(in->arena, text,
                  &(char){(char)(i == more ? first[more] | code >> 6 * i : 0x80 | (code >> 6 * i & 0x3F))},
                  1);
    return true;
}

static bool take_escape(reader *in, bool is_long, ef_buffer *text)
{
    static const char letters[] = "btnfre\"\\", meant[] = "\b\t\n\f\r\x1B\"\\";
    char letter = *in->at;
    const char *known = letter ? strchr(letters, letter) : NULL;
    if (known) {
        in->at++;
        ef_append(in->arena, text, meant + (known - letters), 1);
    } else if (take(in, "x") || take(in, "u") || take(in, "U")) {
        return take_code_point(in, letter == 'x' ? 2 : letter == 'u' ? 4 : 8, text);
    } else if (is_long && in->at[strspn(in->at, " \t\r")] == '\n') {
        in->at += strspn(in->at, " \t\r\n");
    } else {
        return refuse(in, "a backslash starts no known escape");
    }
    return true;
}

static bool take_string(reader *in, bool may_be_long, const char **string)
{
    const char *quote = *in->at == '"' ? "\"" : "'";
    bool is_long = may_be_long && strspn(in->at, quote) >= 3;
    size_t marks = is_long ? 3 : 1;
    ef_buffer text = {0};
    line_here(in);
    const char *start = in->at;
    in->at += marks;
    in->at += is_long && *in->at == '\n';
    /* A long string may end in quotes of its own, so only the last three close it. */
    while (is_long ? strspn(in->at, quote) != marks : *in->at != *quote) {
        if (!*in->at || (*in->at == '\n' && !is_long) || strspn(in->at, quote) > marks + 2) {
            in->at = start;
            return refuse(in, "a string is not closed");
        }
        if (*quote == '\'' || !take(in, "\\"))
            ef_append(in->arena, &text, in->at++, 1);
        else if (!take_escape(in, is_long, &text))
            return false;
    }
    in->at += marks;
    *string = ef_buffer_text(&text);
    return true;
}

/* A new node, which the table or list owns from the start. NULL on a fault. */
static cJSON *attach(reader *in, cJSON *parent, const char *key, cJSON *node)
{
    if (key && (ef_json_get(parent, key) || cJSON_GetArraySize(parent) == EF_TOML_KEY_LIMIT)) {
        refuse(in, ef_json_get(parent, key)
                       ? ef_format(in->arena, "\"%.80s\" is given twice", key)
                       : ef_format(in->arena, "a table has more than %d keys", EF_TOML_KEY_LIMIT));
        cJSON_Delete(node);
        return NULL;
    }
    node->valueint = line_here(in);
    key ? cJSON_AddItemToObject(parent, key, node) : cJSON_AddItemToArray(parent, node);
    return node;
}

typedef struct {
    cJSON *parent;
    const char *key; /* NULL in a list */
    int depth;
} place;

static bool descend(reader *in, place *where)
{
    return ++where->depth <= EF_TOML_DEPTH_LIMIT ||
           refuse(in, ef_format(in->arena, "values are nested more than %d deep", EF_TOML_DEPTH_LIMIT));
}

/* Makes the table at the place its parent. In a list of tables, that is the last one. */
static bool enter(reader *in, place *where)
{
    cJSON *table = ef_json_get(where->parent, where->key);
    if (!table && !(table = attach(in, where->parent, where->key, cJSON_CreateObject())))
        return false;
    where->parent = cJSON_IsArray(table) && table->child ? table->child->prev : table;
    return cJSON_IsObject(where->parent) ||
           refuse(in, ef_format(in->arena, "\"%.80s\" is not a table", where->key));
}

static bool take_keys(reader *in, place *where)
{
    for (;;) {
        skip_blanks(in);
        where->key = ef_copy_n(in->arena, in->at, strspn(in->at, BARE));
        in->at += strlen(where->key);
        if (!*where->key && *in->at != '"' && *in->at != '\'')
            return refuse(in, "a key is missing");
        if ((!*where->key && !take_string(in, false, &where->key)) || !descend(in, where))
            return false;
        skip_blanks(in);
        if (!take(in, "."))
            return true;
        if (!enter(in, where))
            return false;
    }
}

static bool take_value(reader *in, place where);

static bool take_pair(reader *in, place where)
{
    return take_keys(in, &where) && (take(in, "=") || refuse(in, "= is missing after a key")) &&
           take_value(in, where);
}

static bool take_members(reader *in, place where, bool is_table)
{
    const char *end = is_table ? "}" : "]";
    cJSON *node = attach(in, where.parent, where.key, is_table ? cJSON_CreateObject() : cJSON_CreateArray());
    where = (place){node, NULL, where.depth};
    if (!node || (!is_table && !descend(in, &where)))
        return false;
    for (skip_empty_lines(in); !take(in, end); skip_empty_lines(in)) {
        if (!(is_table ? take_pair(in, where) : take_value(in, where)))
            return false;
        skip_empty_lines(in);
        if (!take(in, ",") && *in->at != *end)
            return refuse(in, ef_format(in->arena, "a comma or %s is missing", end));
    }
    return true;
}

static bool take_value(reader *in, place where)
{
    const char *string;
    skip_blanks(in);
    if (take(in, "[") || take(in, "{"))
        return take_members(in, where, in->at[-1] == '{');
    if (*in->at == '"' || *in->at == '\'')
        return take_string(in, true, &string) &&
               attach(in, where.parent, where.key, cJSON_CreateString(string));
    if (take(in, "true"))
        return attach(in, where.parent, where.key, cJSON_CreateTrue());
    if (take(in, "false"))
        return attach(in, where.parent, where.key, cJSON_CreateFalse());
    size_t length = strspn(in->at, BARE "+.: ");
    const char *raw = ef_trim(in->arena, ef_copy_n(in->arena, in->at, length));
    if (!strspn(raw, "+-0123456789") && !ef_equal(raw, "inf") && !ef_equal(raw, "nan"))
        return refuse(in, "a value is missing, or lacks its quotes");
    in->at += length;
    return attach(in, where.parent, where.key, cJSON_CreateRaw(raw));
}

static bool take_header(reader *in, place *table)
{
    bool is_list = take(in, "[");
    if (!take_keys(in, table) || !(take(in, is_list ? "]]" : "]") || refuse(in, "] is missing")))
        return false;
    if (!is_list)
        return enter(in, table);
    cJSON *list = ef_json_get(table->parent, table->key);
    list = cJSON_IsArray(list) ? list : attach(in, table->parent, table->key, cJSON_CreateArray());
    return list && (table->parent = attach(in, list, NULL, cJSON_CreateObject()));
}

static bool take_document(reader *in, cJSON *root)
{
    place table = {root, NULL, 0};
    for (skip_empty_lines(in); *in->at; skip_empty_lines(in)) {
        bool is_header = take(in, "[");
        table = is_header ? (place){root, NULL, 0} : table;
        if (!(is_header ? take_header(in, &table) : take_pair(in, table)))
            return false;
        skip_blanks(in);
        if (*in->at && !strchr("#\r\n", *in->at))
            return refuse(in, "the line goes on after its end");
    }
    return true;
}

cJSON *ef_toml_parse(ef_arena *arena, const char *name, const char *text, ef_error *err)
{
    reader in = {arena, text, text, .line = 1};
    cJSON *root = ef_json_object(arena);
    while (take(&in, "\uFEFF"))
        continue;
    if (take_document(&in, root))
        return root;
    ef_fail(err, EF_BAD_INPUT, "%s:%d: %s", name, line_here(&in), in.fault);
    ef_hint(err, "mend the file, which must be TOML");
    return NULL;
}

const cJSON *ef_toml_get(ef_arena *arena, const cJSON *table, const char *keys)
{
    ef_strings all = ef_split(arena, keys, ".");
    for (size_t i = 0; i < all.count; i++)
        table = ef_json_get(table, all.items[i]);
    return table;
}

const char *ef_toml_quote(ef_arena *arena, const char *text)
{
    ef_buffer quoted = {0};
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if (*c < ' ' || *c == 0x7F || *c == '"' || *c == '\\')
            ef_append_format(arena, &quoted, "\\u%04X", *c);
        else
            ef_append(arena, &quoted, (const char *)c, 1);
    return ef_format(arena, "\"%s\"", ef_buffer_text(&quoted));
}

static const char *print_members(ef_arena *arena, const cJSON *node, const char *separator)
{
    ef_strings members = {0};
    for (const cJSON *one = node->child; one; one = one->next) {
        const char *value = cJSON_IsString(one)  ? ef_toml_quote(arena, one->valuestring)
                            : cJSON_IsRaw(one)   ? one->valuestring
                            : cJSON_IsBool(one)  ? (cJSON_IsTrue(one) ? "true" : "false")
                            : cJSON_IsArray(one) ? ef_format(arena, "[%s]", print_members(arena, one, ", "))
                                                 : ef_format(arena, "{%s}", print_members(arena, one, ", "));
        EF_PUSH(arena, &members,
                cJSON_IsArray(node) ? value
                                    : ef_format(arena, "%s = %s", ef_toml_quote(arena, one->string), value));
    }
    return ef_join(arena, &members, separator);
}

const char *ef_toml_print(ef_arena *arena, const cJSON *table)
{
    return print_members(arena, table, "\n");
}
