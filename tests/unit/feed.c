/* Feeds made-up launches to a reducer and keeps its batches; see feed.h. */
#include "tests/unit/feed.h"

#include "base/text.h"
#include "tests/unit/unit.h"

static void keep(void *user, const tl_batch *batch)
{
    struct feed *feed = user;
    assert_in_range(protobuf_c_message_get_packed_size(&batch->base), 1, TL_BATCH_BYTES_MAX);
    TL_ARENA_PUSH(&unit_arena, feed->batches, feed->count, tl_message_copy(&unit_arena, batch));
}

struct feed *feed_open(const char *run, size_t sites_max)
{
    struct feed *feed = tl_arena_alloc(&unit_arena, sizeof *feed);
    /* Sources are read in order of id, so random ids would make a failure hard to repeat. */
    static uint64_t feeds;
    struct tl_id id = {0};
    feeds++;
    tl_id_mix(&id, &feeds, sizeof feeds);
    feed->source = TL_NEW(&unit_arena, source);
    feed->source->id = tl_bytes_copy(&unit_arena, &id, sizeof id);
    feed->source->run = tl_arena_strdup(&unit_arena, run);
    feed->source->started_ns = FEED_START_NS;
    feed->reducer = tl_reducer_new((struct tl_reducer_setup){.stream = id,
                                                             .source = feed->source,
                                                             .codes = &feed->codes,
                                                             .sites_max = sites_max,
                                                             .emit = keep,
                                                             .user = feed});
    return feed;
}

uint64_t feed_add(struct feed *feed, const char *name, struct tl_launch launch)
{
    tl_code code = TL_PB(CODE__INIT);
    code.kind =
        tl_text_starts(name, "Memset") ? TL_PB(CODE__KIND__MEMSET) : TL_PB(CODE__KIND__KERNEL);
    code.name = (char *)name;
    launch.code = tl_codes_add(&feed->codes, &code);
    tl_reducer_add(feed->reducer, &launch);
    tl_reducer_set_seen(feed->reducer, ++feed->seen);
    return launch.code;
}

void feed_close(struct feed *feed)
{
    tl_reducer_flush(feed->reducer, true, TL_PB(SOURCE__END__FINISHED));
    tl_reducer_free(feed->reducer);
    tl_codes_free(&feed->codes);
}
