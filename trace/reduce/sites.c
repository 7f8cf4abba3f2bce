#include "trace/reduce/sites.h"

#include <string.h>

#include "base/hash.h"

/* Hashed as bytes to make the id, which is stored: the layout must not change. */
struct parts {
    uint64_t code, bytes, tag;
    uint32_t grid[3], block[3];
    struct tl_previous previous;
    uint64_t detail;
};

void tl_previous_follow(struct tl_previous *previous, const struct tl_launch *launch,
                        const tl_code *code)
{
    if (code->kind != TL_PB(CODE__KIND__KERNEL))
        return;
    previous->code = launch->code;
    memcpy(previous->grid, launch->grid, sizeof previous->grid);
}

static size_t axes(const uint32_t *extent)
{
    return extent[0] != 0 ? 3 : 0;
}

static tl_site *add(struct tl_sites *sites, uint64_t id, const struct parts *wanted)
{
    struct parts *parts = tl_arena_copy(&sites->arena, wanted, sizeof *wanted);
    tl_site *site = TL_NEW(&sites->arena, site);
    site->id = id;
    site->code = parts->code;
    site->grid = parts->grid;
    site->n_grid = axes(parts->grid);
    site->block = parts->block;
    site->n_block = axes(parts->block);
    site->bytes = parts->bytes;
    site->tag = parts->tag;
    sites->tagged += parts->tag != 0;
    site->previous_code = parts->previous.code;
    site->previous_grid = parts->previous.grid;
    site->n_previous_grid = axes(parts->previous.grid);
    site->detail = (Tlens__V1__Site__Detail)parts->detail;
    tl_map_put(&sites->by_id, id, site);
    return site;
}

/* NULL if the site is new and there are `sites_max` already. */
static tl_site *find(struct tl_sites *sites, const struct parts *parts, size_t sites_max)
{
    uint64_t id = tl_hash(0, parts, sizeof *parts);
    tl_site *site = tl_map_get(&sites->by_id, id);
    size_t count = parts->tag != 0 ? sites->tagged : sites->by_id.count - sites->tagged;
    return site == NULL && count < sites_max ? add(sites, id, parts) : site;
}

tl_site *tl_sites_find(struct tl_sites *sites, const struct tl_launch *launch,
                       const struct tl_previous *previous, bool trial)
{
    if (trial)
        return find(sites,
                    &(struct parts){launch->code, .tag = launch->tag,
                                    .detail = TL_PB(SITE__DETAIL__CODE_ONLY)},
                    SIZE_MAX);
    struct parts parts = {launch->code, launch->bytes, launch->tag, .previous = *previous};
    memcpy(parts.grid, launch->grid, sizeof parts.grid);
    memcpy(parts.block, launch->block, sizeof parts.block);
    tl_site *site = find(sites, &parts, sites->sites_max);
    if (site == NULL && parts.tag != 0) {
        parts.tag = 0;
        parts.detail = TL_PB(SITE__DETAIL__NO_TAG);
        site = find(sites, &parts, sites->sites_max);
    }
    if (site != NULL)
        return site;

    parts.previous = (struct tl_previous){0};
    parts.detail = TL_PB(SITE__DETAIL__NO_PREVIOUS);
    site = find(sites, &parts, sites->sites_max + sites->sites_max / 2);
    if (site != NULL)
        return site;

    parts = (struct parts){.code = launch->code, .detail = TL_PB(SITE__DETAIL__CODE_ONLY)};
    return find(sites, &parts, SIZE_MAX);
}

void tl_sites_free(struct tl_sites *sites)
{
    tl_map_free(&sites->by_id);
    tl_arena_free(&sites->arena);
}
