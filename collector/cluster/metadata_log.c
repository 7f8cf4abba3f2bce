/* A collector's own entries take effect only when its reader thread reads them back, so all
 * collectors apply the same entries in the same order. */
#include "collector/cluster/metadata_log.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "collector/cluster/cluster.pb-c.h"
#include "collector/cluster/consumer.h"
#include "storage/alerts.h"
#include "storage/audit_log.h"
#include "storage/mutes.h"

#define TIMEOUT_NS (25 * TL_SECOND)
#define CATCH_UP_TIMEOUT_NS (3 * TL_SECOND)
#define START_TIMEOUT_NS (2 * TL_MINUTE)

static const struct {
    const char *kind;
    const ProtobufCMessageDescriptor *type;
} KINDS[] = {
    {TL_METADATA_LAYOUT, TL_TYPE(layout)},     {TL_METADATA_MEMBER, TL_TYPE(member)},
    {TL_METADATA_MUTE, TL_TYPE(mute)},         {TL_METADATA_ALERT, TL_TYPE(alert_record)},
    {TL_METADATA_AUDIT, TL_TYPE(audit_entry)}, {TL_METADATA_PAUSE, TL_TYPE(pause_response)},
    {TL_METADATA_TOKEN, TL_TYPE(token)},       {TL_METADATA_BURST, TL_TYPE(burst_response)},
};

/* Decodes a record. The entry's key is NULL if this release cannot read the record. */
static struct tl_metadata_entry entry_of(struct tl_arena *arena,
                                         const struct tl_kafka_record *record)
{
    const char *key = tl_arena_copy(arena, record->key.at, record->key.left);
    for (size_t i = 0; i < TL_COUNT(KINDS); i++) {
        if (!tl_text_starts(key, KINDS[i].kind))
            continue;
        void *message =
            record->value.at != NULL
                ? tl_message_unpack(arena, KINDS[i].type, record->value.at, record->value.left)
                : NULL;
        if (message != NULL || record->value.at == NULL)
            return (struct tl_metadata_entry){
                .key = key, .message = message, .written_ns = record->written_ns};
    }
    return (struct tl_metadata_entry){0};
}

static uint64_t id_of(struct tl_metadata_entry entry)
{
    return strtoull(strchr(entry.key, '/') + 1, NULL, 16);
}

enum tl_status tl_metadata_log_apply(struct tl_metadata_log *log,
                                     const struct tl_kafka_record *records, size_t count,
                                     struct tl_err *err)
{
    struct tl_arena arena = {0};
    struct tl_alert_records alerts = {0};
    tl_audit_response *audit = TL_NEW(&arena, audit_response);
    enum tl_status rc = TL_OK;
    for (size_t i = 0; rc == TL_OK && i < count; i++) {
        struct tl_metadata_entry entry = entry_of(&arena, &records[i]);
        if (entry.key == NULL)
            continue;
        log->latest_ns = entry.written_ns;
        if (tl_text_starts(entry.key, TL_METADATA_ALERT)) {
            tl_alert_record *record =
                entry.message != NULL ? entry.message : TL_NEW(&arena, alert_record);
            record->id = id_of(entry);
            TL_ARENA_PUSH(&arena, alerts.items, alerts.count, record);
        } else if (tl_text_starts(entry.key, TL_METADATA_AUDIT)) {
            tl_audit_entry *logged = entry.message;
            if (logged != NULL &&
                tl_team_name_check(tl_team_or_default(logged->team), err) == TL_OK)
                TL_APPEND(&arena, audit, entries, logged);
        } else if (tl_text_starts(entry.key, TL_METADATA_MUTE)) {
            tl_mute_request *request = TL_NEW(&arena, mute_request);
            request->lift = entry.message == NULL;
            request->mute = request->lift ? TL_NEW(&arena, mute) : entry.message;
            request->mute->id = id_of(entry);
            request->mute->team = (char *)tl_run_team(entry.key, TL_TEAM_DEFAULT);
            if (tl_team_name_check(request->mute->team, err) == TL_OK)
                rc = tl_mutes_store(log->db, request, err);
        } else {
            tl_metadata_entries_set(log->entries, entry);
            log->revocations +=
                entry.message == NULL && tl_text_starts(entry.key, TL_METADATA_TOKEN);
        }
    }
    if (rc == TL_OK)
        rc = tl_alerts_store(log->db, alerts, err);
    if (rc == TL_OK)
        rc = tl_audit_log_store(log->db, audit->entries, audit->n_entries, err);
    tl_arena_free(&arena);
    return rc;
}

