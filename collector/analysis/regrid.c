#include "collector/analysis/regrid.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"

#define NO_GRID UINT64_MAX

struct grids {
    uint64_t *items; /* Fewest blocks first. */
    size_t count;
};

struct tl_regrid_kernel {
    bool moved;
    struct grids run;
    uint64_t *base; /* For each of those. */
};

/* The one grid that a kernel has beside some neighbour and grid, on each side. */
struct anchor {
    const struct tl_subject_kernel *kernel; /* The run's. */
    uint64_t grids[2];                      /* The base's and the run's; 0 for none. */
};

struct finding {
    struct tl_arena *arena;
    const struct tl_pairs *pairs;
    struct tl_regrid regrid;
    struct tl_map by_key;
    struct anchor **anchors;
    size_t count;
};

static int fewest_blocks_first(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    int order = TL_COMPARE(tl_grid_blocks(x), tl_grid_blocks(y));
    return order != 0 ? order : TL_COMPARE(x, y);
}

static size_t place_in(struct grids grids, uint64_t grid)
{
    size_t at = 0;
    while (at < grids.count && grids.items[at] != grid)
        at++;
    return at;
}

static struct grids grids_of(struct tl_arena *arena, const struct tl_subject_kernel *kernel)
{
    struct grids grids = {0};
    for (size_t i = 0; i < kernel->count; i++)
        if (place_in(grids, kernel->sites[i]->grid) == grids.count)
            TL_ARENA_PUSH(arena, grids.items, grids.count, kernel->sites[i]->grid);
    tl_sort(grids.items, grids.count, sizeof *grids.items, fewest_blocks_first);
    return grids;
}

/* Options and types leave a grid's meaning alone. Constants and new source may not. */
static bool may_have_moved(const struct tl_subject_kernel *base,
                           const struct tl_subject_kernel *run)
{
    const tl_build *x = base->sites[0]->lead->build, *y = run->sites[0]->lead->build;
    if (x == NULL || y == NULL || x->n_parameters != y->n_parameters)
        return true;
    for (size_t i = 0; i < x->n_parameters; i++)
        if (strcmp(x->parameters[i]->value, y->parameters[i]->value) != 0)
            return true;
    const tl_stage *a = tl_build_stage(x, "python"), *b = tl_build_stage(y, "python");
    return a == NULL || b == NULL || !tl_bytes_equal(a->sha256, b->sha256.data, b->sha256.len);
}

/* Whether the kernels that kept their grids' meaning mostly ran sizes that the base did too. */
static bool sizes_agree(struct finding *f)
{
    double votes = 0;
    for (size_t i = 0; i < f->pairs->run->n_kernels; i++) {
        const struct tl_subject_kernel *run = f->pairs->run->kernels[i];
        const struct tl_subject_kernel *base = f->pairs->of_run[i].other;
        if (base == NULL || f->regrid.kernels[i].moved || run->count == 0 ||
            run->role != TL_ROLE_COMPUTE)
            continue;
        struct grids known = grids_of(f->arena, base);
        /* Many kernels keep their grid at any size, so one that does not counts double. */
        votes += place_in(known, run->sites[0]->grid) < known.count ? 1 : -2;
    }
    return votes >= 0;
}

static void note(struct finding *f, bool of_run, const struct tl_subject_kernel *kernel,
                 uint64_t grid, const struct tl_subject_kernel *neighbour, uint64_t neighbour_grid,
                 uint64_t direction)
{
    if (!of_run) {
        kernel = f->pairs->of_base[kernel->index].other;
        neighbour = f->pairs->of_base[neighbour->index].other;
    }
    if (kernel == NULL || neighbour == NULL || !f->regrid.kernels[kernel->index].moved ||
        f->regrid.kernels[neighbour->index].moved)
        return;
    uint64_t parts[] = {kernel->id, neighbour->id, neighbour_grid};
    uint64_t key = tl_hash(direction, parts, sizeof parts);
    struct anchor *anchor = tl_map_get(&f->by_key, key);
    if (anchor == NULL) {
        anchor = tl_arena_copy(f->arena, &(struct anchor){kernel}, sizeof *anchor);
        tl_map_put(&f->by_key, key, anchor);
        TL_ARENA_PUSH(f->arena, f->anchors, f->count, anchor);
    }
    uint64_t *seen = &anchor->grids[of_run];
    *seen = *seen == 0 || *seen == grid ? grid : NO_GRID;
}

