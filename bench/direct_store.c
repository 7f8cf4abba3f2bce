/* Batches are written many at a time, since each write waits for the disk. */
#include "bench/direct_store.h"

#include "collector/query/query.h"

static void write_batches(struct tl_direct_store *s)
{
    if (s->rc == TL_OK && s->count > 0)
        s->rc = tl_store_ingest(s->store, s->items, s->count, 0, false, &s->err);
    for (size_t i = 0; s->rc == TL_OK && i < s->count; i++)
        if ((s->rc = s->items[i]->verdict) != TL_OK)
            s->err = s->items[i]->reason;
    s->count = 0;
}

void tl_direct_store_add(void *store, const tl_batch *batch)
{
    struct tl_direct_store *s = store;
    struct tl_cursor packed = tl_message_bytes(&s->arena, batch);
    struct tl_ingest_item item = {.batch = tl_bytes_copy(&s->arena, packed.at, packed.left),
                                  .arrived_ns = tl_clock_wall_ns()};
    s->items[s->count++] = tl_arena_copy(&s->arena, &item, sizeof item);
    if (s->count == TL_BATCHES_IN_A_WRITE)
        write_batches(s);
}

const tl_regressions_response *tl_direct_store_regressions(struct tl_direct_store *s,
                                                           const char *run)
{
    static const struct tl_policies POLICIES;
    write_batches(s);
    tl_coverage *missing;
    struct tl_query query = {.reader = tl_store_read(s->store, &s->arena, &missing),
                             .arena = &s->arena,
                             .err = &s->err,
                             .policies = &POLICIES,
                             .store = s->store,
                             .clock = &TL_SYSTEM_CLOCK};
    tl_regressions_request *request = TL_NEW(&s->arena, regressions_request);
    tl_regressions_response *answer = TL_NEW(&s->arena, regressions_response);
    request->filter = TL_NEW(&s->arena, filter);
    request->filter->run = (char *)run;
    if (s->rc == TL_OK)
        s->rc = tl_query_regressions(&query, request, answer);
    answer = tl_message_copy(&s->arena, answer);
    if (tl_reader_close(query.reader, &s->err) != TL_OK)
        s->rc = TL_IO;
    return answer;
}
