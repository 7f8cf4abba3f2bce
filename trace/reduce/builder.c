/* trace/reduce/builder.c: every launch passes through here, so the common case does no hashing: a
 * training loop repeats itself, and each cache entry remembers which entry followed it last
 * time. */
#include "trace/reduce/builder.h"

#include <assert.h>
#include <string.h>

#include "base/hash.h"
#include "model/columns.h"

/* Upper bounds on packed sizes. A launch adds at most one bucket to one sketch. */
enum { ENTRY_BYTES = 8, WINDOW_BYTES = 96, ROLLUP_BYTES = 120, BUCKET_BYTES = 3 };

/* One site on one GPU. In a ragged job, many cache entries share it. */
struct open_site {
    struct tl_profile *profile; /* These two are NULL until it is used in the open window. */
    struct tl_rollup *rollup;
    uint32_t last_duration; /* Its latest in `durations`, counted from 1; or 0. */
    struct tl_site_key key;
};

/* A cache entry for all launches with one form and predecessor. They keep their site until the
 * batch ends, even if their code's sites are coarsened meanwhile. */
struct cached {
    struct tl_site_assignment assignment;
    uint64_t blocks;
    uint32_t raw_form; /* Its number in the columns. */
    struct open_site *open;
    struct cached *next; /* The entry that followed this one the last time. */
    const struct tl_form *form;
    struct tl_previous previous;
};

/* The durations of the open window, as a linked list for each site. Sketches are made only
 * when the window closes, which is cheaper than keeping them sorted. */
struct duration {
    uint32_t bucket, before; /* `before` is the site's previous duration, from 1; or 0. */
};

struct open_window {
    uint32_t gpu;
    struct tl_profile profile;
};

struct tl_builder {
    const struct tl_codes *codes;
    struct tl_sites *sites;
    struct tl_columns *columns; /* NULL without raw launches. */
    struct tl_arena arena;
    tl_batch *batch;
    struct tl_map cache, open_sites, included_codes, included_sites, included_tags;
    uint64_t window_ns;
    TL_VEC(struct open_window *) open; /* One for each GPU with launches in that window. */
    TL_VEC(struct open_site *) used;   /* The sites with launches in that window. */
    TL_VEC(struct duration) durations;
    struct cached *last;
    struct tl_histogram histogram;
    size_t size_max;
};

struct tl_builder *tl_builder_new(const struct tl_codes *codes, struct tl_sites *sites,
                                  bool keep_raw)
{
    struct tl_builder *builder = tl_mem_calloc(1, sizeof *builder);
    builder->codes = codes;
    builder->sites = sites;
    builder->columns = keep_raw ? tl_columns_new() : NULL;
    builder->batch = TL_NEW(&builder->arena, batch);
    return builder;
}

static void include_code(struct tl_builder *builder, uint64_t id)
{
    tl_code *code = tl_codes_get(builder->codes, id);
    if (code == NULL || tl_map_get(&builder->included_codes, id) != NULL)
        return;
    tl_map_put(&builder->included_codes, id, code);
    TL_APPEND(&builder->arena, builder->batch, codes, code);
    builder->size_max += protobuf_c_message_get_packed_size(&code->base) + ENTRY_BYTES;
}

static void include_tag(struct tl_builder *builder, tl_tag *tag)
{
    if (tag == NULL || tl_map_get(&builder->included_tags, tag->id) != NULL)
        return;
    tl_map_put(&builder->included_tags, tag->id, tag);
    TL_APPEND(&builder->arena, builder->batch, tags, tag);
    builder->size_max += protobuf_c_message_get_packed_size(&tag->base) + ENTRY_BYTES;
}

static void include_site(struct tl_builder *builder, const struct tl_site_key *key)
{
    if (tl_map_get(&builder->included_sites, key->id) != NULL)
        return;
    tl_site *site = tl_site_message(&builder->arena, key);
    tl_map_put(&builder->included_sites, site->id, site);
    TL_APPEND(&builder->arena, builder->batch, sites, site);
    builder->size_max += protobuf_c_message_get_packed_size(&site->base) + ENTRY_BYTES;
    tl_tag *tag = tl_codes_get_tag(builder->codes, site->tag);
    include_tag(builder,
                tag != NULL ? tag : tl_codes_get_tag(&builder->sites->scope_tags, site->tag));
    include_code(builder, site->code);
    include_code(builder, site->previous_code);
}

