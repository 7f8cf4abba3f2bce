/* capture/policy/demand.h: decides when a job gets an extra burst or trace of operators (a
 * "demand") besides the scheduled ones: because its pace has changed, because it has loaded a new
 * build, or because `tlens profile` asks. It also keeps what the collector must know of such a
 * change. docs/overhead.md explains the figures.
 * Threading: the functions read no clock. One caller at a time for each struct. */
#ifndef TL_CAPTURE_POLICY_DEMAND_H
#define TL_CAPTURE_POLICY_DEMAND_H
#include "capture/ipc/frame.h"
#include "capture/policy/pace.h"

/* It starts zeroed. Instants are on the wall clock. */
struct tl_demand {
    double spent; /* The bursts and traces that were demanded, less those that time has paid off. */
    uint64_t ticked_ns;
    unsigned bursts_wanted;
    uint64_t due_ns;             /* Of the next of them. */
    uint64_t operators_until_ns; /* A trace of operators is wanted until then. */

    uint64_t base_since_ns;
    struct tl_frame_change change;  /* The latest that has been timed. */
    struct tl_frame_change pending; /* One that waits for its burst, unless `began_ns` is 0. */

    /* The latest request of `tlens profile`. It is under way from `began_ns`, unless that is 0. */
    struct tl_burst_request {
        uint64_t id, steps, began_ns, began_steps;
    } request;
    uint64_t done_id;
};

/* `sampled` says that kernels are timed only in bursts. Otherwise only operators are demanded. */

/* Call it a few times a second. `interval_ns` is the time between two routine bursts. */
void tl_demand_tick(struct tl_demand *demand, uint64_t interval_ns, uint64_t now_ns);
void tl_demand_on_pace(struct tl_demand *demand, struct tl_pace_change change, bool sampled,
                       uint64_t now_ns);
void tl_demand_on_build(struct tl_demand *demand, uint64_t now_ns); /* In a sampled job. */
/* The last burst no longer shows what a sampled job does. */
void tl_demand_on_stale_sample(struct tl_demand *demand, uint64_t now_ns);
/* Steps are told in another way from now on, so the last burst can no longer be scaled by them. */
void tl_demand_on_new_steps(struct tl_demand *demand, bool sampled, uint64_t now_ns);
void tl_demand_on_request(struct tl_demand *demand, uint64_t id, uint64_t steps, uint64_t now_ns);

/* Whether the last minute brought no slowdown and no new build, and no request is under way. */
bool tl_demand_is_steady(const struct tl_demand *demand, uint64_t now_ns);
/* When a burst should begin; UINT64_MAX if none is demanded. */
uint64_t tl_demand_due_ns(const struct tl_demand *demand);
/* Kernels are being timed from now on, for whatever reason. */
void tl_demand_on_timing(struct tl_demand *demand, uint64_t now_ns);
/* Whether a request is under way that still wants steps. */
bool tl_demand_wants_steps(const struct tl_demand *demand, uint64_t now_ns);
/* Call it while no burst and no trace of operators is open. It ends a request that is complete. */
void tl_demand_on_rest(struct tl_demand *demand, uint64_t now_ns);

#endif
