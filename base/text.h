/* base/text.h: UTF-8, and finding the word that someone meant. */
#ifndef TL_BASE_TEXT_H
#define TL_BASE_TEXT_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/buf.h"

/* Returns the length of the character at `text`, or 0 if it is not well-formed UTF-8. */
size_t tl_utf8_decode(const char *text, size_t size_bytes, uint32_t *character);
void tl_utf8_encode(struct tl_buf *out, uint32_t character); /* Half a pair becomes U+FFFD. */
bool tl_utf8_valid(const char *text);
size_t tl_utf8_mark_bytes(const char *text); /* Of a byte order mark at its start, or 0. */
bool tl_utf16_leads(uint32_t unit);          /* Whether it is a pair's first half. */
bool tl_utf16_join(uint32_t *lead, uint32_t follower); /* False if that is no second half. */

/* A copy of at most `size_bytes_max`, with '?' for each byte that is not UTF-8. */
char *tl_text_clip(struct tl_arena *arena, const char *text, size_t size_bytes_max);
/* Overwrites with '?' whatever is not UTF-8, or could steer a terminal or reorder its line,
 * except for the ASCII characters in `allowed`. Returns `text`. */
char *tl_text_defuse(char *text, const char *allowed);

bool tl_text_starts(const char *text, const char *prefix);
bool tl_text_ends(const char *text, const char *suffix);
bool tl_text_among(const char *word, const char *words); /* Which have a space on either side. */
const char *tl_text_file_name(const char *path);
/* A copy of the text with each line ended by a NUL, and an array of those lines. */
struct tl_strings tl_text_lines(struct tl_arena *arena, const char *text);
char *tl_text_trim(char *text); /* Cuts the end in place; returns the new start. */
char *tl_text_join(struct tl_arena *arena, char *const *items, size_t count, const char *between);

/* The fewest edits (insert, delete, replace, swap) that turn `word` into some part of `text`,
 * ignoring letter case. Only the first 64 bytes of `word` count. */
size_t tl_text_distance(const char *word, const char *text);
/* The most edits at which a suggestion for `word` is still plausible. */
size_t tl_text_distance_max(const char *word);

/* Offer it each known word; `best` is then the likeliest one meant by `word`, or NULL. */
struct tl_nearest {
    const char *word, *best;
    size_t distance;
};

void tl_nearest_offer(struct tl_nearest *nearest, const char *candidate);

#endif