static void find_anchors(struct finding *f, const struct tl_subject *subject, bool of_run)
{
    for (size_t i = 0; i < subject->n_sites; i++) {
        const struct tl_subject_site *s = subject->sites[i];
        if (s->previous == NULL || s->kernel->role == TL_ROLE_COPY)
            continue;
        note(f, of_run, s->kernel, s->grid, s->previous, s->previous_grid, 0);
        note(f, of_run, s->previous, s->previous_grid, s->kernel, s->grid, 1);
    }
}

/* Grids without an anchor follow the others' factor or, if none has one, their order. */
static void fill_in(struct tl_regrid_kernel *k, struct grids base)
{
    double factor = 0;
    for (size_t i = 0; i < k->run.count; i++)
        if (k->base[i] != NO_GRID)
            factor = tl_grid_blocks(k->base[i]) / tl_grid_blocks(k->run.items[i]);
    for (size_t i = 0; i < k->run.count; i++) {
        if (factor == 0)
            k->base[i] = base.count == k->run.count ? base.items[i] : NO_GRID;
        double wanted = factor * tl_grid_blocks(k->run.items[i]);
        for (size_t j = 0; j < base.count && k->base[i] == NO_GRID; j++)
            if (fabs(wanted / tl_grid_blocks(base.items[j]) - 1) < 0.02)
                k->base[i] = base.items[j];
    }
}

struct tl_regrid tl_regrid_find(struct tl_arena *arena, const struct tl_pairs *pairs)
{
    const struct tl_subject *run = pairs->run;
    struct finding f = {
        arena, pairs, {tl_arena_alloc(arena, run->n_kernels * sizeof *f.regrid.kernels)}};
    bool any = false;
    for (size_t i = 0; i < run->n_kernels; i++) {
        struct tl_regrid_kernel *k = &f.regrid.kernels[i];
        k->moved =
            pairs->of_run[i].changed && may_have_moved(pairs->of_run[i].other, run->kernels[i]);
        if (!k->moved)
            continue;
        any = true;
        k->run = grids_of(arena, run->kernels[i]);
        k->base = tl_arena_alloc(arena, k->run.count * sizeof *k->base);
        for (size_t j = 0; j < k->run.count; j++)
            k->base[j] = NO_GRID;
    }
    if (!any || !sizes_agree(&f))
        return f.regrid;
    find_anchors(&f, pairs->base, false);
    find_anchors(&f, run, true);
    for (size_t i = 0; i < f.count; i++) {
        const struct anchor *anchor = f.anchors[i];
        struct tl_regrid_kernel *k = &f.regrid.kernels[anchor->kernel->index];
        size_t at = place_in(k->run, anchor->grids[1]);
        if (at < k->run.count && k->base[at] == NO_GRID && anchor->grids[0] != 0)
            k->base[at] = anchor->grids[0];
    }
    for (size_t i = 0; i < run->n_kernels; i++)
        if (f.regrid.kernels[i].moved)
            fill_in(&f.regrid.kernels[i], grids_of(arena, pairs->of_run[i].other));
    tl_map_free(&f.by_key);
    return f.regrid;
}

uint64_t tl_regrid(struct tl_regrid regrid, const struct tl_subject_kernel *of_run, uint64_t grid)
{
    if (of_run == NULL || !regrid.kernels[of_run->index].moved)
        return grid;
    const struct tl_regrid_kernel *k = &regrid.kernels[of_run->index];
    size_t at = place_in(k->run, grid);
    return at < k->run.count ? k->base[at] : NO_GRID;
}
