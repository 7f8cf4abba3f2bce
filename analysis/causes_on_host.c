/* The rule of cause_rules.h that explains added GPU idle time by what the host was doing, such as
 * loading data. It compares the host samples of the run with those of the base. */
#include <math.h>

#include "analysis/cause_rules.h"
#include "analysis/thresholds.h"
#include "model/causes.h"

/* If the base has no samples, any cause may have had all of its idle time. */
static double base_ns_of(const struct tl_cause_context *e, const struct tl_idle_causes *base,
                         size_t cause)
{
    return tl_work_in_all(&e->c->work) *
           (base->is_known ? base->idle_ns[cause] : tl_profile_view_idle_ns(e->c->pairs.base));
}

/* Once the GPU has run dry, it also waits for the launches that follow. So where a cause that stops
 * the host has grown, and launching not much more, that cause gets both. */
bool tl_cause_find_host_changes(struct tl_cause_context *e)
{
    struct tl_idle_causes now = tl_idle_causes_of(e->c->pairs.run),
                          was = tl_idle_causes_of(e->c->pairs.base);
    size_t top = TL_IDLE(DATA_LOADER);
    for (size_t i = 0; i < TL_IDLE_CAUSES; i++) {
        double more_ns = now.idle_ns[i] - base_ns_of(e, &was, i);
        double error_ns = hypot(now.error_ns[i], tl_work_in_all(&e->c->work) * was.error_ns[i]);
        /* Compiles that the hooks reported have a bucket of their own. */
        more_ns -= i == TL_IDLE(COMPILES) ? fmax(0, e->c->excess_ns[TL_PART_COMPILE]) : 0;
        e->host_ns[i] = more_ns > TL_THRESHOLD.host.errors_min * error_ns ? more_ns : 0;
        top = !tl_idle_cause_is_ordinary(i) && e->host_ns[i] > e->host_ns[top] ? i : top;
    }
    if (2 * e->host_ns[top] > e->host_ns[TL_IDLE(LAUNCHES)]) {
        e->host_ns[top] += e->host_ns[TL_IDLE(LAUNCHES)];
        e->host_ns[TL_IDLE(LAUNCHES)] = 0;
    }
    return e->host_ns[top] > 0;
}

bool tl_synchronizes_more(const struct tl_comparison *c)
{
    struct tl_cause_context e = {
        .c = c,
        .was = tl_evidence_of(c->pairs.base, tl_work_in_all(&c->work), c->work.passes),
        .now = tl_evidence_of(c->pairs.run, 1, 1)};
    return tl_cause_reads_back_more(&e) && tl_cause_find_host_changes(&e) &&
           e.host_ns[TL_IDLE(SYNCHRONIZATION)] > 0;
}

/* Causes that shrank leave less in the bucket than the others grew. */
void tl_cause_fit_host_changes(struct tl_cause_context *e)
{
    double all_ns = 0, room_ns = fmax(0, e->buckets_ns[TL_COST_IDLE]);
    for (size_t i = 0; i < TL_IDLE_CAUSES; i++)
        all_ns += e->host_ns[i];
    for (size_t i = 0; all_ns > room_ns && i < TL_IDLE_CAUSES; i++)
        e->host_ns[i] *= room_ns / all_ns;
}

struct tl_idle_place tl_cause_place_on_host(struct tl_cause_context *e, tl_idle_cause cause)
{
    const struct tl_profile_view *run = e->c->pairs.run, *base = e->c->pairs.base;
    struct tl_idle_causes now = tl_idle_causes_of(run), was = tl_idle_causes_of(base);
    double base_weight = fmin(1, base_ns_of(e, &was, cause) / fmax(1, now.idle_ns[cause]));
    struct tl_idle_place place = tl_idle_place_of(e->arena, tl_idle_stacks_of(e->arena, run), cause,
                                                  tl_idle_stacks_of(e->arena, base), base_weight);
    e->line = place.own;
    return place;
}

const char *tl_cause_on_host(struct tl_cause_context *e)
{
    tl_idle_cause cause = tl_idle_cause_of_kind(e->kind);
    if (e->host_ns[cause] < e->cost_min_ns || e->host_ns[cause] == 0)
        return NULL;
    if (tl_idle_cause_lies_outside(e->c->pairs.run, tl_idle_stacks_of(e->arena, e->c->pairs.run),
                                   cause))
        return NULL;
    e->claimed_max_ns = e->host_ns[cause];
    struct tl_idle_text text = tl_idle_text_of(e->arena, &e->c->pairs.run->activity.host, cause,
                                               tl_cause_place_on_host(e, cause));
    /* The same launches took longer, and what would make fewer of them does not say why. */
    if (cause == TL_IDLE(LAUNCHES))
        text.remedy = "Look for a slower or busier CPU, or for more Python around each launch.";
    return tl_arena_printf(e->arena, "%s. %s", text.what, text.remedy);
}
