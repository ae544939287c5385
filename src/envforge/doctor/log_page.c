#include "doctor/log_page.h"

#include <ctype.h>
#include <string.h>

#include "base/encoding.h"

enum {
    LONG_LINE = 40,
    QUOTE_LENGTH = 260,
    QUOTE_LEAD = 100,
    QUOTED_LINES = 4,
    MOST_LINES = EF_PAGE_SIZE / 2 + 2
};

typedef struct {
    uint32_t raw_start, raw_length, prefix_length;
} line_origin;

struct ef_page {
    ef_page_reader read;
    void *context;
    char input[EF_PAGE_SIZE]; /* bytes that are not decoded yet */
    size_t input_size;
    bool started;      /* the file's first bytes have been seen */
    const char *utf16; /* the file's encoding, or NULL when its bytes are taken as they are */
    char *raw;
    size_t raw_size;
    bool continues; /* it starts with the end of the page before */
    line_origin *origins;
    size_t line_count;
    ef_view views[EF_VIEW_COUNT];
};

ef_page *ef_page_new(ef_arena *arena, ef_page_reader read, void *context)
{
    ef_page *page = EF_NEW(arena, ef_page);
    *page = (ef_page){read, context, .raw = ef_alloc(arena, EF_PAGE_SIZE + 1, 1),
                      .origins = ef_alloc(arena, MOST_LINES, sizeof(line_origin))};
    for (ef_view *view = page->views; view < page->views + EF_VIEW_COUNT; view++) {
        view->text = ef_alloc(arena, EF_PAGE_SIZE + 2, 1);
        view->line_starts = ef_alloc(arena, MOST_LINES, sizeof *view->line_starts);
    }
    return page;
}

/* ---- Cleaning lines ---- */

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

/* "2024-05-01T12:00:03.120Z ", "[12:00:03] ", "Wed May  1 12:00:03 ". */
static size_t timestamp_length(const char *line)
{
    const char *at = line + (*line == '[');
    for (int word = 0; word < 2 && is_letter(at[0]) && is_letter(at[1]) && is_letter(at[2]) && at[3] == ' ';
         word++)
        at += 4;
    while (at < line + 24 &&
           (is_digit(*at) || *at == '-' || *at == '/' || *at == '.' || *at == ' ' || *at == 'T'))
        at++;
    if (at == line || *at != ':' || !is_digit(at[-1]) || !is_digit(at[1]) || !is_digit(at[2]) ||
        at[3] != ':' || !is_digit(at[4]))
        return 0;
    while (is_digit(*at) || (*at && strchr(":.,+-Z]", *at)))
        at++;
    return (size_t)(at - line) + (*at == ' ' || *at == '\t');
}

/* "trainer-1  | " of Docker Compose, "12>" of MSBuild, "[rank0]: " of PyTorch, "> " of a quotation. */
static size_t label_length(const char *line)
{
    const char *at = line;
    if (*at == '[' && ef_starts_with(at, "[rank")) {
        at += strlen("[rank") + strspn(at + strlen("[rank"), "0123456789");
        return ef_starts_with(at, "]: ") ? (size_t)(at - line) + strlen("]: ") : 0;
    }
    while (at < line + 3 && is_digit(*at))
        at++;
    if (*at == '>' && at[1] != '>')
        return (size_t)(at - line) + 1 + (at[1] == ' ');
    if (!is_letter(*line))
        return 0;
    while (at < line + 40 && (is_letter(*at) || is_digit(*at) || *at == '-' || *at == '_'))
        at++;
    while (at < line + 60 && *at == ' ')
        at++;
    return at[0] == '|' && at[-1] == ' ' && at[1] == ' ' ? (size_t)(at - line) + 2 : 0;
}

/* Measures an escape sequence. One that is cut short must not take in the text after it. */
static size_t escape_length(const char *escape)
{
    const char *at = escape + 1;
    if (*at == ']') {
        at += strcspn(at, "\a\033\r\n");
        return *at == '\a' || *at == '\033' ? (size_t)(at - escape) + (*at == '\a') : 2;
    }
    for (at += *at == '['; *at >= ' ' && *at < '@';)
        at++;
    return (size_t)(at - escape) + (*at >= '@' && *at <= '~');
}

/* Copies one line without escape codes and NULs, and moves the cursor to its end. */
static size_t clean_line(const char **cursor, const char *end, char *out)
{
    const char *at = *cursor;
    size_t length = 0;
    while (at < end && *at != '\n' && *at != '\r') {
        size_t plain = *at ? strcspn(at, "\n\r\033") : 0;
        memcpy(out + length, at, plain);
        length += plain;
        at += plain ? plain : *at ? escape_length(at) : 1;
    }
    out[length] = '\0';
    *cursor = at;
    return length;
}

