/* The rules of cause_rules.h that explain a slowdown by a change in collectives. Each puts a
 * measurement of collectives/changes.h into words, and claims only that much of the time in
 * communication. */
#include <math.h>
#include <strings.h>

#include "analysis/cause_rules.h"
#include "analysis/collectives/totals.h"
#include "analysis/kernel_causes.h"
#include "base/quantity.h"
#include "base/text.h"

#define SAY(...) tl_arena_printf(e->arena, __VA_ARGS__)

/* A sentence with the versions and settings of NCCL that differ, or "". */
static const char *setup_text(const struct tl_cause_context *e)
{
    struct tl_strings all = {0}, own = {0};
    tl_causes_of_setup(e->arena, e->c->pairs.base->run, e->c->pairs.run->run, &all);
    for (size_t i = 0; i < all.count; i++)
        if (strncasecmp(all.items[i], "nccl", 4) == 0 || tl_text_starts(all.items[i], "TORCH_NCCL"))
            tl_strings_push(e->arena, &own, all.items[i]);
    return own.count > 0
               ? SAY(" This changed too: %s.", tl_text_join(e->arena, own.items, own.count, "; "))
               : "";
}

static const char *method_text(const struct tl_cause_context *e,
                               const struct tl_collective_total *total)
{
    const struct tl_collective_traits *traits = &total->site->type.collective;
    return *traits->algorithm != '\0' ? SAY("%s%s%s", traits->algorithm,
                                            *traits->protocol != '\0' ? "/" : "", traits->protocol)
                                      : tl_cause_kernel_name(e, total->site->code->name);
}

static const char *times_text(const struct tl_cause_context *e,
                              const struct tl_transfer_change *change)
{
    return SAY("%.2f× as long without any waiting (%s → %s)", change->now_ns / change->was_ns,
               tl_duration_text(e->arena, change->was_ns, "µs"),
               tl_duration_text(e->arena, change->now_ns, "µs"));
}

const char *tl_cause_in_algorithm(struct tl_cause_context *e)
{
    const struct tl_transfer_change *change = &e->c->collectives.switched;
    e->claimed_max_ns = change->cost_ns;
    if (change->now == NULL)
        return NULL;
    return SAY("from another algorithm or protocol: the %s went from %s to %s, and takes %s.%s Set "
               "NCCL_ALGO and NCCL_PROTO to choose them.",
               tl_collective_total_text(e->arena, change->now), method_text(e, change->was),
               method_text(e, change->now), times_text(e, change), setup_text(e));
}

const char *tl_cause_in_transfer(struct tl_cause_context *e)
{
    const struct tl_transfer_change *change = &e->c->collectives.slower;
    e->claimed_max_ns = change->cost_ns;
    if (change->now == NULL)
        return NULL;
    return SAY("from slower transfers: the %s takes %s%s.%s Look at the network, the ranks' "
               "placement and NCCL's settings.",
               tl_collective_total_text(e->arena, change->now), times_text(e, change),
               change->now->bytes > 0 ? "" : ", or else moves more bytes, which are not recorded",
               setup_text(e));
}

const char *tl_cause_in_bytes(struct tl_cause_context *e)
{
    const struct tl_collective_changes *changes = &e->c->collectives;
    e->claimed_max_ns = changes->bytes_ns;
    if (changes->bytes_ns <= 0)
        return NULL;
    double steps = fmax(1, e->c->work.steps);
    return SAY("from more bytes in collectives (%s → %s%s). Check their dtype, the sharding, and "
               "no_sync() while gradients accumulate.",
               tl_bytes_text(e->arena, changes->was_bytes / steps),
               tl_bytes_text(e->arena, changes->now_bytes / steps),
               e->c->work.steps > 0 ? " a step" : "");
}

const char *tl_cause_in_overlap(struct tl_cause_context *e)
{
    const struct tl_collective_changes *changes = &e->c->collectives;
    e->claimed_max_ns = changes->unhidden_ns;
    if (changes->unhidden_ns <= 0)
        return NULL;
    return SAY("from lost overlap: compute hides %.0f %% of the time in collectives, and hid %.0f "
               "%%.%s Check bucket sizes, prefetching and async_op, and look for a new wait.",
               100 * changes->now_hidden_share, 100 * changes->was_hidden_share, setup_text(e));
}
