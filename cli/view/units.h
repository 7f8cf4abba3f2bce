/* cli/view/units.h: figures as people read them. Nothing above zero is ever shown as zero. */
#ifndef TL_CLI_VIEW_UNITS_H
#define TL_CLI_VIEW_UNITS_H
#include <stdint.h>

#include "base/arena.h"
#include <stdbool.h>

const char *tl_show_count(struct tl_arena *arena, uint64_t count); /* 18,204 */
const char *tl_show_counted(struct tl_arena *arena, uint64_t count, const char *one,
                            const char *many);
const char *tl_show_duration(struct tl_arena *arena, uint64_t duration_ns); /* 9.57 µs */
const char *tl_show_change(struct tl_arena *arena, int64_t change_ns);      /* +9.57 µs */
const char *tl_show_bytes(struct tl_arena *arena, uint64_t size_bytes);     /* 96.0 KiB */
const char *tl_show_share(struct tl_arena *arena, double share);            /* 16.2 % */
const char *tl_show_rate(struct tl_arena *arena, double rate,
                         const char *unit); /* 1.25 TB/s, or "" */
const char *tl_show_estimate(struct tl_arena *arena, const char *figure, bool estimated); /* ~12 */
const char *tl_show_build(struct tl_arena *arena, uint64_t id);           /* 3f2a9c1d */
const char *tl_show_instant(struct tl_arena *arena, uint64_t instant_ns); /* Local time. */
const char *tl_show_sizes(struct tl_arena *arena, const uint64_t *sizes, size_t count); /* [8,64] */

#endif
