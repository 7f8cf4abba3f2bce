#include "collector/analysis/matching.h"

#include <math.h>

#include "base/hash.h"
#include "collector/analysis/regrid.h"

#define COUNTS_AGREE 0.1
#define TIMES_AGREE 0.05
#define EDGE_RESIZED 0.01
#define MIX_CHANGED_SHARE 0.3
#define GRID_FOLLOWS_SIZE 1.2 /* A persistent kernel's grid varies by less. */

/* A kernel after another, at any size. Times are at the base's prices. */
struct edge {
    const struct tl_subject_kernel *kernel; /* The run's. */
    double base_launches, run_launches, base_ns, run_ns;
    double own_ns; /* The run's, at its own. */
};

struct matcher {
    struct tl_arena *arena;
    const struct tl_pairs *pairs;
    double scale;
    struct tl_regrid regrid;
    struct tl_map sites, edges, pools;
    bool *base_taken, *run_taken;
    struct tl_matching result;
};

static uint64_t key_of(uint64_t kernel, uint64_t grid, uint64_t previous, uint64_t previous_grid)
{
    uint64_t parts[] = {kernel, grid, previous, previous_grid};
    return tl_hash(0, parts, sizeof parts);
}

static struct edge *edge_of(struct matcher *m, const struct tl_subject_site *site, bool of_run)
{
    uint64_t key = of_run ? key_of(tl_pairs_id(m->pairs, site->kernel), 0,
                                   tl_pairs_id(m->pairs, site->previous), 0)
                          : key_of(site->kernel->id, 0, site->previous ? site->previous->id : 0, 0);
    return tl_map_entry(&m->edges, key, m->arena, sizeof(struct edge));
}

static bool counts(const struct tl_subject_site *site)
{
    return site->times.launches > 0 && site->kernel->role != TL_ROLE_COPY;
}

static void index_base(struct matcher *m)
{
    for (size_t i = 0; i < m->pairs->base->n_sites; i++) {
        struct tl_subject_site *s = m->pairs->base->sites[i];
        if (!counts(s))
            continue;
        tl_map_put(
            &m->sites,
            key_of(s->kernel->id, s->grid, s->previous ? s->previous->id : 0, s->previous_grid), s);
        struct edge *edge = edge_of(m, s, false);
        edge->base_launches += s->times.launches;
        edge->base_ns += s->times.launches * s->times.typical_ns;
    }
}

static void match_whole_sites(struct matcher *m)
{
    for (size_t i = 0; i < m->pairs->run->n_sites; i++) {
        const struct tl_subject_site *s = m->pairs->run->sites[i];
        if (!counts(s))
            continue;
        const struct tl_subject_site *base =
            tl_map_get(&m->sites, key_of(tl_pairs_id(m->pairs, s->kernel),
                                         tl_regrid(m->regrid, s->kernel, s->grid),
                                         tl_pairs_id(m->pairs, s->previous),
                                         tl_regrid(m->regrid, s->previous, s->previous_grid)));
        struct edge *edge = edge_of(m, s, true);
        edge->kernel = s->kernel;
        edge->run_launches += s->times.launches;
        edge->own_ns += s->times.launches * s->times.typical_ns;
        edge->run_ns += s->times.launches * (base != NULL ? base : s)->times.typical_ns;
        if (base == NULL)
            continue;
        m->run_taken[i] = m->base_taken[base->index] = true;
        TL_ARENA_PUSH(m->arena, m->result.likes, m->result.count,
                      ((struct tl_like){base, s, base->times, s->times}));
    }
}

static bool counts_agree(const struct matcher *m, double base_launches, double run_launches)
{
    return fabs(run_launches - m->scale * base_launches) <= COUNTS_AGREE * run_launches;
}

static bool times_agree(const struct tl_like *like)
{
    return fabs(log(like->run_times.typical_ns / like->base_times.typical_ns)) < TIMES_AGREE;
}

static void find_resizing(struct matcher *m)
{
    double steady = 0, resized = 0;
    for (size_t i = 0; i < m->edges.capacity; i++) {
        const struct edge *edge = m->edges.slots[i].value;
        if (edge == NULL || edge->kernel == NULL || edge->kernel->role != TL_ROLE_COMPUTE ||
            !counts_agree(m, edge->base_launches, edge->run_launches))
            continue;
        double gained_ns = edge->run_ns - edge->base_ns / edge->base_launches * edge->run_launches;
        m->result.resized_ns[edge->kernel->index] += gained_ns;
        if (fabs(gained_ns) > EDGE_RESIZED * edge->run_ns)
            resized++;
        else if (fabs(log(edge->own_ns / edge->run_ns)) < TIMES_AGREE)
            steady++; /* One that took another time may have had another size under its old grid. */
    }
    m->result.same_mix = resized <= MIX_CHANGED_SHARE * (steady + resized);
}

