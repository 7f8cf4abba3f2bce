/* capture/policy/bursts.h: begins and ends a sampled job's bursts, and estimates the work that the
 * job does between them. Where it can, a burst runs from one mark to another of the same kind, so
 * that it holds whole steps. The results go into the queue as control frames. The caller passes in
 * the time, on the wall clock.
 * Threading: one caller at a time, who does not hold the queue's lock. */
#ifndef TL_CAPTURE_POLICY_BURSTS_H
#define TL_CAPTURE_POLICY_BURSTS_H
#include "capture/policy/launch_stats.h"
#include "capture/policy/marks.h"
#include "capture/queue.h"

/* The owner sets `queue` and `stats`, which are borrowed, and `seed`. */
struct tl_bursts {
    struct tl_queue *queue;
    struct tl_launch_stats *stats;
    uint64_t seed; /* The same in all ranks. */

    enum tl_frame_sampled sampled;
    bool open;       /* A burst is under way. */
    bool detaches;   /* The back end should detach until the next burst. */
    uint64_t cycles; /* From one burst to the next. */
    uint64_t due_ns; /* When the next burst should begin, or the open one end. */
    uint64_t began_ns;
    enum tl_safe_point began_at;
    struct tl_marks resumed; /* The first step since the last long pause; zero during one. */
    bool missed_loop;        /* The latest burst began or ended in such a pause. */
    bool has_left_out;       /* Some time was left out of the latest burst. */

    /* The last burst, as the sample to extrapolate from. */
    double sample_ns;      /* Its length less what timing cost; 0 if there is no sample. */
    uint64_t sample_marks; /* The marks in it; 0 unless it ran from mark to mark. */
    /* The time and the count of marks up to which estimates have been made. */
    uint64_t counted_ns, counted_marks;
    uint64_t left_loop_ns; /* Since when the job has passed no marks, or 0. */
};

/* Whether a burst should begin at this point or, if one is open, end. It may move `due_ns`. */
bool tl_bursts_should_switch(struct tl_bursts *bursts, enum tl_safe_point point,
                             bool steps_are_safe, uint64_t now_ns);
/* Has the next burst begin by `due_ns`. A long one that is open then ends early, to make way. */
void tl_bursts_bring_forward(struct tl_bursts *bursts, uint64_t due_ns, uint64_t now_ns);
/* Call it a few times a second. True if the job is back in its loop, and the latest burst fell
 * outside it, as in a checkpoint or an evaluation. That burst says nothing of the steps. */
bool tl_bursts_check_stale(struct tl_bursts *bursts, uint64_t now_ns);
/* Before this call and tl_bursts_end, flush, so that earlier launches are in the queue. */
void tl_bursts_begin(struct tl_bursts *bursts, enum tl_safe_point point, uint64_t now_ns);
/* `attach_count` is as for tl_cycles_between. */
void tl_bursts_end(struct tl_bursts *bursts, enum tl_safe_point point, uint64_t now_ns,
                   unsigned attach_count);
/* Between bursts, queues an estimate for the time since the last estimate. */
void tl_bursts_extrapolate(struct tl_bursts *bursts, uint64_t now_ns);
/* The time between two marks in the last burst, or 0 if that is not known. */
uint64_t tl_bursts_mark_interval_ns(const struct tl_bursts *bursts);
/* Whether a burst is a whole cycle overdue, in a job that is not known to have left its loop. */
bool tl_bursts_overdue(const struct tl_bursts *bursts, uint64_t now_ns);
/* Call it when a gap opens or closes. It drops the sample, and makes the next burst due at once. */
void tl_bursts_interrupt(struct tl_bursts *bursts, uint64_t now_ns);
/* Leaves some time, and the marks of each kind that were passed in it, out of an open burst. */
void tl_bursts_leave_out(struct tl_bursts *bursts, uint64_t length_ns, const uint64_t *marks);
/* From now on every launch is timed, whatever that costs. */
void tl_bursts_give_up(struct tl_bursts *bursts, uint64_t now_ns);

#endif
