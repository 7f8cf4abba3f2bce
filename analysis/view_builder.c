/* Rollups of the same site are merged while the view is built. Finishing reduces each merged rollup
 * to its statistics, and then works out the view's loop and whether it is ragged. */
#include "analysis/view_builder.h"

#include <assert.h>
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "analysis/collectives/totals.h"
#include "analysis/sizes.h"
#include "analysis/step_count.h"
#include "base/hash.h"
#include "base/text.h"
#include "trace/builds.h"

struct pending {
    struct tl_view_site *site;
    struct tl_rollup rollup;
    uint64_t main_site_ns;
};

/* Hashes a name without the number that Inductor appends, as in triton_poi_fused_add_7. That number
 * changes whenever the graph does. */
static uint64_t stem_of(const char *name)
{
    size_t length = strlen(name), stem = length;
    while (stem > 0 && isdigit((unsigned char)name[stem - 1]))
        stem--;
    bool numbered = tl_text_starts(name, "triton_") && name[stem - 1] == '_';
    return tl_hash(0, name, numbered ? stem : length);
}

static struct tl_view_kernel *kernel_named(struct tl_profile_view *view, const tl_code *code)
{
    uint64_t id = tl_hash(0, code->name, strlen(code->name));
    struct tl_view_kernel *kernel = tl_map_get(&view->kernels_by_id, id);
    if (kernel != NULL)
        return kernel;
    kernel = tl_arena_alloc(view->arena, sizeof *kernel);
    *kernel = (struct tl_view_kernel){
        .index = view->n_kernels, .name = code->name, .id = id, .stem = stem_of(code->name)};
    tl_map_put(&view->kernels_by_id, id, kernel);
    TL_ARENA_PUSH(view->arena, view->kernels, view->n_kernels, kernel);
    return kernel;
}

/* A ragged job has many sites for each code, and names are long. */
static struct tl_view_kernel *kernel_of(struct tl_profile_view *view, const tl_code *code)
{
    struct tl_view_kernel *kernel = tl_map_get(&view->kernels_by_name_at, (uintptr_t)code->name);
    if (kernel == NULL)
        tl_map_put(&view->kernels_by_name_at, (uintptr_t)code->name,
                   kernel = kernel_named(view, code));
    return kernel;
}

static struct tl_view_site site_of(struct tl_profile_view *view,
                                   const struct tl_resolved_site *resolved,
                                   const struct tl_rollup *rollup)
{
    const tl_site *site = resolved->site;
    bool is_copy = resolved->code->kind != TL_PB(CODE__KIND__KERNEL);
    struct tl_view_site found = {
        .index = view->n_sites,
        .kernel = kernel_of(view, resolved->code),
        .previous = resolved->previous != NULL ? kernel_of(view, resolved->previous) : NULL,
        .previous_grid = tl_grid_pack(site->previous_grid, site->n_previous_grid),
        .is_range = site->detail == TL_PB(SITE__DETAIL__SIZE_RANGE),
        .size[TL_BY_SHAPES] = tl_size_of_shapes(resolved->shapes, resolved->type.class),
        .main_site = resolved};
    found.kernel->type = resolved->type;
    found.kernel->role = is_copy                                       ? TL_ROLE_COPY
                         : resolved->type.class == TL_CLASS_COLLECTIVE ? TL_ROLE_COLLECTIVE
                                                                       : TL_ROLE_COMPUTE;
    if (found.is_range) {
        found.size[TL_BY_GRID] = tl_size_of_range(rollup);
    } else {
        found.grid = is_copy ? site->bytes : tl_grid_pack(site->grid, site->n_grid);
        found.size[TL_BY_GRID] =
            is_copy || found.grid == 0 ? (double)found.grid : tl_grid_blocks(found.grid);
    }
    return found;
}

