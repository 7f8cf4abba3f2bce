/* collector/cluster/replica.h: this collector's copy of one partition. A thread for each replica
 * reads the partition's log and applies it to the replica's database. It replaces a damaged
 * database with an empty one, which then fills from Kafka or from another owner.
 * Threading: any thread, apart from opening, starting and closing. */
#ifndef TL_COLLECTOR_CLUSTER_REPLICA_H
#define TL_COLLECTOR_CLUSTER_REPLICA_H
#include "collector/cluster/peers.h"
#include "collector/cluster/topics.h"
#include "storage/db.h"

/* What all of a collector's replicas have in common. */
struct tl_replica_setup {
    const struct tl_topics *topics;
    struct tl_peers *peers;
    const char *data;
    const bool *skips_lost; /* By partition: whether --skip-lost names it. */
    _Atomic uint64_t keep_free_bytes;
};

struct tl_replica {
    const struct tl_replica_setup *setup;
    uint32_t partition;
    /* `log` names the Kafka log, in the words that are stored in the database's position. */
    const char *dir, *log;
    /* Any thread that has seen `is_serving` set may read `db`. A database that was served stays
     * open until the replica closes, also once a refill has taken its place. */
    struct tl_db *_Atomic db;
    struct tl_db *own;             /* The one that the replica's thread writes. Only it may look. */
    struct tl_db *_Atomic retired; /* The damaged one that was served before, or NULL. */
    struct tl_err damage;          /* Why `own` could not be opened, if damage was the reason. */
    struct tl_err refill_error;    /* Why the last copy for a refill failed. */
    uint64_t refill_at_ns;         /* By the steady clock: the next try comes no sooner. */
    atomic_bool is_serving;
    /* How far the log is applied, where it ends, and how many lost entries were passed over. */
    _Atomic uint64_t next_offset, end_offset, skipped;
    _Atomic uint64_t commanded_offset; /* Just past the last command that this collector gave. */
    /* The hash of the last applied entry, as of the last time that the position was loaded. */
    uint64_t last_hash;
    pthread_t thread;
    bool is_running;
    _Atomic enum tl_status last_status;
    pthread_mutex_t mutex; /* Guards `last_error`. */
    struct tl_err last_error;
};

/* Opens the database. The replica points into `setup` and the arena. Close it also on failure. */
enum tl_status tl_replica_open(struct tl_replica *replica, const struct tl_replica_setup *setup,
                               uint32_t partition, struct tl_arena *arena, struct tl_err *err);
enum tl_status tl_replica_start(struct tl_replica *replica, struct tl_err *err);
/* The replica's status, for heartbeats and metrics. It does not block. */
tl_partition_status *tl_replica_describe(struct tl_replica *replica, struct tl_arena *arena);
/* Set Kafka's `stopping`, and close every reader, first. */
void tl_replica_close(struct tl_replica *replica);

#endif