static void split_lines(ef_page *page)
{
    ef_view *view = &page->views[EF_JOIN_NO_LINES];
    page->raw[page->raw_size] = '\0';
    page->line_count = view->size = 0;
    for (const char *at = page->raw, *end = at + page->raw_size; at < end; at++) {
        const char *start = at;
        char *line = view->text + view->size;
        size_t length = clean_line(&at, end, line), prefix = timestamp_length(line);
        prefix += label_length(line + prefix);
        if (length == prefix)
            continue;
        if (prefix)
            memmove(line, line + prefix, length - prefix);
        page->origins[page->line_count] =
            (line_origin){(uint32_t)(start - page->raw), (uint32_t)(at - start), (uint32_t)prefix};
        view->line_starts[page->line_count++] = (uint32_t)view->size;
        view->size += length - prefix;
        view->text[view->size++] = '\n';
    }
    view->line_starts[page->line_count] = (uint32_t)view->size;
    for (int kind = 0; kind < EF_VIEW_COUNT; kind++)
        page->views[kind].ready = kind == EF_JOIN_NO_LINES;
}

static ef_span line_span(const ef_page *page, size_t line)
{
    const uint32_t *starts = page->views[EF_JOIN_NO_LINES].line_starts;
    return (ef_span){starts[line], starts[line + 1] - 1};
}

/* ---- Paging ---- */

/* Where a raw byte may lie after cleaning, since it is not noted which bytes of its line were dropped. */
static ef_span places_of_raw(const ef_page *page, size_t raw_offset)
{
    const line_origin *origin = page->origins, *end = origin + page->line_count;
    while (origin < end && origin->raw_start + origin->raw_length <= raw_offset)
        origin++;
    if (origin == end)
        return (ef_span){page->views[EF_JOIN_NO_LINES].size, page->views[EF_JOIN_NO_LINES].size};
    ef_span line = line_span(page, (size_t)(origin - page->origins));
    size_t length = line.to - line.from, after = origin->raw_start + origin->raw_length - raw_offset;
    size_t before = raw_offset > origin->raw_start ? raw_offset - origin->raw_start : 0;
    return (ef_span){after < length ? line.to - after : line.from,
                     before < length ? line.from + before : line.to};
}

/* The next page repeats two overlaps: one that this page leaves to it, and one before that as context. */
static void turn_page(ef_page *page, bool is_last)
{
    enum { CARRIED = 2 * EF_PAGE_OVERLAP };
    split_lines(page);
    ef_span own = {page->continues ? places_of_raw(page, EF_PAGE_OVERLAP / 2).from : 0,
                   is_last ? SIZE_MAX : places_of_raw(page, EF_PAGE_SIZE - EF_PAGE_OVERLAP).to};
    if (page->line_count)
        page->read(page->context, page, own);
    page->continues = !is_last;
    page->raw_size = is_last ? 0 : CARRIED;
    memmove(page->raw, page->raw + EF_PAGE_SIZE - CARRIED, page->raw_size);
}

static void add_bytes(ef_page *page, const char *bytes, size_t size)
{
    while (size) {
        size_t room = EF_PAGE_SIZE - page->raw_size, taken = size < room ? size : room;
        memcpy(page->raw + page->raw_size, bytes, taken);
        page->raw_size += taken;
        bytes += taken;
        size -= taken;
        if (page->raw_size == EF_PAGE_SIZE)
            turn_page(page, false);
    }
}

/* UTF-16 that PowerShell appends to a file of bytes is still read, because lines lose their NULs. */
static void decode_input(ef_page *page)
{
    if (!page->started)
        page->utf16 = ef_detect_utf16(page->input, page->input_size);
    page->started = true;
    size_t size = page->input_size;
    /* The first half of a surrogate pair waits for the second. */
    if (page->utf16 && size == sizeof page->input &&
        (page->input[size - (ef_equal(page->utf16, "UTF-16LE") ? 1 : 2)] & 0xFC) == 0xD8)
        size -= 2;
    ef_arena *scratch = ef_arena_new();
    ef_buffer text = {0};
    if (!page->utf16 || !ef_append_as_utf8(scratch, &text, page->utf16, page->input, size))
        text = (ef_buffer){.data = page->input, .size = size};
    add_bytes(page, text.data, text.size);
    ef_arena_free(scratch);
    page->input_size -= size;
    memmove(page->input, page->input + size, page->input_size);
}

void ef_page_feed(ef_page *page, const char *bytes, size_t size)
{
    while (size) {
        size_t room = sizeof page->input - page->input_size, taken = size < room ? size : room;
        memcpy(page->input + page->input_size, bytes, taken);
        page->input_size += taken;
        bytes += taken;
        size -= taken;
        if (taken == room)
            decode_input(page);
    }
}

void ef_page_flush(ef_page *page)
{
    decode_input(page);
    turn_page(page, true);
    page->started = false;
}

bool ef_page_is_text(const ef_page *page)
{
    const ef_view *view = &page->views[EF_JOIN_NO_LINES];
    size_t visible = 0, controls = 0;
    for (size_t i = 0; i < view->size; i++) {
        unsigned char c = (unsigned char)view->text[i];
        visible += c > ' ' && c < 0x7F;
        controls += c < ' ' && c != '\n' && c != '\t' && c != '\b';
    }
    return visible > 10 * controls;
}

