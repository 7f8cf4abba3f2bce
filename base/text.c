#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { WORD_BYTES_MAX = 64 };

size_t tl_utf8_decode(const char *text, size_t size_bytes, uint32_t *character)
{
    static const uint32_t LOWEST[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4 || length > size_bytes)
        return 0;
    uint32_t value = bytes[0] & (0xffU >> (length + 1));
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    *character = value;
    bool surrogate = value >= 0xd800 && value <= 0xdfff;
    return value < LOWEST[length] || value > 0x10ffff || surrogate ? 0 : length;
}

void tl_utf8_encode(struct tl_buf *out, uint32_t character)
{
    static const uint8_t LEAD[] = {0, 0xc0, 0xe0, 0xf0};
    if (character >= 0xd800 && character <= 0xdfff)
        character = 0xfffd;
    unsigned more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    tl_buf_byte(out, (uint8_t)(LEAD[more] | character >> (6 * more)));
    while (more-- > 0)
        tl_buf_byte(out, (uint8_t)(0x80 | ((character >> (6 * more)) & 0x3f)));
}

bool tl_utf8_valid(const char *text)
{
    uint32_t character;
    for (size_t length; *text != '\0'; text += length) {
        length = tl_utf8_decode(text, 4, &character); /* The NUL stops it. */
        if (length == 0)
            return false;
    }
    return true;
}

bool tl_utf16_leads(uint32_t unit)
{
    return unit >= 0xd800 && unit < 0xdc00;
}

bool tl_utf16_join(uint32_t *lead, uint32_t follower)
{
    if (follower < 0xdc00 || follower > 0xdfff)
        return false;
    *lead = 0x10000 + ((*lead - 0xd800) << 10) + (follower - 0xdc00);
    return true;
}

static bool steers(uint32_t c)
{
    bool reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || reorders;
}

/* With `allowed` NULL, control characters stay. */
static char *overwrite(char *text, const char *allowed)
{
    for (char *at = text; *at != '\0';) {
        uint32_t character;
        size_t length = tl_utf8_decode(at, 4, &character);
        if (length == 0 || (allowed != NULL && steers(character) && !strchr(allowed, *at))) {
            length = TL_MAX(length, 1);
            memset(at, '?', length);
        }
        at += length;
    }
    return text;
}

char *tl_text_clip(struct tl_arena *arena, const char *text, size_t size_bytes_max)
{
    return overwrite(tl_arena_copy(arena, text, strnlen(text, size_bytes_max)), NULL);
}

char *tl_text_defuse(char *text, const char *allowed)
{
    return overwrite(text, allowed);
}

size_t tl_utf8_mark_bytes(const char *text)
{
    return tl_text_starts(text, "\xef\xbb\xbf") ? 3 : 0;
}

bool tl_text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool tl_text_ends(const char *text, const char *suffix)
{
    return strlen(text) >= strlen(suffix) &&
           strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

bool tl_text_among(const char *word, const char *words)
{
    for (const char *at = words + 1; *word != '\0' && (at = strstr(at, word)) != NULL; at++)
        if (at[-1] == ' ' && at[strlen(word)] == ' ')
            return true;
    return false;
}

const char *tl_text_file_name(const char *path)
{
    return strrchr(path, '/') != NULL ? strrchr(path, '/') + 1 : path;
}

struct tl_strings tl_text_lines(struct tl_arena *arena, const char *text)
{
    struct tl_strings lines = {0};
    for (char *rest = tl_arena_strdup(arena, text); rest != NULL && *rest != '\0';) {
        char *line = strsep(&rest, "\n");
        if (tl_text_ends(line, "\r"))
            line[strlen(line) - 1] = '\0';
        TL_ARENA_PUSH(arena, lines.items, lines.count, line);
    }
    return lines;
}

char *tl_text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t end = strlen(text); end > 0 && isspace((unsigned char)text[end - 1]); end--)
        text[end - 1] = '\0';
    return text;
}

static bool alike(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

size_t tl_text_distance(const char *word, const char *text)
{
    size_t length = strnlen(word, WORD_BYTES_MAX), best = length;
    /* Row j holds the cost of each prefix of the word, ending at text[j - 1]. Three are live. */
    size_t rows[3][WORD_BYTES_MAX + 1] = {{0}};
    for (size_t i = 0; i <= length; i++)
        rows[0][i] = i;
    for (size_t j = 1; text[j - 1] != '\0'; j++) {
        size_t *row = rows[j % 3], *last = rows[(j + 2) % 3], *older = rows[(j + 1) % 3];
        for (size_t i = 1; i <= length; i++) {
            size_t cost = last[i - 1] + !alike(word[i - 1], text[j - 1]);
            cost = TL_MIN(cost, TL_MIN(last[i], row[i - 1]) + 1);
            if (i > 1 && j > 1 && alike(word[i - 1], text[j - 2]) &&
                alike(word[i - 2], text[j - 1]))
                cost = TL_MIN(cost, older[i - 2] + 1);
            row[i] = cost;
        }
        best = TL_MIN(best, row[length]);
    }
    return best;
}

size_t tl_text_distance_max(const char *word)
{
    return (strnlen(word, WORD_BYTES_MAX) + 1) / 4;
}

void tl_nearest_offer(struct tl_nearest *nearest, const char *candidate)
{
    size_t distance = tl_text_distance(nearest->word, candidate);
    if (distance > tl_text_distance_max(nearest->word))
        return;
    distance += tl_text_distance(candidate, nearest->word); /* Prefers the same length. */
    if (nearest->best == NULL || distance < nearest->distance) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

char *tl_text_join(struct tl_arena *arena, char *const *items, size_t count, const char *between)
{
    struct tl_buf text = {0};
    for (size_t i = 0; i < count; i++)
        tl_buf_printf(&text, "%s%s", i > 0 ? between : "", items[i]);
    return tl_buf_finish(&text, arena);
}