struct tl_view_site *tl_profile_view_add(struct tl_profile_view *view,
                                         const struct tl_resolved_site *resolved,
                                         const struct tl_rollup *rollup)
{
    assert(view->pending.count == view->n_sites); /* The view is not finished yet. */
    struct tl_view_site found = site_of(view, resolved, rollup);
    uint64_t parts[] = {found.kernel->id,
                        found.is_range ? ~(uint64_t)ilogb(fmax(1, found.size[TL_BY_GRID]))
                                       : found.grid,
                        found.previous != NULL ? found.previous->id : 0, found.previous_grid,
                        (uint64_t)fmin(found.size[TL_BY_SHAPES], 0x1p63)};
    uint64_t key = tl_hash(0, parts, sizeof parts);
    struct pending *pending = tl_map_get(&view->pending, key);
    if (pending == NULL) {
        pending = tl_mem_calloc(1, sizeof *pending);
        pending->site = tl_arena_copy(view->arena, &found, sizeof found);
        tl_map_put(&view->pending, key, pending);
        TL_ARENA_PUSH(view->arena, view->sites, view->n_sites, pending->site);
        TL_ARENA_PUSH(view->arena, found.kernel->sites, found.kernel->count, pending->site);
    }
    tl_rollup_merge(&pending->rollup, rollup);
    if (found.kernel->role == TL_ROLE_COLLECTIVE)
        tl_collective_totals_add(view, resolved, found.size[TL_BY_GRID], rollup);
    if (rollup->total_ns > pending->main_site_ns) {
        pending->main_site_ns = rollup->total_ns;
        pending->site->main_site = resolved;
    }
    return pending->site;
}

static int costliest_first(const void *a, const void *b)
{
    const struct tl_view_site *x = *(struct tl_view_site *const *)a;
    const struct tl_view_site *y = *(struct tl_view_site *const *)b;
    int order = TL_COMPARE(y->times.total_ns, x->times.total_ns);
    return order != 0 ? order : TL_COMPARE(x->index, y->index);
}

void tl_profile_view_finish(struct tl_profile_view *view)
{
    for (size_t i = 0; i < view->pending.capacity; i++) {
        struct pending *pending = view->pending.slots[i].value;
        if (pending == NULL)
            continue;
        pending->site->times = tl_duration_stats_of(&pending->rollup);
        if (pending->site->is_range)
            pending->site->size[TL_BY_GRID] = tl_size_of_range(&pending->rollup);
        pending->site->kernel->untimed += (double)pending->rollup.untimed;
        tl_rollup_free(&pending->rollup);
        tl_mem_free(pending);
    }
    for (size_t i = 0; i < view->n_kernels; i++) {
        struct tl_view_kernel *kernel = view->kernels[i];
        tl_sort(kernel->sites, kernel->count, sizeof *kernel->sites, costliest_first);
        for (size_t j = 0; j < kernel->count; j++) {
            const struct tl_duration_stats *times = &kernel->sites[j]->times;
            kernel->launches += times->launches;
            kernel->total_ns += times->total_ns;
            kernel->typical_ns += times->launches * times->typical_ns;
        }
        for (enum tl_size_by by = 0; by < TL_SIZE_WAYS; by++)
            kernel->mean_size[by] = tl_mean_size(kernel, by);
        view->role_ns[kernel->role] += kernel->total_ns;
        view->idle_unknown |= kernel->untimed > kernel->launches / 100;
    }
    view->gpus = fmax(1, view->gpus);
    tl_collective_totals_finish(view);
    view->loop = tl_loop_of(view);
    tl_find_raggedness(view);
    tl_map_free(&view->pending);
    tl_map_free(&view->kernels_by_name_at);
    tl_map_free(&view->kernels_by_id);
}

struct tl_profile_view *tl_profile_view_of_builds(struct tl_arena *arena, tl_build *const *builds,
                                                  size_t count)
{
    struct tl_profile_view *view = tl_arena_alloc(arena, sizeof *view);
    view->arena = arena;
    for (size_t i = 0; i < count; i++) {
        tl_code *code = TL_NEW(arena, code);
        code->name = builds[i]->name;
        code->constants = tl_build_config(arena, builds[i]);
        code->registers = builds[i]->registers;
        code->shared_bytes = builds[i]->shared_bytes;
        struct tl_resolved_site resolved = {
            .site = TL_NEW(arena, site), .code = code, .build = builds[i]};
        /* No grid is known. With the build's id in its place, unlike builds never seem to share
         * one. */
        struct tl_view_site site = {.kernel = kernel_named(view, code),
                                    .grid = builds[i]->id,
                                    .main_site = tl_arena_copy(arena, &resolved, sizeof resolved)};
        TL_ARENA_PUSH(arena, site.kernel->sites, site.kernel->count,
                      tl_arena_copy(arena, &site, sizeof site));
    }
    tl_map_free(&view->kernels_by_id);
    return view;
}
