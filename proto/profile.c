#include "proto/profile.h"

enum { OBSERVED, BUSY, UNSEEN, UNSEEN_BUSY, STEPS, STEPS_TOTAL, COUNTERS };

void tl_activity_add(struct tl_activity *into, struct tl_activity from)
{
    into->observed_ns += from.observed_ns;
    into->busy_ns += from.busy_ns;
    into->unseen_ns += from.unseen_ns;
    into->unseen_busy_ns += from.unseen_busy_ns;
    into->steps += from.steps;
    into->steps_ns += from.steps_ns;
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
    return (struct tl_activity){counters[OBSERVED],    counters[BUSY],  counters[UNSEEN],
                                counters[UNSEEN_BUSY], counters[STEPS], counters[STEPS_TOTAL]};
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
        /* A count that wrapped would no longer match its sketch. */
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

void tl_profile_encode(struct tl_profile *profile, struct tl_buf *out)
{
    uint64_t counters[COUNTERS] = {
        [OBSERVED] = profile->activity.observed_ns,
        [BUSY] = profile->activity.busy_ns,
        [UNSEEN] = profile->activity.unseen_ns,
        [UNSEEN_BUSY] = profile->activity.unseen_busy_ns,
        [STEPS] = profile->activity.steps,
        [STEPS_TOTAL] = profile->activity.steps_ns,
    };
    tl_counters_encode(counters, COUNTERS, out);
    tl_sort(profile->entries.items, profile->entries.count, sizeof *profile->entries.items, by_id);
    struct tl_buf rollup = {0};
    for (size_t i = 0; i < profile->entries.count; i++) {
        rollup.size = 0;
        tl_rollup_encode(&profile->entries.items[i]->rollup, &rollup);
        tl_buf_u64(out, profile->entries.items[i]->id);
        tl_buf_varint(out, rollup.size);
        tl_buf_append(out, rollup.data, rollup.size);
    }
    tl_buf_free(&rollup);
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

struct tl_activity tl_activity_advance(uint64_t *busy_until_ns, const struct tl_launch *launch)
{
    uint64_t end_ns = launch->start_ns + launch->duration_ns;
    uint64_t from_ns = *busy_until_ns > 0 ? *busy_until_ns : launch->start_ns;
    if (launch->duration_ns == 0 || end_ns <= from_ns)
        return (struct tl_activity){0};
    *busy_until_ns = end_ns;
    return (struct tl_activity){.observed_ns = end_ns - from_ns,
                                .busy_ns = end_ns - TL_MAX(from_ns, launch->start_ns)};
}
