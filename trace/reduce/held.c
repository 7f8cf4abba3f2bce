/* trace/reduce/held.c: every launch passes through here, so the common case does no hashing. A job
 * repeats itself, so a launch's form is first compared with the one that came next the last
 * time. */
#include "trace/reduce/held.h"

#include <string.h>

#include "base/hash.h"

enum {
    FORM_AT = offsetof(struct tl_launch, code),
    FORM_BYTES = sizeof(struct tl_launch) - FORM_AT
};

static const char *form_bytes(const struct tl_launch *launch)
{
    return (const char *)launch + FORM_AT;
}

static struct tl_form *find_form(struct tl_held *held, const struct tl_launch *launch)
{
    uint64_t hash = tl_hash(0, form_bytes(launch), FORM_BYTES);
    struct tl_form *form = tl_map_get(&held->forms, hash);
    if (form != NULL)
        return form;
    uint64_t stream = (uint64_t)launch->gpu << 32 | launch->stream;
    const struct tl_form *first_on_stream = tl_map_get(&held->streams, stream);
    form = tl_arena_alloc(&held->arena, sizeof *form);
    *form =
        (struct tl_form){.launch = *launch,
                         .hash = hash,
                         .number = (uint32_t)held->forms.count,
                         .stream_number = first_on_stream != NULL ? first_on_stream->stream_number
                                                                  : (uint32_t)held->streams.count,
                         .last_place = held->repeated_place};
    tl_map_put(&held->forms, hash, form);
    if (first_on_stream == NULL)
        tl_map_put(&held->streams, stream, form);
    return form;
}

struct tl_held_launch *tl_held_add(struct tl_held *held, const struct tl_launch *launch)
{
    size_t place = held->launches.count;
    struct tl_form *form =
        held->repeated_place < place ? held->launches.items[held->repeated_place].form : NULL;
    if (form == NULL || memcmp(form_bytes(&form->launch), form_bytes(launch), FORM_BYTES) != 0) {
        form = find_form(held, launch);
        held->repeated_place = form->last_place;
    }
    held->repeated_place++;
    form->last_place = place;
    TL_VEC_PUSH(&held->launches, ((struct tl_held_launch){.start_ns = launch->start_ns,
                                                          .duration_ns = launch->duration_ns,
                                                          .form = form}));
    return &held->launches.items[place];
}

void tl_held_clear(struct tl_held *held)
{
    held->launches.count = held->repeated_place = 0;
    tl_map_free(&held->forms);
    tl_map_free(&held->streams);
    tl_arena_free(&held->arena);
}

void tl_held_free(struct tl_held *held)
{
    tl_held_clear(held);
    tl_mem_free(held->launches.items);
    *held = (struct tl_held){0};
}
