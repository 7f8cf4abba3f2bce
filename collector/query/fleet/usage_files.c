/* A run's usage is a packed RunUsage in its main file. */
#include "collector/query/fleet/usage_files.h"

#include "collector/query/run_cache.h"

tl_run_usage *tl_usage_load(struct tl_query *query, const tl_run_record *record)
{
    struct tl_buf packed = {0};
    tl_run_usage *usage =
        tl_run_cache_read(query, record, NULL, &packed)
            ? tl_message_unpack(query->arena, TL_TYPE(run_usage), packed.data, packed.size)
            : NULL;
    tl_buf_free(&packed);
    return usage;
}

bool tl_usage_is_current(const tl_run_usage *usage, const tl_run_record *record)
{
    return usage != NULL && usage->content == tl_run_cache_content(record);
}

tl_run_usage *tl_usage_renew(struct tl_query *query, tl_run_record *record)
{
    tl_run_usage *usage = tl_run_usage_make(query, record);
    usage->content = tl_run_cache_content(record);
    usage->made_ns = query->clock->wall_ns(query->clock);
    struct tl_buf packed = {0};
    tl_message_pack(usage, &packed);
    tl_run_cache_write(query, record, NULL, &packed);
    tl_buf_free(&packed);
    return usage;
}
