/* Admin's methods, apart from Backup. */
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "collector/query/query.h"
#include "storage/backup.h"
#include "storage/prune.h"

enum tl_status tl_query_verify(struct tl_query *query, const void *request, void *response)
{
    (void)request;
    tl_verify_response *tally = response;
    enum tl_status rc = tl_db_verify(query->db, tally, query->err);
    if (rc == TL_CORRUPT)
        tally->damage = tl_text_clip(query->arena, query->err->msg, SIZE_MAX);
    return rc == TL_CORRUPT ? TL_OK : rc;
}

static enum tl_status blamed(enum tl_status rc)
{
    return rc == TL_NOT_FOUND || rc == TL_BUSY ? TL_INVALID : rc;
}

enum tl_status tl_query_pin(struct tl_query *query, const void *request, void *response)
{
    const tl_run_change *asked = request;
    *(tl_run_change *)response = *asked;
    enum tl_status rc = tl_run_name_check(asked->run, query->err);
    return blamed(rc == TL_OK ? tl_prune_pin(query->db, asked->run, asked->pinned, query->err)
                              : rc);
}

enum tl_status tl_query_delete(struct tl_query *query, const void *request, void *response)
{
    const tl_run_change *asked = request;
    ((tl_run_change *)response)->run = asked->run;
    enum tl_status rc = tl_run_name_check(asked->run, query->err);
    if (rc == TL_OK)
        rc = tl_prune_run(query->db, asked->run, tl_clock_wall_ns() - TL_LIVE_NS, UINT64_MAX,
                          query->err);
    if (rc != TL_OK)
        return blamed(rc);
    tl_log("removed run %s, on request", asked->run);
    rc = tl_prune_content(query->db, query->err);
    return rc == TL_OK ? rc : tl_err_wrap(query->err, rc, "the run is gone, but not its IR");
}
