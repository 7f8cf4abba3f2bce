/* model/rollup.c: updates, merges and packs rollups. docs/formats.md has the packed layout. */
#include "model/rollup.h"

#include <math.h>
#include <string.h>

/* The order of the packed counters, which is part of the stored format. SPREAD is max less min. */
enum {
    TIMED,
    TOTAL,
    MIN,
    SPREAD,
    UNTIMED,
    BYTES,
    EXTRAPOLATED,
    EXTRAPOLATED_TOTAL,
    EXTRAPOLATED_BYTES,
    BLOCKS,
    COUNTERS
};

void tl_counters_encode(const uint64_t *counters, size_t count, struct tl_buf *out)
{
    while (count > 0 && counters[count - 1] == 0)
        count--;
    uint8_t *at = tl_varint_put(tl_buf_reserve(out, (count + 1) * TL_VARINT_BYTES_MAX), count);
    for (size_t i = 0; i < count; i++)
        at = tl_varint_put(at, counters[i]);
    out->size = (size_t)(at - out->data);
}

void tl_counters_decode(uint64_t *counters, size_t count, struct tl_cursor *in)
{
    memset(counters, 0, count * sizeof *counters);
    struct tl_cursor rest = *in; /* The compiler can keep a copy in registers. */
    for (uint64_t i = 0, present = tl_cursor_varint(&rest); i < present && !rest.failed; i++) {
        uint64_t value = tl_cursor_varint(&rest);
        if (i < count)
            counters[i] = value;
    }
    *in = rest;
}

void tl_rollup_count(struct tl_rollup *rollup, uint64_t duration_ns, uint64_t bytes)
{
    rollup->bytes += bytes;
    if (duration_ns == 0) {
        rollup->untimed++;
        return;
    }
    rollup->min_ns = rollup->timed > 0 ? TL_MIN(rollup->min_ns, duration_ns) : duration_ns;
    rollup->max_ns = TL_MAX(rollup->max_ns, duration_ns);
    rollup->total_ns += duration_ns;
    rollup->timed++;
}

void tl_rollup_add(struct tl_rollup *rollup, uint64_t duration_ns, uint64_t bytes)
{
    tl_rollup_count(rollup, duration_ns, bytes);
    if (duration_ns > 0)
        tl_sketch_add(&rollup->sketch, duration_ns);
}

void tl_rollup_merge(struct tl_rollup *into, const struct tl_rollup *from)
{
    into->bytes += from->bytes;
    into->blocks += from->blocks;
    into->untimed += from->untimed;
    into->extrapolated.launches += from->extrapolated.launches;
    into->extrapolated.total_ns += from->extrapolated.total_ns;
    into->extrapolated.bytes += from->extrapolated.bytes;
    if (from->timed == 0)
        return;
    into->min_ns = into->timed > 0 ? TL_MIN(into->min_ns, from->min_ns) : from->min_ns;
    into->max_ns = TL_MAX(into->max_ns, from->max_ns);
    into->total_ns += from->total_ns;
    into->timed += from->timed;
    tl_sketch_merge(&into->sketch, &from->sketch);
}

uint64_t tl_rollup_mean_ns(const struct tl_rollup *rollup)
{
    return rollup->timed > 0 ? (rollup->total_ns + rollup->timed / 2) / rollup->timed : 0;
}

/* The duration at a rank, counted from 0. The extremes are exact, and bound the sketch's
 * answers. */
static double duration_at(const struct tl_rollup *rollup, uint64_t rank)
{
    if (rank == 0)
        return (double)rollup->min_ns;
    if (rank + 1 >= rollup->timed)
        return (double)rollup->max_ns;
    uint64_t duration_ns = tl_sketch_at(&rollup->sketch, rank);
    return (double)TL_MIN(TL_MAX(duration_ns, rollup->min_ns), rollup->max_ns);
}

uint64_t tl_rollup_quantile_ns(const struct tl_rollup *rollup, double quantile)
{
    if (rollup->timed == 0)
        return 0;
    double position = quantile * (double)(rollup->timed - 1);
    uint64_t rank = (uint64_t)position;
    double below = duration_at(rollup, rank), above = duration_at(rollup, rank + 1);
    return (uint64_t)llround(below + (above - below) * (position - (double)rank));
}

void tl_rollup_encode(const struct tl_rollup *rollup, struct tl_buf *out)
{
    uint64_t counters[COUNTERS] = {
        [TIMED] = rollup->timed,
        [TOTAL] = rollup->total_ns,
        [MIN] = rollup->min_ns,
        [SPREAD] = rollup->max_ns - rollup->min_ns,
        [UNTIMED] = rollup->untimed,
        [BYTES] = rollup->bytes,
        [EXTRAPOLATED] = rollup->extrapolated.launches,
        [EXTRAPOLATED_TOTAL] = rollup->extrapolated.total_ns,
        [EXTRAPOLATED_BYTES] = rollup->extrapolated.bytes,
        [BLOCKS] = rollup->blocks,
    };
    tl_counters_encode(counters, COUNTERS, out);
    tl_sketch_encode(&rollup->sketch, out);
}

bool tl_rollup_decode_totals(struct tl_rollup *rollup, struct tl_cursor *in)
{
    uint64_t counters[COUNTERS];
    tl_counters_decode(counters, COUNTERS, in);
    rollup->timed = counters[TIMED];
    rollup->total_ns = counters[TOTAL];
    rollup->min_ns = counters[MIN];
    rollup->max_ns = counters[MIN] + counters[SPREAD];
    rollup->untimed = counters[UNTIMED];
    rollup->bytes = counters[BYTES];
    rollup->blocks = counters[BLOCKS];
    rollup->extrapolated = (struct tl_extrapolated){.launches = counters[EXTRAPOLATED],
                                                    .total_ns = counters[EXTRAPOLATED_TOTAL],
                                                    .bytes = counters[EXTRAPOLATED_BYTES]};
    rollup->sketch.count = 0;
    return !in->failed && rollup->timed <= INT64_MAX && rollup->min_ns <= rollup->max_ns &&
           rollup->max_ns <= TL_DURATION_NS_MAX;
}

bool tl_rollup_decode(struct tl_rollup *rollup, struct tl_cursor in)
{
    return tl_rollup_decode_totals(rollup, &in) &&
           tl_sketch_decode(&rollup->sketch, in, rollup->timed);
}

void tl_rollup_free(struct tl_rollup *rollup)
{
    tl_sketch_free(&rollup->sketch);
    *rollup = (struct tl_rollup){0};
}
