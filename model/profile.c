/* model/profile.c: packs and merges profiles. Packed profiles are summed by a k-way merge on id. */
#include "model/profile.h"

#include <string.h>

enum {
    OBSERVED,
    BUSY,
    EXTRAPOLATED,
    EXTRAPOLATED_BUSY,
    STEPS,
    STEPS_TOTAL,
    WORK,
    FOUND_STEPS,
    FOUND_STEPS_TOTAL,
    FOUND_TOKENS,
    HOST, /* The first of its counters. */
    COUNTERS = HOST + TL_HOST_COUNTERS
};
/* The merge scans all of its inputs for each id, so more than this many are summed in groups. */
enum { ADDENDS_MAX = 32 };

void tl_activity_add(struct tl_activity *into, struct tl_activity from)
{
    into->observed_ns += from.observed_ns;
    into->busy_ns += from.busy_ns;
    into->extrapolated_ns += from.extrapolated_ns;
    into->extrapolated_busy_ns += from.extrapolated_busy_ns;
    into->steps += from.steps;
    into->steps_ns += from.steps_ns;
    into->work += from.work;
    into->found_steps += from.found_steps;
    into->found_steps_ns += from.found_steps_ns;
    into->found_tokens += from.found_tokens;
    if (from.host.sampled_ns > 0)
        tl_host_time_add(&into->host, &from.host);
}

struct tl_rollup *tl_profile_at(struct tl_profile *profile, uint64_t id)
{
    struct tl_profile_entry *entry = tl_map_get(&profile->by_id, id);
    if (entry == NULL) {
        entry = tl_arena_alloc(&profile->arena, sizeof *entry);
        entry->id = id;
        tl_map_put(&profile->by_id, id, entry);
        TL_VEC_PUSH(&profile->entries, entry);
    }
    return &entry->rollup;
}

struct tl_activity tl_profile_read_activity(struct tl_cursor *packed)
{
    uint64_t counters[COUNTERS];
    tl_counters_decode(counters, COUNTERS, packed);
    struct tl_activity activity = {.observed_ns = counters[OBSERVED],
                                   .busy_ns = counters[BUSY],
                                   .extrapolated_ns = counters[EXTRAPOLATED],
                                   .extrapolated_busy_ns = counters[EXTRAPOLATED_BUSY],
                                   .steps = counters[STEPS],
                                   .steps_ns = counters[STEPS_TOTAL],
                                   .work = counters[WORK],
                                   .found_steps = counters[FOUND_STEPS],
                                   .found_steps_ns = counters[FOUND_STEPS_TOTAL],
                                   .found_tokens = counters[FOUND_TOKENS]};
    memcpy(&activity.host, counters + HOST, sizeof activity.host);
    return activity;
}

bool tl_profile_read_entry(struct tl_cursor *packed, uint64_t *id, struct tl_cursor *rollup)
{
    if (packed->left == 0)
        return false;
    *id = tl_cursor_u64(packed);
    *rollup = tl_cursor_take(packed, tl_cursor_varint(packed));
    return !packed->failed;
}

bool tl_profile_merge_packed(struct tl_profile *profile, struct tl_cursor packed)
{
    tl_activity_add(&profile->activity, tl_profile_read_activity(&packed));

    struct tl_rollup rollup = {0};
    struct tl_cursor bytes;
    uint64_t id;
    while (!packed.failed && tl_profile_read_entry(&packed, &id, &bytes)) {
        packed.failed = !tl_rollup_decode(&rollup, bytes);
        if (packed.failed)
            break;
        struct tl_rollup *into = tl_profile_at(profile, id);
        /* A count that overflowed would no longer match its sketch. */
        packed.failed = into->timed + rollup.timed > INT64_MAX;
        if (!packed.failed)
            tl_rollup_merge(into, &rollup);
    }
    tl_rollup_free(&rollup);
    return !packed.failed;
}

static int by_id(const void *a, const void *b)
{
    return TL_COMPARE((*(struct tl_profile_entry *const *)a)->id,
                      (*(struct tl_profile_entry *const *)b)->id);
}

static void write_activity(struct tl_activity activity, struct tl_buf *out)
{
    uint64_t counters[COUNTERS] = {
        [OBSERVED] = activity.observed_ns,
        [BUSY] = activity.busy_ns,
        [EXTRAPOLATED] = activity.extrapolated_ns,
        [EXTRAPOLATED_BUSY] = activity.extrapolated_busy_ns,
        [STEPS] = activity.steps,
        [STEPS_TOTAL] = activity.steps_ns,
        [WORK] = activity.work,
        [FOUND_STEPS] = activity.found_steps,
        [FOUND_STEPS_TOTAL] = activity.found_steps_ns,
        [FOUND_TOKENS] = activity.found_tokens,
    };
    memcpy(counters + HOST, &activity.host, sizeof activity.host);
    tl_counters_encode(counters, COUNTERS, out);
}

static void write_entry(uint64_t id, const void *rollup, size_t size_bytes, struct tl_buf *out)
{
    tl_buf_u64(out, id);
    tl_buf_varint(out, size_bytes);
    tl_buf_append(out, rollup, size_bytes);
}

