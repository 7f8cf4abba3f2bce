/* analysis/ranks/rank_search.h: measures each rank against its peers, for those that then judge it:
 * stragglers.c, late_host.h and slow_links.h.
 *
 * Ownership: results live in the search's arena, and may point into its views.
 * Threading: one caller at a time for each search. */
#ifndef TL_ANALYSIS_RANKS_RANK_SEARCH_H
#define TL_ANALYSIS_RANKS_RANK_SEARCH_H
#include "analysis/ranks/peer_comparison.h"
#include "analysis/ranks/peer_samples.h"
#include "analysis/ranks/peer_table.h"

/* A metric's key is its number plus a peer group's key, or plus TL_ALL_RANKS. */
enum tl_rank_metric {
    TL_KERNELS_RATIO,
    TL_COMPUTE_SHARE,
    TL_IDLE_SHARE,
    TL_WAITING_SHARE,
    TL_SLOWNESS_OF_CLOCK,
    TL_QUICKEST_SEND,
    TL_METRICS
};
enum { TL_ALL_RANKS = TL_METRICS };

struct tl_compared_rank {
    const struct tl_profile_view *view;
    struct tl_peer_comparison *comparison;
    uint64_t group;
    struct tl_peer_samples samples;
    double rough_ratio; /* Of its kernels' time to that of the quicker peers. */
    bool is_apart;      /* It is one of several slow ranks, and so is nobody's peer. */
    /* The part of its comparison of compute that is in kernels which follow their data. */
    double by_data_own_ns, by_data_peers_ns;
    double excess_ns; /* What its being a straggler costs it. */
};

struct tl_rank_search {
    struct tl_arena *arena;
    double threshold;
    struct tl_profile_views views;
    struct tl_compared_rank *ranks;
    size_t count;
    struct tl_peer_table sites, metrics;
};

/* Fills in the times of `comparisons`, which has one for each source. */
struct tl_rank_search tl_rank_search_begin(struct tl_arena *arena, struct tl_profile_views sources,
                                           double threshold,
                                           struct tl_peer_comparison *comparisons);
void tl_rank_search_end(struct tl_rank_search *s);
/* `group` is a peer group's key, or TL_ALL_RANKS. Returns NULL if too few ranks have the metric. */
const struct tl_peers *tl_peer_metric(struct tl_rank_search *s, enum tl_rank_metric metric,
                                      uint64_t group);

/* These three are shares of the rank's wall time. */
double tl_rank_share(const struct tl_compared_rank *rank, double time_ns);
double tl_rank_compute_share(const struct tl_compared_rank *rank);
double tl_rank_exposed_share(const struct tl_compared_rank *rank); /* In collectives alone. */
/* These three set its time in one role against its peers'. */
double tl_rank_ratio(const struct tl_compared_rank *rank, size_t role);
double tl_rank_excess_ns(const struct tl_compared_rank *rank, size_t role);
bool tl_rank_transfers_lag(const struct tl_compared_rank *rank, size_t role);
/* The share of its compute that could be compared. */
double tl_rank_compared_share(const struct tl_compared_rank *rank);
bool tl_rank_has_same_sizes(const struct tl_compared_rank *rank); /* As its peers. */
/* Of all its sends and receives, wherever they are in the step. It is 0 if the rank has none. */
double tl_rank_quickest_send_ns(const struct tl_compared_rank *rank);
/* How much slower than its peers a rank must be, given what it may have drawn by chance. */
double tl_rank_least_excess(const struct tl_rank_search *s, const struct tl_compared_rank *rank);
/* Whether the others spend at least half of this share of the time waiting for it. */
bool tl_rank_is_waited_for(struct tl_rank_search *s, const struct tl_compared_rank *rank,
                           uint64_t group, double share);

/* One of the rank's run, which names no rank yet. */
tl_straggler *tl_straggler_new(struct tl_rank_search *s, const struct tl_compared_rank *rank,
                               tl_straggler_kind kind, double ratio);
/* Makes the rank a straggler. `what` comes before "1.20× as long as its peers'". */
void tl_straggler_name_rank(struct tl_rank_search *s, struct tl_compared_rank *rank,
                            tl_straggler_kind kind, double ratio, double excess_ns,
                            const char *what);

/* The same for all ranks on one GPU. 0 unless the source is a rank with one known GPU. */
uint64_t tl_gpu_key_of_rank(const tl_source *source);

#endif
