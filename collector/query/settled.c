/* A loop has settled once every kernel and grid that matters has run twice: until then there are
 * compiles, lazy loading and allocations. That is taken to be over by half the launches. */
#include "collector/query/settled.h"

#include "base/hash.h"
#include "collector/query/aside.h"
#include "proto/columns.h"
#include "trace/reduce/reducer.h"
#include "trace/reduce/sites.h"

enum { LAUNCHES_MAX = 2000000, REPEATS_MIN = 6 };

#define SHARE_THAT_MATTERS 0.002

struct form {
    uint64_t launches, total_ns;
    size_t second; /* Where it came for the second time. */
};

struct settling {
    struct tl_loader *loader;
    struct tl_subject *subject;
    struct tl_map codes, tags;
    struct tl_sites sites;
    struct tl_profile profile;
    TL_VEC(struct tl_launch) launches; /* One source's. */
    TL_VEC(size_t) breaks;             /* Those that follow time that was not observed. */
};

static bool is_trial(const struct settling *s, const struct tl_launch *launch)
{
    const tl_tag *tag = tl_map_get(&s->tags, launch->tag);
    return tag != NULL && tag->trial;
}

static void keep(void *user, const struct tl_launch *launch)
{
    struct settling *s = user;
    if (launch->duration_ns > 0 && !is_trial(s, launch) &&
        tl_map_get(&s->codes, launch->code) != NULL)
        TL_VEC_PUSH(&s->launches, *launch);
}

static size_t first_settled(const struct settling *s)
{
    struct tl_arena arena = {0};
    struct tl_map forms = {0};
    double total_ns = 0;
    size_t first = 0, count = s->launches.count;
    for (size_t i = 0; i < count; i++) {
        const struct tl_launch *launch = &s->launches.items[i];
        const tl_code *code = tl_map_get(&s->codes, launch->code);
        struct form *form = tl_map_entry(
            &forms, tl_hash(tl_hash_text(0, code->name), launch->grid, sizeof launch->grid), &arena,
            sizeof *form);
        form->second = ++form->launches == 2 ? i : form->second;
        form->total_ns += launch->duration_ns;
        total_ns += (double)launch->duration_ns;
    }
    for (size_t i = 0; i < forms.capacity; i++) {
        const struct form *form = forms.slots[i].value;
        if (form != NULL && form->launches >= REPEATS_MIN && form->second < count / 2 &&
            (double)form->total_ns >= SHARE_THAT_MATTERS * total_ns)
            first = TL_MAX(first, form->second);
    }
    tl_map_free(&forms);
    tl_arena_free(&arena);
    return first;
}

static void add_source(struct settling *s)
{
    struct tl_arena arena = {0};
    struct tl_map streams = {0}, gpus = {0};
    size_t first = first_settled(s), passed = 0;
    for (size_t i = 0; i < s->launches.count; i++) {
        for (; passed < s->breaks.count && s->breaks.items[passed] <= i; passed++)
            tl_map_free(&gpus);
        const struct tl_launch *launch = &s->launches.items[i];
        struct tl_previous *previous = tl_map_entry(
            &streams, (uint64_t)launch->gpu << 32 | launch->stream, &arena, sizeof *previous);
        if (i >= first) {
            tl_activity_add(
                &s->subject->activity,
                tl_activity_advance(tl_map_entry(&gpus, launch->gpu, &arena, sizeof(uint64_t)),
                                    launch));
            tl_rollup_add(
                tl_profile_at(&s->profile, tl_sites_find(&s->sites, launch, previous, false)->id),
                launch->duration_ns, launch->bytes);
        }
        if (i == first)
            s->subject->start_ns = TL_MAX(s->subject->start_ns, launch->start_ns);
        tl_previous_follow(previous, launch, tl_map_get(&s->codes, launch->code));
    }
    s->launches.count = s->breaks.count = 0;
    tl_map_free(&streams);
    tl_map_free(&gpus);
    tl_arena_free(&arena);
}

static void read_pages(struct settling *s, struct tl_query *query)
{
    tl_launches_request request = TL_PB(LAUNCHES_REQUEST__INIT);
    ProtobufCBinaryData source = {0};
    request.run = s->loader->record->run->name;
    do {
        tl_launches_response *page = TL_NEW(query->arena, launches_response);
        tl_reader_launches(query->reader, &request, query->arena, page);
        for (size_t i = 0; i < page->n_codes; i++)
            tl_map_put(&s->codes, page->codes[i]->id, page->codes[i]);
        for (size_t i = 0; i < page->n_tags; i++)
            tl_map_put(&s->tags, page->tags[i]->id, page->tags[i]);
        for (size_t i = 0; i < page->n_parts && page->parts[i]->stretch != NULL; i++) {
            if (source.len > 0 && !tl_bytes_equal(page->parts[i]->source, source.data, source.len))
                add_source(s);
            source = page->parts[i]->source;
            if (page->parts[i]->stretch->after_break)
                TL_VEC_PUSH(&s->breaks, s->launches.count);
            ProtobufCBinaryData columns = page->parts[i]->stretch->columns;
            tl_columns_decode(tl_cursor_of(columns.data, columns.len), keep, s);
        }
        request.after = page->next;
    } while (request.after.len > 0);
    add_source(s);
}

/* What no launch tells of. */
static bool add_unseen(void *subject, struct tl_cursor packed)
{
    struct tl_activity activity = tl_profile_read_activity(&packed);
    activity.observed_ns = activity.busy_ns = 0;
    tl_activity_add(&((struct tl_subject *)subject)->activity, activity);
    return !packed.failed;
}

bool tl_read_settled(struct tl_loader *loader, struct tl_subject *subject)
{
    if (loader->record->launches_stored > LAUNCHES_MAX)
        return false;
    for (size_t i = 0; i < loader->sources.count; i++)
        if (loader->sources.items[i]->launches_raw < loader->sources.items[i]->launches_stored)
            return false;
    struct settling s = {loader, subject, .sites.sites_max = TL_SITES_MAX_DEFAULT};
    struct tl_query aside = tl_aside_begin(loader->query);
    read_pages(&s, &aside);
    tl_aside_end(loader->query, &aside);
    tl_reader_profiles(
        loader->query->reader,
        (struct tl_profile_scan){
            loader->record, TL_TABLE_RUN_CODES, NULL, {0, TL_SPAN_END}, add_unseen, subject});
    for (size_t i = 0; i < s.profile.entries.count; i++) {
        const struct tl_profile_entry *site = s.profile.entries.items[i];
        const struct tl_launched *launched = tl_loader_resolve(
            loader, tl_message_copy(subject->arena, tl_map_get(&s.sites.by_id, site->id)));
        if (launched != NULL)
            tl_subject_add(subject, launched, &site->rollup);
    }
    tl_subject_finish(subject);
    subject->has_start_up = false;
    tl_mem_free(s.launches.items);
    tl_mem_free(s.breaks.items);
    tl_profile_free(&s.profile);
    tl_sites_free(&s.sites);
    tl_map_free(&s.codes);
    tl_map_free(&s.tags);
    return true;
}