static enum tl_status follow(struct tl_metadata_log *log, struct tl_err *err)
{
    struct tl_kafka *kafka = log->topics->kafka;
    struct tl_consumer consumer;
    enum tl_status rc =
        tl_consumer_open(&consumer, kafka, kafka->metadata_topic, 0, log->next_offset, err);
    while (rc == TL_OK && !kafka->stopping)
        if ((rc = tl_consumer_read(&consumer, err)) == TL_OK &&
            (rc = tl_metadata_log_apply(log, consumer.records.items, consumer.records.count,
                                        err)) == TL_OK)
            log->next_offset = consumer.next_offset;
    tl_consumer_close(&consumer);
    return rc;
}

static void *run_reader(void *user)
{
    struct tl_metadata_log *log = user;
    struct tl_err err;
    uint64_t failed_at = TL_OFFSET_UNKNOWN;
    while (follow(log, &err) != TL_OK && tl_kafka_sleep(log->topics->kafka, TL_SECOND)) {
        if (failed_at != log->next_offset)
            tl_log("cannot follow what the collectors share, and will try again: %s", err.msg);
        failed_at = log->next_offset;
    }
    return NULL;
}

bool tl_metadata_log_await(const struct tl_metadata_log *log, uint64_t next_offset,
                           uint64_t until_ns)
{
    while (log->next_offset < next_offset && tl_clock_steady_ns() < until_ns &&
           tl_kafka_sleep(log->topics->kafka, TL_MILLISECOND))
        continue;
    return log->next_offset >= next_offset;
}

void tl_metadata_log_catch_up(const struct tl_metadata_log *log)
{
    uint64_t first, end;
    struct tl_err ignored;
    if (tl_topics_extent(log->topics, log->topics->kafka->metadata_topic, 0, &first, &end,
                         &ignored) == TL_OK)
        tl_metadata_log_await(log, end, tl_clock_steady_ns() + CATCH_UP_TIMEOUT_NS);
}

static enum tl_status too_slow(const struct tl_metadata_log *log, struct tl_err *err)
{
    return tl_kafka_fail(log->topics->kafka, RD_KAFKA_RESP_ERR__TIMED_OUT,
                         "read what the collectors share", err);
}

enum tl_status tl_metadata_log_open(struct tl_metadata_log *log, const struct tl_topics *topics,
                                    struct tl_metadata_entries *entries, const char *dir,
                                    struct tl_err *err)
{
    struct tl_kafka *kafka = topics->kafka;
    struct tl_arena arena = {0};
    uint64_t first = 0, end = 0, until_ns = tl_clock_steady_ns() + TIMEOUT_NS;
    *log =
        (struct tl_metadata_log){.topics = topics,
                                 .entries = entries,
                                 .producer = {.kafka = kafka, .mutex = PTHREAD_MUTEX_INITIALIZER}};
    tl_dir_remove(tl_arena_printf(&arena, "%s/db", dir));
    tl_arena_free(&arena);
    enum tl_status rc = tl_db_open(dir, &log->db, err);
    if (rc != TL_OK)
        return rc;
    while ((rc = tl_topics_extent(topics, kafka->metadata_topic, 0, &first, &end, err)) != TL_OK)
        if (tl_clock_steady_ns() > until_ns || !tl_kafka_sleep(kafka, 100 * TL_MILLISECOND))
            return rc;
    log->next_offset = first;
    log->is_reading = pthread_create(&log->thread, NULL, run_reader, log) == 0;
    if (!log->is_reading)
        return tl_err_set(err, TL_IO, "the system gives no thread");
    return tl_metadata_log_await(log, end, tl_clock_steady_ns() + START_TIMEOUT_NS)
               ? TL_OK
               : too_slow(log, err);
}

enum tl_status tl_metadata_log_post(struct tl_metadata_log *log, struct tl_metadata_list list,
                                    struct tl_err *err)
{
    if (list.count == 0)
        return TL_OK;
    struct tl_arena arena = {0};
    struct tl_kafka_record *records = tl_arena_alloc(&arena, list.count * sizeof *records);
    for (size_t i = 0; i < list.count; i++) {
        const struct tl_metadata_entry *entry = &list.items[i];
        records[i] = (struct tl_kafka_record){.topic = log->topics->kafka->metadata_topic,
                                              .partition = 0,
                                              .key = tl_cursor_of(entry->key, strlen(entry->key))};
        if (entry->message != NULL)
            records[i].value = tl_message_bytes(&arena, entry->message);
    }
    enum tl_status rc = tl_producer_send(&log->producer, records, list.count, err);
    if (rc == TL_OK && !tl_metadata_log_await(log, records[list.count - 1].offset + 1,
                                              tl_clock_steady_ns() + TIMEOUT_NS))
        rc = too_slow(log, err);
    tl_arena_free(&arena);
    return rc;
}

void tl_metadata_log_close(struct tl_metadata_log *log)
{
    if (log->is_reading)
        pthread_join(log->thread, NULL);
    tl_producer_close(&log->producer);
    tl_db_close(log->db);
}
