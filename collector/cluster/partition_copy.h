/* collector/cluster/partition_copy.h: copies a partition's database from another of its owners, the
 * donor. A replica needs this when Kafka no longer has the entries that it lacks.
 * Threading: the replica's thread. Copying blocks. */
#ifndef TL_COLLECTOR_CLUSTER_PARTITION_COPY_H
#define TL_COLLECTOR_CLUSTER_PARTITION_COPY_H
#include "collector/cluster/peers.h"

/* Among the other live and healthy owners that have read the log up to `offset`, the one that has
 * skipped the fewest entries. NULL if there is none. */
const tl_collector *tl_copy_find_donor(const struct tl_peers *peers, struct tl_arena *arena,
                                       uint32_t partition, uint64_t offset);
/* Makes `dir` a data folder with the donor's database. After a failure it holds no database. */
enum tl_status tl_copy_fetch(struct tl_peers *peers, const tl_collector *donor, uint32_t partition,
                             const char *dir, struct tl_err *err);

#endif
