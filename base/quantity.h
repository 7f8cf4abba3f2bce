/* base/quantity.h: counts, sizes, durations and instants, as people type and read them. */
#ifndef TL_BASE_QUANTITY_H
#define TL_BASE_QUANTITY_H
#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/err.h"

enum tl_status tl_parse_count(const char *text, uint64_t *count, struct tl_err *err);
enum tl_status tl_parse_flag(const char *text, bool *flag, struct tl_err *err);
/* "5%", or "5". */
enum tl_status tl_parse_percent(const char *text, double *fraction, struct tl_err *err);
/* "4096", "64MiB", "1.5 GB", "2g" (binary) or "unlimited" (UINT64_MAX). */
enum tl_status tl_parse_bytes(const char *text, uint64_t *size_bytes, struct tl_err *err);
/* "250ms", "90m", "1.5h", "1d12h", "2 weeks". Only zero may come without a unit. */
enum tl_status tl_parse_duration(const char *text, uint64_t *duration_ns, struct tl_err *err);
/* A duration before `now_ns`, "now", "2026-03-14" (its start), "2026-03-14 09:30" or RFC 3339.
 * Without an offset, a time is local. Instants before 1970 become 0. */
enum tl_status tl_parse_instant(const char *text, uint64_t now_ns, uint64_t *instant_ns,
                                struct tl_err *err);

struct tl_unit {
    const char *name;
    double per_next; /* How many of it make the next one. */
};

/* Three digits, in the first unit that they fit. */
char *tl_quantity_text(struct tl_arena *arena, double value, const struct tl_unit *units,
                       size_t count);
/* "9.57 µs", with microseconds spelt as given. */
char *tl_duration_text(struct tl_arena *arena, double duration_ns, const char *microseconds);

#endif
