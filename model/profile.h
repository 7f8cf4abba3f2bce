/* model/profile.h: a profile is a set of rollups by id (of a site or a code), together with how
 * busy the GPU was meanwhile. A batch's window and every merged row of the database have the same
 * packed form:
 *
 *     counters            those of tl_activity, in its order
 *     for each id, ascending:
 *         u64 id, varint length, rollup
 *
 * Ownership: a profile owns its entries, and the caller frees it. Packed input is borrowed.
 * Threading: one caller at a time for each profile. */
#ifndef TL_MODEL_PROFILE_H
#define TL_MODEL_PROFILE_H
#include "base/arena.h"
#include "base/clock.h"
#include "base/map.h"
#include "model/host_time.h"
#include "model/rollup.h"

#define TL_WINDOW_NS (10 * TL_SECOND)
/* The length of the windows that stay when retention thins a run. */
#define TL_THINNED_WINDOW_NS (3 * TL_MINUTE)

static inline uint64_t tl_window_of(uint64_t instant_ns)
{
    return instant_ns - instant_ns % TL_WINDOW_NS;
}

/* What a GPU and its job did in some time. All fields merge by addition. */
struct tl_activity {
    uint64_t observed_ns, busy_ns; /* Time that was watched, and the part with work on the GPU. */
    /* The time between bursts, and an estimate of its busy part. */
    uint64_t extrapolated_ns,
        extrapolated_busy_ns; /* Between stretches. The second is an estimate. */
    uint64_t steps, steps_ns; /* Steps that the job marked, in bursts or between them. */
    uint64_t work;            /* The work of those steps, if the job stated it. */
    /* The steps that the hooks found in a job that marks none, and their tokens if those are known.
     * Such a step may be a part of a true one, so these serve only to follow one run's pace. */
    uint64_t found_steps, found_steps_ns, found_tokens;
    struct tl_host_time host;
};

void tl_activity_add(struct tl_activity *into, struct tl_activity from);

/* The part of an activity that a launch changes. */
struct tl_busy_time {
    uint64_t observed_ns, busy_ns;
};

static inline void tl_activity_add_busy(struct tl_activity *into, struct tl_busy_time from)
{
    into->observed_ns += from.observed_ns;
    into->busy_ns += from.busy_ns;
}

/* Returns the time that a launch adds to its GPU, whose earlier launches end at *busy_until_ns
 * (0 if there were none), and updates that. Overlapping launches thus count once. Call in order of
 * start. */
struct tl_busy_time tl_activity_advance(uint64_t *busy_until_ns, const struct tl_launch *launch);

struct tl_profile_entry {
    uint64_t id;
    struct tl_rollup rollup;
};

/* Zero it to start. */
struct tl_profile {
    struct tl_activity activity;
    TL_VEC(struct tl_profile_entry *) entries;
    struct tl_map by_id;
    struct tl_arena arena;
};

/* Returns the id's rollup, adding an empty one if needed. The pointer is valid until the profile is
 * freed. */
struct tl_rollup *tl_profile_at(struct tl_profile *profile, uint64_t id);
/* Returns false if `packed` is malformed; part of it may have been merged by then. */
bool tl_profile_merge_packed(struct tl_profile *profile, struct tl_cursor packed);
void tl_profile_encode(struct tl_profile *profile, struct tl_buf *out);
/* Appends the packed sum of packed profiles, without unpacking them whole. Returns false if one is
 * malformed. It does not check that their ids ascend. */
bool tl_profiles_add(const struct tl_cursor *packed, size_t count, struct tl_buf *out);
void tl_profile_free(struct tl_profile *profile); /* Leaves it empty and ready for reuse. */

/* To walk a packed profile and decode only the rollups of interest: read its activity, then its
 * entries until that returns false, then check `packed->failed`. */
struct tl_activity tl_profile_read_activity(struct tl_cursor *packed);
bool tl_profile_read_entry(struct tl_cursor *packed, uint64_t *id, struct tl_cursor *rollup);

#endif