static bool grid_follows_size(const struct matcher *m, const struct tl_subject_kernel *of_run)
{
    const struct tl_subject_kernel *sides[] = {
        of_run, of_run != NULL ? m->pairs->of_run[of_run->index].other : NULL};
    double fewest = INFINITY, most = 0;
    for (size_t side = 0; side < TL_COUNT(sides); side++)
        for (size_t i = 0; sides[side] != NULL && i < sides[side]->count; i++) {
            fewest = fmin(fewest, tl_grid_blocks(sides[side]->sites[i]->grid));
            most = fmax(most, tl_grid_blocks(sides[side]->sites[i]->grid));
        }
    return most >= GRID_FOLLOWS_SIZE * fewest;
}

/* Once sizes are known to differ, a site that would look the same at any size proves nothing. */
static void drop_blind(struct matcher *m)
{
    const struct tl_subject *run = m->pairs->run;
    bool *tells = tl_arena_alloc(m->arena, run->n_kernels * sizeof *tells);
    for (size_t i = 0; i < run->n_kernels; i++)
        tells[i] = grid_follows_size(m, run->kernels[i]);
    size_t kept = 0;
    for (size_t i = 0; i < m->result.count; i++) {
        const struct tl_like *like = &m->result.likes[i];
        const struct tl_subject_kernel *previous = like->run->previous;
        bool previous_tells = previous != NULL && tells[previous->index] &&
                              like->run_times.launches == like->run->times.launches;
        if (tells[like->run->kernel->index] || previous_tells || times_agree(like))
            m->result.likes[kept++] = *like;
    }
    m->result.count = kept;
}

/* Sites are left over either because they have another size, or because another kernel now comes
 * before them. Only the second kind can be compared. */
static void match_pools(struct matcher *m)
{
    const struct tl_subject *base = m->pairs->base, *run = m->pairs->run;
    for (size_t i = 0; i < base->n_sites; i++) {
        const struct tl_subject_site *s = base->sites[i];
        if (m->base_taken[i] || !counts(s) || edge_of(m, s, false)->run_launches > 0)
            continue;
        struct tl_like *pool =
            tl_map_entry(&m->pools, key_of(s->kernel->id, s->grid, 0, 0), m->arena, sizeof *pool);
        pool->base = s;
        tl_times_pool(&pool->base_times, &s->times);
    }
    for (size_t i = 0; i < run->n_sites; i++) {
        const struct tl_subject_site *s = run->sites[i];
        if (m->run_taken[i] || !counts(s) || edge_of(m, s, true)->base_launches > 0)
            continue;
        struct tl_like *pool =
            tl_map_get(&m->pools, key_of(tl_pairs_id(m->pairs, s->kernel),
                                         tl_regrid(m->regrid, s->kernel, s->grid), 0, 0));
        if (pool == NULL)
            continue;
        pool->run = s;
        tl_times_pool(&pool->run_times, &s->times);
    }
    for (size_t i = 0; i < m->pools.capacity; i++) {
        const struct tl_like *pool = m->pools.slots[i].value;
        if (pool == NULL || pool->run == NULL)
            continue;
        bool changed = m->pairs->of_run[pool->run->kernel->index].changed;
        if (times_agree(pool) ||
            (changed && counts_agree(m, pool->base_times.launches, pool->run_times.launches)))
            TL_ARENA_PUSH(m->arena, m->result.likes, m->result.count, *pool);
    }
}

static struct tl_times plain_times(const struct tl_subject_kernel *kernel)
{
    struct tl_times times = {0};
    for (size_t i = 0; i < kernel->count; i++)
        if (counts(kernel->sites[i]))
            tl_times_pool(&times, &kernel->sites[i]->times);
    times.typical_ns = times.total_ns / fmax(1, times.launches);
    return times;
}

/* Totals can be held only against totals. */
static void match_whole_kernels(struct matcher *m)
{
    m->result.same_mix = true;
    for (size_t i = 0; i < m->pairs->run->n_kernels; i++) {
        const struct tl_subject_kernel *run = m->pairs->run->kernels[i],
                                       *base = m->pairs->of_run[i].other;
        if (base == NULL || run->role == TL_ROLE_COPY || run->launches == 0 || base->launches == 0)
            continue;
        struct tl_like like = {base->sites[0], run->sites[0], plain_times(base), plain_times(run)};
        TL_ARENA_PUSH(m->arena, m->result.likes, m->result.count, like);
    }
}

struct tl_matching tl_match_sites(struct tl_arena *arena, const struct tl_pairs *pairs,
                                  double scale)
{
    struct matcher m = {arena, pairs, scale, tl_regrid_find(arena, pairs)};
    m.base_taken = tl_arena_alloc(arena, pairs->base->n_sites * sizeof *m.base_taken);
    m.run_taken = tl_arena_alloc(arena, pairs->run->n_sites * sizeof *m.run_taken);
    m.result.resized_ns = tl_arena_alloc(arena, pairs->run->n_kernels * sizeof(double));
    if (pairs->base->only_totals != pairs->run->only_totals) {
        match_whole_kernels(&m);
        return m.result;
    }
    index_base(&m);
    match_whole_sites(&m);
    find_resizing(&m);
    match_pools(&m);
    if (!m.result.same_mix)
        drop_blind(&m);
    tl_map_free(&m.sites);
    tl_map_free(&m.edges);
    tl_map_free(&m.pools);
    return m.result;
}
