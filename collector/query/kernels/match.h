/* collector/query/kernels/match.h: decides which kernels a request asks for, by name and by class.
 * It also explains the answer. A search for "matmul" misses cuBLAS's kernels, so it reports how
 * much of that class the name left out. Results are in the query's arena. Threading: the query's
 * thread. */
#ifndef TL_COLLECTOR_QUERY_KERNELS_MATCH_H
#define TL_COLLECTOR_QUERY_KERNELS_MATCH_H
#include "base/map.h"
#include "collector/query/selection.h"
#include "model/class.h"

/* A kernel that the search has met. A name that has different classes in different runs has one of
 * these for each. */
struct tl_kernel {
    char *name;
    uint64_t id; /* A hash of the name. */
    enum tl_class class;
    bool is_copy; /* A copy or a memset, which answers list apart. */
    bool wanted;
    bool classed_by_run; /* Its class comes from a run's IR, so another run's may differ. */
    uint64_t total_ns;   /* For the caller to add to, whether it is wanted or not. */
};

struct tl_match {
    struct tl_query *query;
    const char *word;
    bool whole;          /* The word must be the whole name, and not just a part. */
    enum tl_class class; /* TL_CLASSES for any. */
    bool gives_classes;  /* The caller sets it if its answer shows classes. */
    struct tl_map by_id_and_class, name_classes, runs_read, ttirs, ttir_classes;
    TL_VEC(struct tl_kernel *) met;
};

/* TL_INVALID for an unknown class. Free the match also on failure. */
enum tl_status tl_match_init(struct tl_match *match, struct tl_query *query,
                             const tl_kernels_request *request);
/* Returns the kernel of a code in that run, which says whether it is wanted. */
struct tl_kernel *tl_match_kernel(struct tl_match *match, const char *run, const tl_code *code);
/* Uses the index by kernel to list, sorted, the runs that may hold a wanted kernel, or one that
 * tl_match_explain would report as left out. */
struct tl_strings tl_match_runs(struct tl_match *match, struct tl_span span);
/* Call it after the search. It reports what the name left out of its classes and, if no row was
 * found, adds suggestions to the selection. */
void tl_match_explain(struct tl_match *match, struct tl_selection *selection,
                      tl_kernels_response *response);
void tl_match_free(struct tl_match *match);

#endif
