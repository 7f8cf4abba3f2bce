/* storage/alerts.h: keeps alerts across restarts.
 * Threading: one writer at a time, beside ingest and readers. Calls block on the disk. */
#ifndef TL_STORAGE_ALERTS_H
#define TL_STORAGE_ALERTS_H
#include "storage/reader.h"

typedef Tlens__V1__AlertRecord tl_alert_record;

struct tl_alert_records {
    tl_alert_record **items;
    size_t count;
};

struct tl_alert_records tl_reader_alerts(struct tl_reader *reader);
/* One synced write. A record without its alert is deleted. */
enum tl_status tl_alerts_store(struct tl_db *db, struct tl_alert_records changed,
                               struct tl_err *err);

#endif
