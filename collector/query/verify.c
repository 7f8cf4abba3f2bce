#include "base/text.h"
#include "collector/query/query.h"
#include "storage/backup.h"

enum tl_status tl_query_verify(struct tl_query *query, const void *request, void *response)
{
    (void)request;
    tl_verify_response *tally = response;
    if (tl_db_verify(query->db, tally, query->err) != TL_OK)
        tally->damage = tl_text_clip(query->arena, query->err->msg, SIZE_MAX);
    return TL_OK;
}
