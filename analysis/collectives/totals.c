/* The rollups of each total are merged while the view is built, and finishing takes a low quantile
 * of each. */
#include "analysis/collectives/totals.h"

#include <math.h>

#include "base/hash.h"
#include "base/quantity.h"

struct pending {
    struct tl_collective_total *total;
    struct tl_rollup rollup;
};

tl_collective_kind tl_collective_kind_at(const struct tl_resolved_site *resolved)
{
    const tl_collective *recorded = resolved->collective;
    return recorded != NULL && recorded->kind != TL_COLLECTIVE(UNKNOWN)
               ? recorded->kind
               : resolved->type.collective.kind;
}

bool tl_collective_waits_for_all(const struct tl_resolved_site *resolved)
{
    const tl_collective *recorded = resolved->collective;
    if (recorded != NULL && recorded->group_size < 2)
        return false;
    switch (tl_collective_kind_at(resolved)) {
    case TL_COLLECTIVE(ALL_REDUCE):
    case TL_COLLECTIVE(ALL_GATHER):
    case TL_COLLECTIVE(REDUCE_SCATTER):
    case TL_COLLECTIVE(BARRIER):
        return true;
    /* By its name alone, such a kernel may serve any ranks. */
    case TL_COLLECTIVE(ALL_TO_ALL):
    case TL_COLLECTIVE(SEND_RECV):
        return recorded != NULL && recorded->kind != TL_COLLECTIVE(UNKNOWN);
    default:
        return false;
    }
}

/* Each rank of an all-to-all has a size of its own, so only sizes that are far apart are told
 * apart. Sizes tend to lie near powers of two, so the bounds lie between those. */
static uint64_t size_class_of(const tl_collective *recorded)
{
    return recorded->kind == TL_COLLECTIVE(ALL_TO_ALL)
               ? (uint64_t)((log2((double)recorded->bytes + 1) + 1.5) / 4)
               : recorded->bytes;
}

uint64_t tl_collective_total_key(const struct tl_resolved_site *resolved, double blocks)
{
    const tl_collective *recorded = resolved->collective;
    if (recorded == NULL)
        return tl_hash_text((uint64_t)fmin(blocks, 0x1p32), resolved->code->name);
    uint64_t parts[] = {tl_collective_group_key(recorded), recorded->kind, size_class_of(recorded)};
    const char *texts[] = {recorded->dtype, recorded->algorithm, recorded->protocol,
                           resolved->code->name};
    uint64_t key = tl_hash(0, parts, sizeof parts);
    for (size_t i = 0; i < TL_COUNT(texts); i++)
        key = tl_hash_text(key, texts[i]);
    return key;
}

void tl_collective_totals_add(struct tl_profile_view *view, const struct tl_resolved_site *resolved,
                              double blocks, const struct tl_rollup *rollup)
{
    if (rollup->timed == 0)
        return;
    uint64_t key = tl_collective_total_key(resolved, blocks);
    struct pending *pending =
        tl_map_entry(&view->pending_collectives, key, view->arena, sizeof *pending);
    if (pending->total == NULL) {
        pending->total = tl_arena_alloc(view->arena, sizeof *pending->total);
        *pending->total =
            (struct tl_collective_total){.key = key, .site = resolved, .blocks = blocks};
        TL_ARENA_PUSH(view->arena, view->collectives, view->n_collectives, pending->total);
    }
    tl_rollup_merge(&pending->rollup, rollup);
    if (resolved->collective != NULL)
        pending->total->bytes += (double)resolved->collective->bytes * (double)rollup->timed;
}

/* The size that an unrecorded group is taken to have. */
static double ranks_of(const struct tl_profile_view *view)
{
    return view->source != NULL ? fmax(2, view->source->world_size) : view->gpus;
}

void tl_collective_totals_finish(struct tl_profile_view *view)
{
    for (size_t i = 0; i < view->pending_collectives.capacity; i++) {
        struct pending *pending = view->pending_collectives.slots[i].value;
        if (pending == NULL)
            continue;
        struct tl_collective_total *total = pending->total;
        const tl_collective *recorded = total->site->collective;
        total->launches = (double)pending->rollup.timed;
        total->total_ns = (double)pending->rollup.total_ns;
        total->bytes /= total->launches;
        total->ranks = recorded != NULL ? fmax(1, recorded->group_size) : ranks_of(view);
        /* The middle of the shortest 1/N. */
        uint64_t nth = (uint64_t)(total->launches / total->ranks / 2);
        total->transfer_ns = fmin((double)tl_sketch_at(&pending->rollup.sketch, nth),
                                  total->total_ns / total->launches);
        tl_rollup_free(&pending->rollup);
    }
    tl_map_free(&view->pending_collectives);
}

char *tl_collective_total_text(struct tl_arena *arena, const struct tl_collective_total *total)
{
    const char *kind = tl_collective_kind_text(tl_collective_kind_at(total->site));
    return total->bytes > 0
               ? tl_arena_printf(arena, "%s of %s", kind, tl_bytes_text(arena, total->bytes))
               : tl_arena_strdup(arena, kind);
}

char *tl_collective_group_text(struct tl_arena *arena, const tl_collective *collective)
{
    const char *name =
        *collective->description != '\0' ? collective->description : collective->group;
    return *collective->ranks != '\0'
               ? tl_arena_printf(arena, "group %s (ranks %s)", name, collective->ranks)
               : tl_arena_printf(arena, "group %s", name);
}

double tl_collective_waiting_share(struct tl_profile_views ranks)
{
    struct tl_map quickest = {0};
    double waiting_ns = 0, exposed_ns = 0, wall_ns = 1;
    for (size_t i = 0; i < ranks.count; i++)
        for (size_t j = 0; j < ranks.items[i]->n_collectives; j++) {
            struct tl_collective_total *total = ranks.items[i]->collectives[j];
            const struct tl_collective_total *other = tl_map_get(&quickest, total->key);
            if (other == NULL || total->transfer_ns < other->transfer_ns)
                tl_map_put(&quickest, total->key, total);
        }
    for (size_t i = 0; i < ranks.count; i++) {
        for (size_t j = 0; j < ranks.items[i]->n_collectives; j++) {
            const struct tl_collective_total *total = ranks.items[i]->collectives[j];
            const struct tl_collective_total *least = tl_map_get(&quickest, total->key);
            waiting_ns += total->total_ns - total->launches * least->transfer_ns;
        }
        exposed_ns += tl_profile_view_exposed_ns(ranks.items[i]);
        wall_ns += tl_profile_view_wall_ns(ranks.items[i]);
    }
    tl_map_free(&quickest);
    return fmin(waiting_ns, exposed_ns) / wall_ns;
}