void tl_profile_encode(struct tl_profile *profile, struct tl_buf *out)
{
    write_activity(profile->activity, out);
    tl_sort(profile->entries.items, profile->entries.count, sizeof *profile->entries.items, by_id);
    struct tl_buf rollup = {0};
    for (size_t i = 0; i < profile->entries.count; i++) {
        rollup.size = 0;
        tl_rollup_encode(&profile->entries.items[i]->rollup, &rollup);
        write_entry(profile->entries.items[i]->id, rollup.data, rollup.size, out);
    }
    tl_buf_free(&rollup);
}

struct addend {
    struct tl_cursor rest, rollup;
    uint64_t id;
    bool has_entry;
};

struct adding {
    struct addend addends[ADDENDS_MAX];
    struct tl_histogram histogram;
    struct tl_sketch sketch;
    struct tl_buf rollup;
};

/* Writes the sum of the addends' current entries that have this id, and advances past them. */
static bool add_entries(struct adding *a, size_t count, uint64_t id, struct tl_buf *out)
{
    struct tl_rollup sum = {0}, one = {0};
    for (struct addend *it = a->addends; it < a->addends + count; it++) {
        if (!it->has_entry || it->id != id)
            continue;
        if (!tl_rollup_decode_totals(&one, &it->rollup) || sum.timed + one.timed > INT64_MAX ||
            !tl_histogram_add_packed(&a->histogram, it->rollup, one.timed))
            return false;
        tl_rollup_merge(&sum, &one);
        it->has_entry = tl_profile_read_entry(&it->rest, &it->id, &it->rollup);
    }
    tl_histogram_move(&a->histogram, &a->sketch);
    sum.sketch = a->sketch;
    a->rollup.size = 0;
    tl_rollup_encode(&sum, &a->rollup);
    write_entry(id, a->rollup.data, a->rollup.size, out);
    return true;
}

static bool add_few(const struct tl_cursor *packed, size_t count, struct tl_buf *out)
{
    struct adding *a = tl_mem_calloc(1, sizeof *a);
    struct addend *end = a->addends + count;
    struct tl_activity activity = {0};
    for (struct addend *it = a->addends; it < end; it++) {
        it->rest = *packed++;
        tl_activity_add(&activity, tl_profile_read_activity(&it->rest));
        it->has_entry = tl_profile_read_entry(&it->rest, &it->id, &it->rollup);
    }
    write_activity(activity, out);
    bool valid = true;
    while (valid) {
        const struct addend *least = NULL;
        for (const struct addend *it = a->addends; it < end; it++)
            least = it->has_entry && (least == NULL || it->id < least->id) ? it : least;
        if (least == NULL)
            break;
        valid = add_entries(a, count, least->id, out);
    }
    for (const struct addend *it = a->addends; it < end; it++)
        valid &= !it->rest.failed;
    tl_sketch_free(&a->sketch);
    tl_buf_free(&a->rollup);
    tl_mem_free(a);
    return valid;
}

bool tl_profiles_add(const struct tl_cursor *packed, size_t count, struct tl_buf *out)
{
    struct tl_arena arena = {0};
    bool valid = true;
    for (size_t groups; valid && count > ADDENDS_MAX; count = groups) {
        groups = (count + ADDENDS_MAX - 1) / ADDENDS_MAX;
        struct tl_cursor *sums = tl_arena_alloc(&arena, groups * sizeof *sums);
        struct tl_buf sum = {0};
        for (size_t first = 0; valid && first < count; first += ADDENDS_MAX, sum.size = 0) {
            valid = add_few(packed + first, TL_MIN(count - first, ADDENDS_MAX), &sum);
            sums[first / ADDENDS_MAX] =
                tl_cursor_of(tl_arena_copy(&arena, sum.data, sum.size), sum.size);
        }
        tl_buf_free(&sum);
        packed = sums;
    }
    valid = valid && add_few(packed, count, out);
    tl_arena_free(&arena);
    return valid;
}

void tl_profile_free(struct tl_profile *profile)
{
    for (size_t i = 0; i < profile->entries.count; i++)
        tl_rollup_free(&profile->entries.items[i]->rollup);
    tl_mem_free(profile->entries.items);
    tl_map_free(&profile->by_id);
    tl_arena_free(&profile->arena);
    *profile = (struct tl_profile){0};
}

struct tl_busy_time tl_activity_advance(uint64_t *busy_until_ns, const struct tl_launch *launch)
{
    uint64_t end_ns = launch->start_ns + launch->duration_ns;
    uint64_t from_ns = *busy_until_ns > 0 ? *busy_until_ns : launch->start_ns;
    if (launch->duration_ns == 0 || end_ns <= from_ns)
        return (struct tl_busy_time){0};
    *busy_until_ns = end_ns;
    return (struct tl_busy_time){.observed_ns = end_ns - from_ns,
                                 .busy_ns = end_ns - TL_MAX(from_ns, launch->start_ns)};
}