static struct cached *look_up(struct tl_builder *builder, const struct tl_held_launch *held,
                              const struct tl_previous *previous)
{
    uint64_t hash = tl_hash(held->form->hash, previous, sizeof *previous);
    struct cached *cached = tl_map_get(&builder->cache, hash);
    if (cached == NULL) {
        const struct tl_launch *launch = tl_held_launch_whole(held);
        tl_tag *tag = tl_codes_get_tag(builder->codes, launch->tag);
        struct tl_site_key site = tl_sites_assign(builder->sites, launch, previous, tag);
        include_tag(builder, tag);
        cached = tl_arena_alloc(&builder->arena, sizeof *cached);
        size_t known = builder->open_sites.count;
        cached->open = tl_map_entry(&builder->open_sites, site.id + launch->gpu, &builder->arena,
                                    sizeof *cached->open);
        if (builder->open_sites.count > known) {
            cached->open->key = site;
            include_site(builder, &site);
        }
        cached->assignment =
            (struct tl_site_assignment){.site = &cached->open->key,
                                        .code = tl_codes_get(builder->codes, launch->code),
                                        .is_trial = tag != NULL && tag->trial};
        assert(cached->assignment.code != NULL);
        cached->blocks = tl_site_blocks(&site, launch);
        cached->form = held->form;
        cached->previous = *previous;
        /* A form gets a number for each predecessor, which tells apart matmuls of one grid. Sharing
         * numbers saves a seventh in a job of a few kernels, and costs a fine-tune as much. */
        if (builder->columns != NULL)
            cached->raw_form = tl_columns_add_form(builder->columns, launch);
        tl_map_put(&builder->cache, hash, cached);
    }
    return cached;
}

static struct cached *cached_for(struct tl_builder *builder, const struct tl_held_launch *launch,
                                 const struct tl_previous *previous)
{
    struct cached *last = builder->last, *next = last != NULL ? last->next : NULL;
    if (next == NULL || next->form != launch->form ||
        memcmp(&next->previous, previous, sizeof *previous) != 0)
        next = look_up(builder, launch, previous);
    if (last != NULL)
        last->next = next;
    return builder->last = next;
}

static void make_sketches(struct tl_builder *builder)
{
    struct tl_sketch sketch = {0};
    for (size_t i = 0; i < builder->used.count; i++) {
        struct open_site *site = builder->used.items[i];
        for (uint32_t at = site->last_duration; at > 0;
             at = builder->durations.items[at - 1].before)
            tl_histogram_add(
                &builder->histogram,
                (struct tl_bucket){.index = builder->durations.items[at - 1].bucket, .count = 1});
        tl_histogram_move(&builder->histogram, &sketch);
        tl_sketch_merge(&site->rollup->sketch, &sketch);
        site->rollup = NULL;
        site->last_duration = 0;
    }
    builder->used.count = builder->durations.count = 0;
    tl_sketch_free(&sketch);
}

static void close_windows(struct tl_builder *builder)
{
    struct tl_buf packed = {0};
    make_sketches(builder);
    for (size_t i = 0; i < builder->open.count; i++) {
        struct open_window *open = builder->open.items[i];
        packed.size = 0;
        tl_profile_encode(&open->profile, &packed);
        tl_profile_free(&open->profile);
        tl_window *window = TL_NEW(&builder->arena, window);
        window->start_ns = builder->window_ns;
        window->gpu = open->gpu;
        window->rollups = tl_bytes_copy(&builder->arena, packed.data, packed.size);
        TL_APPEND(&builder->arena, builder->batch, windows, window);
    }
    builder->open.count = 0;
    tl_buf_free(&packed);
}

static struct tl_profile *open_window(struct tl_builder *builder, uint32_t gpu)
{
    for (size_t i = 0; i < builder->open.count; i++)
        if (builder->open.items[i]->gpu == gpu)
            return &builder->open.items[i]->profile;
    struct open_window *open = tl_arena_alloc(&builder->arena, sizeof *open);
    open->gpu = gpu;
    TL_VEC_PUSH(&builder->open, open);
    builder->size_max += WINDOW_BYTES;
    return &open->profile;
}

static void add_raw(struct tl_builder *builder, uint32_t form, const struct tl_held_launch *launch)
{
    tl_launch_chunk *raw = builder->batch->raw;
    if (raw == NULL) {
        raw = builder->batch->raw = TL_NEW(&builder->arena, stretch);
        raw->start_ns = launch->start_ns;
    }
    raw->end_ns = TL_MAX(raw->end_ns, launch->start_ns + launch->duration_ns);
    raw->launches++;
    tl_columns_add(builder->columns, form, launch->start_ns, launch->duration_ns);
}

static void move_to(struct tl_builder *builder, uint64_t at_ns)
{
    if (at_ns - builder->window_ns >= TL_WINDOW_NS) {
        close_windows(builder);
        builder->window_ns = tl_window_of(at_ns);
    }
}

/* The launch's entry, with its rollup in the open window. */
static inline struct cached *use_entry(struct tl_builder *builder,
                                       const struct tl_held_launch *launch,
                                       const struct tl_previous *previous)
{
    struct cached *cached = cached_for(builder, launch, previous);
    struct open_site *site = cached->open;
    if (site->rollup == NULL) {
        TL_VEC_PUSH(&builder->used, site);
        site->profile = open_window(builder, launch->form->launch.gpu);
        site->rollup = tl_profile_at(site->profile, cached->assignment.site->id);
        builder->size_max += ROLLUP_BYTES;
    }
    return cached;
}

