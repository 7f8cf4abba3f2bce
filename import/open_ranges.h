/* import/open_ranges.h: tracks which ranges (annotations, operators and calls) are open on one CPU
 * thread while a trace is read in order of time, and which cause of GPU idle time they show.
 *
 * Ownership: kinds are borrowed while their ranges are open.
 * Threading: one caller at a time. */
#ifndef TL_IMPORT_OPEN_RANGES_H
#define TL_IMPORT_OPEN_RANGES_H
#include "import/range_kinds.h"

enum { TL_OPEN_RANGES_MAX = 256 };

/* What holds inside a range, given those around it. */
struct tl_open_state {
    tl_idle_cause cause; /* TL_IDLE(PYTHON) if no range tells one. */
    bool is_settled;     /* No range further in can change the cause. */
    bool is_in_operator, only_waits;
    uint64_t path;           /* A hash of the frames. */
    uint64_t first_end_ns;   /* When the next of these ranges closes. */
    uint64_t reads_until_ns; /* The end of an operator that may read a value back, or 0. */
};

/* Zero it to start. Ranges need not nest: an annotation outlives the function that opens it. */
struct tl_open_ranges {
    struct tl_open_range {
        const struct tl_range_kind *kind;
        uint64_t start_ns, end_ns;
        bool is_shown;
        struct tl_open_state state;
    } items[TL_OPEN_RANGES_MAX];
    size_t count;
};

/* Ranges come in order of start. One that does not fit counts as a part of the one around it. */
void tl_open_ranges_add(struct tl_open_ranges *open, const struct tl_range_kind *kind,
                        uint64_t start_ns, uint64_t end_ns);
void tl_open_ranges_close(struct tl_open_ranges *open, uint64_t now_ns); /* Those that are over. */
const struct tl_open_state *tl_open_ranges_state(const struct tl_open_ranges *open);
/* Appends the frames, outermost first. They end at the range that settles the cause. */
void tl_open_ranges_frames(const struct tl_open_ranges *open, struct tl_arena *arena,
                           tl_stack *stack);

#endif
