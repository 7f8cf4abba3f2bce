/* trace/reduce/sites.c: tries ever coarser sites for a launch, until one exists or fits under its
 * cap. */
#include "trace/reduce/sites.h"

#include <string.h>

#include "base/hash.h"

#define SCOPE_KEPT (UINT64_C(1) << 32) /* A flag in `detail` of struct tl_site_parts. */

/* How many distinct values the cardinality tracker may remember for each site allowed. */
enum { VALUES_PER_SITE = 8 };

_Static_assert(sizeof(struct tl_site_parts) == 80, "stored site ids depend on this layout");

void tl_previous_update(struct tl_previous *previous, const struct tl_launch *launch,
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

static uint64_t blocks_of(const struct tl_launch *launch)
{
    return (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
}

uint64_t tl_site_blocks(const struct tl_site_key *site, const struct tl_launch *launch)
{
    return (site->parts.detail & ~SCOPE_KEPT) == TL_PB(SITE__DETAIL__SIZE_RANGE) ? blocks_of(launch)
                                                                                 : 0;
}

tl_site *tl_site_message(struct tl_arena *arena, const struct tl_site_key *key)
{
    struct tl_site_parts *parts = tl_arena_copy(arena, &key->parts, sizeof key->parts);
    tl_site *site = TL_NEW(arena, site);
    site->id = key->id;
    site->code = parts->code;
    site->grid = parts->grid;
    site->n_grid = axes(parts->grid);
    site->block = parts->block;
    site->n_block = axes(parts->block);
    site->tag = parts->tag;
    site->previous_code = parts->previous.code;
    site->previous_grid = parts->previous.grid;
    site->n_previous_grid = axes(parts->previous.grid);
    site->detail = (Tlens__V1__Site__Detail)(parts->detail & ~SCOPE_KEPT);
    site->scope_kept = (parts->detail & SCOPE_KEPT) != 0;
    if (site->detail != TL_PB(SITE__DETAIL__SIZE_RANGE)) {
        site->bytes = parts->size;
    } else if (parts->size > 0) {
        site->size_min = parts->size;
        site->size_max = parts->size + (parts->size - 1);
    }
    return site;
}

/* Gives the site its id, and finds or adds it. Returns false if it is new and *count has reached
 * `count_max`. */
static bool find(struct tl_sites *sites, struct tl_site_key *site, size_t *count, size_t count_max)
{
    site->id = tl_hash(0, &site->parts, sizeof site->parts);
    if (tl_map_get(&sites->ids, site->id) != NULL)
        return true;
    if (*count >= count_max)
        return false;
    ++*count;
    tl_map_put(&sites->ids, site->id, sites);
    return true;
}

static struct tl_site_key of_code(uint64_t code, uint64_t tag)
{
    struct tl_site_parts parts = {
        .code = code, .tag = tag, .detail = TL_PB(SITE__DETAIL__CODE_ONLY)};
    return (struct tl_site_key){.id = tl_hash(0, &parts, sizeof parts), .parts = parts};
}

static struct tl_site_parts parts_of(const struct tl_launch *launch)
{
    struct tl_site_parts parts = {.code = launch->code, .size = launch->bytes, .tag = launch->tag};
    memcpy(parts.grid, launch->grid, sizeof parts.grid);
    memcpy(parts.block, launch->block, sizeof parts.block);
    return parts;
}

static bool find_full(struct tl_sites *sites, const struct tl_launch *launch,
                      const struct tl_previous *previous, struct tl_site_key *site)
{
    site->parts = parts_of(launch);
    site->parts.previous = *previous;
    if (launch->tag != 0) {
        if (find(sites, site, &sites->counts.full_tagged, sites->sites_max))
            return true;
        site->parts.tag = 0;
        site->parts.detail = TL_PB(SITE__DETAIL__NO_TAG);
    }
    return find(sites, site, &sites->counts.full, sites->sites_max);
}

/* Tries the site with its tag, and then without. `count` counts the untagged sites of this
 * detail. */
static bool find_coarse(struct tl_sites *sites, struct tl_site_parts parts, size_t *count,
                        struct tl_site_key *site)
{
    site->parts = parts;
    site->parts.detail |= SCOPE_KEPT;
    if (parts.tag != 0) {
        if (find(sites, site, &sites->counts.coarse_tagged, sites->sites_max))
            return true;
        site->parts.tag = 0;
        site->parts.detail &= ~SCOPE_KEPT;
    }
    return find(sites, site, count, sites->sites_max / 2);
}

static struct tl_site_key find_without_previous(struct tl_sites *sites,
                                                const struct tl_launch *launch, uint64_t tag,
                                                bool ranged)
{
    struct tl_site_key site;
    struct tl_site_parts parts = parts_of(launch);
    parts.tag = tag;
    parts.detail = TL_PB(SITE__DETAIL__NO_PREVIOUS);
    if (!ranged && find_coarse(sites, parts, &sites->counts.no_previous, &site))
        return site;

    uint64_t size = launch->bytes > 0 ? launch->bytes : blocks_of(launch);
    parts.size = size > 0 ? UINT64_C(1) << (63 - __builtin_clzll(size)) : 0;
    memset(parts.grid, 0, sizeof parts.grid);
    parts.detail = TL_PB(SITE__DETAIL__SIZE_RANGE);
    return find_coarse(sites, parts, &sites->counts.ranges, &site) ? site
                                                                   : of_code(launch->code, 0);
}

struct tl_site_key tl_sites_find(struct tl_sites *sites, const struct tl_launch *launch,
                                 const struct tl_previous *previous, bool trial)
{
    if (trial)
        return of_code(launch->code, launch->tag);
    struct tl_site_key site;
    return find_full(sites, launch, previous, &site)
               ? site
               : find_without_previous(sites, launch, launch->tag, false);
}

static uint64_t without_arguments(struct tl_sites *sites, const tl_tag *tag)
{
    tl_tag scopes = *tag;
    scopes.id = scopes.arguments = 0;
    return tl_codes_add_tag(&sites->scope_tags, &scopes);
}

struct tl_site_key tl_sites_assign(struct tl_sites *sites, const struct tl_launch *launch,
                                   const struct tl_previous *previous, const tl_tag *tag)
{
    if (tag != NULL && tag->trial)
        return tl_sites_find(sites, launch, previous, true);
    uint64_t arguments = tag != NULL && !sites->keeps_arguments ? tag->arguments : 0;
    size_t seen_max = TL_MIN(sites->sites_max, SIZE_MAX / VALUES_PER_SITE) * VALUES_PER_SITE;
    struct tl_varying varying =
        tl_cardinality_note(&sites->cardinality, launch, previous, arguments, seen_max);
    if (!varying.previous) {
        struct tl_site_key site;
        if (find_full(sites, launch, previous, &site))
            return site;
        tl_cardinality_mark_ragged(&sites->cardinality, launch->start_ns);
    }
    return find_without_previous(sites, launch,
                                 arguments != 0 && varying.arguments ? without_arguments(sites, tag)
                                                                     : launch->tag,
                                 varying.size);
}

void tl_sites_free(struct tl_sites *sites)
{
    tl_cardinality_free(&sites->cardinality);
    tl_codes_free(&sites->scope_tags);
    tl_map_free(&sites->ids);
}
