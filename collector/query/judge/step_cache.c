/* A file holds a struct head, and then each group's entries: a packed site and a packed rollup,
 * each after its length. They keep their order, so that a view is the same with and without the
 * cache. Only the release that wrote a file reads it, so the head is stored as it lies in memory.
 */
#include "collector/query/judge/step_cache.h"

#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "collector/query/run_cache.h"

/* Fewer launches take about 2 ms to sum. */
enum { LAUNCHES_MIN = 5000 };

struct head {
    uint64_t content, start_ns, ragged, has_stepless_source;
    struct {
        double steps;
        uint64_t entries;
        struct tl_busy_time time;
        struct tl_step_variance variance;
    } groups[TL_ALL_STEPS + 1];
};

static bool may_be_cached(const struct tl_loader *loader)
{
    return loader->query->cache_dir != NULL && loader->record->sources_running == 0 &&
           loader->record->launches_stored >= LAUNCHES_MIN;
}

static const char *part_of(struct tl_arena *arena, const struct tl_profile_view *view)
{
    const tl_source *source = view->source;
    return source == NULL ? "steps"
                          : tl_arena_printf(arena, "steps-%016" PRIx64,
                                            tl_hash(0, source->id.data, source->id.len));
}

static bool read_entry(struct tl_loader *loader, struct tl_arena *arena, struct tl_cursor *in,
                       struct tl_summed_steps *sums, struct tl_profile *profile)
{
    struct tl_cursor packed = tl_cursor_take(in, tl_cursor_varint(in));
    struct tl_cursor rollup = tl_cursor_take(in, tl_cursor_varint(in));
    const tl_site *site =
        in->failed ? NULL : tl_message_unpack(arena, TL_TYPE(site), packed.at, packed.left);
    if (site == NULL)
        return false;
    if (tl_map_get(&sums->sites, site->id) == NULL) {
        const struct tl_resolved_site *resolved = tl_loader_resolve(loader, site);
        if (resolved == NULL)
            return false;
        tl_map_put(&sums->sites, site->id, (void *)resolved);
    }
    return tl_rollup_decode(tl_profile_at(profile, site->id), rollup);
}

static bool unpack(struct tl_loader *loader, struct tl_arena *arena, struct tl_cursor in,
                   struct tl_summed_steps *sums)
{
    struct head head;
    struct tl_cursor first = tl_cursor_take(&in, sizeof head);
    if (in.failed)
        return false;
    memcpy(&head, first.at, sizeof head);
    if (head.content != tl_run_cache_content(loader->record))
        return false;
    sums->start_ns = head.start_ns;
    sums->ragged = head.ragged;
    sums->has_stepless_source = head.has_stepless_source;
    for (size_t i = 0; i <= TL_ALL_STEPS; i++) {
        struct tl_step_group *group = &sums->groups[i];
        group->steps = head.groups[i].steps;
        group->variance = head.groups[i].variance;
        tl_activity_add_busy(&group->whole.activity, head.groups[i].time);
        for (uint64_t j = 0; j < head.groups[i].entries; j++)
            if (!read_entry(loader, arena, &in, sums, &group->whole))
                return false;
    }
    return in.left == 0;
}

bool tl_step_cache_load(struct tl_loader *loader, const struct tl_profile_view *view,
                        struct tl_summed_steps *sums)
{
    struct tl_buf file = {0};
    bool is_loaded = may_be_cached(loader) &&
                     tl_run_cache_read(loader->query, loader->record,
                                       part_of(loader->query->arena, view), &file) &&
                     unpack(loader, view->arena, tl_cursor_of(file.data, file.size), sums);
    if (!is_loaded)
        tl_summed_steps_free(sums);
    tl_buf_free(&file);
    return is_loaded;
}

/* Appends the length and content of `item`, and empties it. */
static void move_item(struct tl_buf *item, struct tl_buf *out)
{
    tl_buf_varint(out, item->size);
    tl_buf_append(out, item->data, item->size);
    item->size = 0;
}

void tl_step_cache_save(struct tl_loader *loader, const struct tl_profile_view *view,
                        const struct tl_summed_steps *sums)
{
    if (!may_be_cached(loader) || sums->launches < LAUNCHES_MIN)
        return;
    struct head head = {.content = tl_run_cache_content(loader->record),
                        .start_ns = sums->start_ns,
                        .ragged = sums->ragged,
                        .has_stepless_source = sums->has_stepless_source};
    struct tl_buf out = {0}, item = {0};
    tl_buf_append(&out, &head, sizeof head);
    for (size_t i = 0; i <= TL_ALL_STEPS; i++) {
        const struct tl_profile *whole = &sums->groups[i].whole;
        head.groups[i].steps = sums->groups[i].steps;
        head.groups[i].entries = whole->entries.count;
        head.groups[i].time = (struct tl_busy_time){.observed_ns = whole->activity.observed_ns,
                                                    .busy_ns = whole->activity.busy_ns};
        head.groups[i].variance = sums->groups[i].variance;
        for (size_t j = 0; j < whole->entries.count; j++) {
            const struct tl_profile_entry *entry = whole->entries.items[j];
            const struct tl_resolved_site *resolved = tl_map_get(&sums->sites, entry->id);
            tl_message_pack(resolved->site, &item);
            move_item(&item, &out);
            tl_rollup_encode(&entry->rollup, &item);
            move_item(&item, &out);
        }
    }
    memcpy(out.data, &head, sizeof head);
    tl_run_cache_write(loader->query, loader->record, part_of(loader->query->arena, view), &out);
    tl_buf_free(&item);
    tl_buf_free(&out);
}