/* ---- Wrapped lines ---- */

/* PowerShell leaves the last column empty. */
static bool is_terminal_width(size_t width)
{
    return width == 79 || width == 80 || width == 119 || width == 120;
}

static bool fills_terminal(const char *text, size_t bytes, size_t prefix)
{
    if (bytes + prefix < 79 || bytes > 400)
        return false;
    size_t characters = 0;
    for (size_t i = 0; i < bytes; i++)
        characters += (text[i] & 0xC0) != 0x80;
    return is_terminal_width(bytes) || is_terminal_width(characters) || is_terminal_width(bytes + prefix) ||
           is_terminal_width(characters + prefix);
}

/* Tells whether a line fills a terminal. The program that wrapped it may have counted bytes or characters,
 * with or without escape codes and the prefix. */
static bool is_full(const ef_page *page, size_t line)
{
    if (line + 1 >= page->line_count)
        return false;
    const char *text = page->views[EF_JOIN_NO_LINES].text;
    const line_origin *origin = &page->origins[line];
    ef_span span = line_span(page, line);
    bool starts_record = origin[1].prefix_length && !origin->prefix_length;
    bool is_table = strchr("|+", text[span.to - 1]) && strchr("|+", text[span.to + 1]);
    return !starts_record && !is_table &&
           (fills_terminal(text + span.from, span.to - span.from, origin->prefix_length) ||
            (origin->raw_length > span.to - span.from + origin->prefix_length &&
             fills_terminal(page->raw + origin->raw_start, origin->raw_length, 0)));
}

/* Wrapping at words also breaks a path after a hyphen, which can leave a short line. */
static bool may_be_wrapped(const ef_page *page, size_t line)
{
    ef_span span = line_span(page, line);
    const char *text = page->views[EF_JOIN_NO_LINES].text;
    size_t length = span.to - span.from;
    return length + page->origins[line].prefix_length >= LONG_LINE ||
           (length > 1 && text[span.to - 1] == '-' && isalpha((unsigned char)text[span.to - 2]));
}

const ef_view *ef_page_view(ef_page *page, ef_view_kind kind)
{
    ef_view *view = &page->views[kind];
    if (view->ready)
        return view;
    view->size = 0;
    for (size_t line = 0; line < page->line_count; line++) {
        ef_span span = line_span(page, line);
        size_t length = span.to - span.from;
        bool joined = kind == EF_JOIN_FULL_LINES ? is_full(page, line) : may_be_wrapped(page, line);
        view->line_starts[line] = (uint32_t)view->size;
        memcpy(view->text + view->size, page->views[EF_JOIN_NO_LINES].text + span.from, length + !joined);
        view->size += length + !joined;
    }
    view->ready = true;
    return view;
}

static size_t line_at(const ef_page *page, ef_view_kind kind, size_t offset)
{
    size_t low = 0, high = page->line_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(page->views[kind].line_starts[middle] <= offset ? &low : &high) = middle;
    }
    return low;
}

size_t ef_page_offset(const ef_page *page, ef_view_kind kind, size_t offset_in_view)
{
    size_t line = line_at(page, kind, offset_in_view);
    return line_span(page, line).from + offset_in_view - page->views[kind].line_starts[line];
}

static const char *quote_line(ef_arena *arena, const char *text, ef_span line, size_t focus)
{
    ef_span kept = line;
    if (line.to - line.from > QUOTE_LENGTH) {
        kept.from = focus > line.from + QUOTE_LENGTH - QUOTE_LEAD / 2 ? focus - QUOTE_LEAD : line.from;
        kept.to = line.to - kept.from > QUOTE_LENGTH ? kept.from + QUOTE_LENGTH : line.to;
        for (int i = 0; i < 3; i++) {
            kept.from += (text[kept.from] & 0xC0) == 0x80;
            kept.to -= (text[kept.to] & 0xC0) == 0x80;
        }
    }
    const char *part = ef_copy_n(arena, text + kept.from, kept.to - kept.from);
    part = ef_trim(arena, ef_replace(arena, part, "\xEF\xBB\xBF", ""));
    return ef_format(arena, "%s%s%s", kept.from > line.from ? "..." : "", ef_printable(arena, part),
                     kept.to < line.to ? "..." : "");
}

ef_strings ef_page_quote(ef_arena *arena, const ef_page *page, ef_span span)
{
    size_t first = line_at(page, EF_JOIN_NO_LINES, span.from);
    size_t last = line_at(page, EF_JOIN_NO_LINES, span.to > span.from ? span.to - 1 : span.from);
    ef_strings lines = {0};
    for (size_t line = first; line <= last; line++)
        if (line < first + QUOTED_LINES / 2 || line + QUOTED_LINES / 2 > last)
            EF_PUSH(arena, &lines,
                    quote_line(arena, page->views[EF_JOIN_NO_LINES].text, line_span(page, line), span.from));
    return lines;
}
