#include "storage/alerts.h"

#include "storage/scan.h"

struct tl_alert_records tl_reader_alerts(struct tl_reader *reader)
{
    struct tl_alert_records all = {0};
    struct tl_scan scan = tl_scan_of(reader, TL_FAMILY_CATALOG, tl_key_of(TL_KEY_ALERT));
    while (tl_scan_next(&scan)) {
        tl_alert_record *record =
            tl_reader_unpack(reader, &reader->arena, TL_TYPE(alert_record), scan.value);
        if (record != NULL && tl_reader_require(reader, record->alert) != NULL)
            TL_ARENA_PUSH(&reader->arena, all.items, all.count, record);
    }
    return all;
}

enum tl_status tl_alerts_store(struct tl_db *db, struct tl_alert_records changed,
                               struct tl_err *err)
{
    if (changed.count == 0)
        return TL_OK;
    rocksdb_writebatch_t *batch = rocksdb_writebatch_create();
    struct tl_buf value = {0};
    for (size_t i = 0; i < changed.count; i++) {
        struct tl_key key = tl_key_number(tl_key_of(TL_KEY_ALERT), changed.items[i]->id);
        value.size = 0;
        tl_message_pack(changed.items[i], &value);
        if (changed.items[i]->alert != NULL)
            rocksdb_writebatch_put_cf(batch, db->families[TL_FAMILY_CATALOG], key.bytes, key.size,
                                      (const char *)value.data, value.size);
        else
            rocksdb_writebatch_delete_cf(batch, db->families[TL_FAMILY_CATALOG], key.bytes,
                                         key.size);
    }
    char *error = NULL;
    rocksdb_writeoptions_t *options = rocksdb_writeoptions_create();
    rocksdb_writeoptions_set_sync(options, true);
    rocksdb_write(db->rocks, options, batch, &error);
    rocksdb_writeoptions_destroy(options);
    rocksdb_writebatch_destroy(batch);
    tl_buf_free(&value);
    return tl_rocks_status(error, "store alerts", err);
}
