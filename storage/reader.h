/* storage/reader.h: reads a snapshot of the stored runs.
 *
 * A failure is sticky: every later call returns nothing, and tl_reader_close reports the failure.
 * Check that before trusting an answer. The reader owns what it returns until it is closed. What it
 * passes to a callback lasts only for that call. Run names must have passed
 * tl_run_reference_check.
 * Threading: one thread for each reader, and any number of readers. Calls block on the disk, and in
 * a cluster on the network. */
#ifndef TL_STORAGE_READER_H
#define TL_STORAGE_READER_H
#include <stdatomic.h>

#include "model/operators.h"
#include "storage/db.h"
#include "storage/tables.h"
#include "storage/team_view.h"

struct tl_reader;

/* A time range of whole ten-second windows. The end is exclusive, and at most TL_SPAN_END. */
struct tl_span {
    uint64_t since_ns, until_ns;
};

#define TL_SPAN_END (UINT64_C(9000000000) * 1000000000)

struct tl_sources {
    tl_source_summary **items;
    size_t count;
};

struct tl_reader *tl_reader_open(struct tl_db *db);
/* From now on the reader, and its new branches, have only what is in the view, and take and give
 * names as the view has them. It borrows the view. */
void tl_reader_set_view(struct tl_reader *reader, const struct tl_team_view *view);
/* Opens a second reader on the same snapshot, with memory of its own. A loop over many runs uses
 * one for each run, to keep its memory bounded. Do not use `reader` until the branch is joined. */
struct tl_reader *tl_reader_branch(const struct tl_reader *reader);
/* Frees the branch and all that it returned. Its bytes read, and any failure, pass to `reader`. */
void tl_reader_join(struct tl_reader *reader, struct tl_reader *branch);
/* Makes the reader fail with TL_INVALID once it has read more than `limit_bytes`, once its thread
 * holds that much more memory than now, or once another thread sets *abandoned. The memory includes
 * all that the caller builds from what it reads. */
void tl_reader_limit(struct tl_reader *reader, uint64_t limit_bytes, const atomic_bool *abandoned);
/* Checks the limit, as every read does, and returns false if the reader has failed. Call it in a
 * loop that builds much and reads nothing. */
bool tl_reader_is_within_limit(struct tl_reader *reader);
bool tl_reader_has_failed(const struct tl_reader *reader);
enum tl_status tl_reader_close(struct tl_reader *reader, struct tl_err *err);

/* The sorted names of the runs that were active on any day that the span touches. */
struct tl_strings tl_reader_runs(struct tl_reader *reader, struct tl_span span);
/* Appends the names of the runs that launched the kernel on any such day, unsorted and perhaps
 * repeated. */
void tl_reader_runs_of(struct tl_reader *reader, const char *kernel, struct tl_span span,
                       struct tl_strings *runs);
/* Visits the name of every kernel that any run has launched. */
void tl_reader_kernels(struct tl_reader *reader, void (*each)(void *user, const char *kernel),
                       void *user);

tl_run_record *tl_reader_run(struct tl_reader *reader, const char *run); /* Or NULL. */
struct tl_sources tl_reader_sources(struct tl_reader *reader, const char *run);
/* Visits the gaps of one source or, with `source` NULL, of all the run's sources. */
void tl_reader_gaps(struct tl_reader *reader, const char *run, const uint8_t *source,
                    void (*each)(void *user, const tl_gap *gap), void *user);
/* These look up ids from the run's profiles and sites. An id that is not found fails the reader. */
tl_code *tl_reader_code(struct tl_reader *reader, const char *run, uint64_t id);
tl_site *tl_reader_site(struct tl_reader *reader, const char *run, uint64_t id);
tl_tag *tl_reader_tag(struct tl_reader *reader, const char *run, uint64_t id); /* NULL for 0. */

struct tl_events {
    tl_event **items;
    size_t count;
};

/* A source's compiles, autotuning, findings and logged launches, oldest first. With `source` NULL,
 * the run's arguments and origins. Events share their builds and stacks. */
struct tl_events tl_reader_events(struct tl_reader *reader, const char *run, const uint8_t *source);
/* The events for which tl_event_is_report holds, of one source or, with `source` NULL, of all. */
struct tl_events tl_reader_reports(struct tl_reader *reader, const char *run,
                                   const uint8_t *source);
/* The first 64 events of the run's traces of operators, which tl_reader_events leaves out. */
struct tl_operator_traces tl_reader_operator_traces(struct tl_reader *reader, const char *run);
/* Stacks of the idle time in a span, of one source or, with `source` NULL, of all. They come from
 * at most 48 events, which are spread evenly. The span must have an end. */
struct tl_idle_stack_list tl_reader_idle_stacks(struct tl_reader *reader, const char *run,
                                                const uint8_t *source, struct tl_span span);
/* The builds that the run compiled. A build that was reported with different details appears once
 * for each. */
tl_build **tl_reader_builds(struct tl_reader *reader, const char *run, size_t *count);
/* Appends the content of a stage's file. Returns false if some of it has not arrived. */
bool tl_reader_blob(struct tl_reader *reader, const tl_stage *stage, struct tl_buf *content);

struct tl_profile_scan {
    const tl_run_record *run;
    enum tl_table table;
    const uint8_t *source; /* For TL_TABLE_SOURCE_SITES. */
    struct tl_span span;
    bool (*each)(void *user, struct tl_cursor profile); /* Returns false if it is malformed. */
    void *user;
    uint64_t *gpu; /* If not NULL, it gets the GPU's index before each of a source's profiles. */
};

/* Visits the fewest stored profiles that together cover the span exactly. Where the run is
 * thinned, the span's ends first move on to the next multiple of TL_THINNED_WINDOW_NS. */
void tl_reader_profiles(struct tl_reader *reader, struct tl_profile_scan scan);
/* The longest start of the span that a single stored profile covers. */
struct tl_span tl_span_first_profile(struct tl_span span);

/* Visits a source's launch chunks, oldest first, until `each` returns false. */
void tl_reader_launch_chunks(struct tl_reader *reader, const char *run, const uint8_t *source,
                             bool (*each)(void *user, const tl_launch_chunk *chunk), void *user);
/* The same, but only the chunks that start at `since_ns` or later. */
void tl_reader_launch_chunks_since(struct tl_reader *reader, const char *run, const uint8_t *source,
                                   uint64_t since_ns,
                                   bool (*each)(void *user, const tl_launch_chunk *chunk),
                                   void *user);
/* Fills in one page, about a megabyte, of the run's raw launches, made in `arena`. */
void tl_reader_launches(struct tl_reader *reader, const tl_launches_request *request,
                        struct tl_arena *arena, tl_launches_response *page);
/* Fills in one page of batches that would recreate the run. They may point into the reader. */
void tl_reader_archive(struct tl_reader *reader, const tl_archive_request *request,
                       struct tl_arena *arena, tl_archive_response *page);
/* The same with only the windows and launch chunks of these sources, which are in the order of
 * tl_reader_sources. A batch with a chunk lacks its codes and tags. */
void tl_reader_archive_launches(struct tl_reader *reader, const tl_archive_request *request,
                                struct tl_sources sources, struct tl_arena *arena,
                                tl_archive_response *page);

#endif