const struct tl_site_assignment *tl_builder_add(struct tl_builder *builder,
                                                const struct tl_held_launch *launch,
                                                const struct tl_previous *previous,
                                                struct tl_busy_time activity)
{
    move_to(builder, launch->start_ns);
    struct cached *cached = use_entry(builder, launch, previous);
    tl_rollup_count(cached->open->rollup, launch->duration_ns, launch->form->launch.bytes);
    tl_activity_add_busy(&cached->open->profile->activity, activity);
    builder->size_max += BUCKET_BYTES;

    tl_batch *batch = builder->batch;
    if (launch->duration_ns > 0) {
        cached->open->rollup->blocks += cached->blocks;
        TL_VEC_PUSH(&builder->durations,
                    ((struct duration){.bucket = tl_bucket_of(launch->duration_ns),
                                       .before = cached->open->last_duration}));
        cached->open->last_duration = (uint32_t)builder->durations.count;
        batch->start_ns = batch->start_ns > 0 ? batch->start_ns : launch->start_ns;
        batch->end_ns = TL_MAX(batch->end_ns, launch->start_ns + launch->duration_ns);
    }
    if (builder->columns != NULL)
        add_raw(builder, cached->raw_form, launch);
    return &cached->assignment;
}

void tl_builder_mark_slowed(struct tl_builder *builder)
{
    tl_launch_chunk *raw = builder->batch->raw;
    if (raw == NULL)
        return;
    raw->slowed_first = raw->slowed_end > 0 ? raw->slowed_first : raw->launches - 1;
    raw->slowed_end = raw->launches;
}

void tl_builder_add_rest(struct tl_builder *builder, const struct tl_held_launch *first,
                         uint64_t count, const struct tl_previous *previous,
                         struct tl_busy_time activity)
{
    assert(builder->columns == NULL);
    struct tl_held_launch second = *first;
    second.start_ns += first->duration_ns;
    struct cached *cached = use_entry(builder, &second, previous);
    struct tl_bucket bucket = {.index = tl_bucket_of(first->duration_ns), .count = count};
    struct tl_rollup rest = {.untimed = count};
    if (first->duration_ns > 0) {
        rest = (struct tl_rollup){.timed = count,
                                  .total_ns = count * first->duration_ns,
                                  .min_ns = first->duration_ns,
                                  .max_ns = first->duration_ns,
                                  .blocks = count * cached->blocks,
                                  .sketch = {.items = &bucket, .count = 1}};
        builder->batch->end_ns = TL_MAX(builder->batch->end_ns, second.start_ns + rest.total_ns);
    }
    rest.bytes = count * first->form->launch.bytes;
    tl_rollup_merge(cached->open->rollup, &rest);
    tl_activity_add_busy(&cached->open->profile->activity, activity);
    builder->size_max += BUCKET_BYTES + TL_VARINT_BYTES_MAX;
}

void tl_builder_add_activity(struct tl_builder *builder, uint64_t at_ns, uint32_t gpu,
                             struct tl_activity activity)
{
    move_to(builder, at_ns);
    tl_activity_add(&open_window(builder, gpu)->activity, activity);
}

void tl_builder_add_extrapolated(struct tl_builder *builder, uint64_t at_ns, uint32_t gpu,
                                 const struct tl_site_key *site,
                                 struct tl_extrapolated extrapolated)
{
    move_to(builder, at_ns);
    include_site(builder, site);
    tl_rollup_merge(tl_profile_at(open_window(builder, gpu), site->id),
                    &(struct tl_rollup){.extrapolated = extrapolated});
    builder->size_max += ROLLUP_BYTES;
    tl_batch *batch = builder->batch;
    batch->start_ns = batch->start_ns > 0 ? TL_MIN(batch->start_ns, at_ns) : at_ns;
    batch->end_ns = TL_MAX(batch->end_ns, at_ns);
}

size_t tl_builder_size_max(const struct tl_builder *builder)
{
    return builder->size_max + (builder->columns ? tl_columns_size_max(builder->columns) : 0);
}

tl_batch *tl_builder_finish(struct tl_builder *builder)
{
    close_windows(builder);
    if (builder->batch->raw != NULL) {
        struct tl_buf packed = {0};
        tl_columns_finish(builder->columns, &packed);
        builder->batch->raw->columns = tl_bytes_copy(&builder->arena, packed.data, packed.size);
        assert(packed.size <= tl_columns_size_max(builder->columns));
        tl_buf_free(&packed);
    }
    return builder->batch;
}

void tl_builder_free(struct tl_builder *builder)
{
    tl_columns_free(builder->columns);
    tl_map_free(&builder->cache);
    tl_map_free(&builder->open_sites);
    tl_map_free(&builder->included_codes);
    tl_map_free(&builder->included_sites);
    tl_map_free(&builder->included_tags);
    tl_mem_free(builder->open.items);
    tl_mem_free(builder->used.items);
    tl_mem_free(builder->durations.items);
    tl_arena_free(&builder->arena);
    tl_mem_free(builder);
}
