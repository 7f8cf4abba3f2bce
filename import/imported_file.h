/* import/imported_file.h: turns a file of another tool into a stream of batches, in three stages.
 *
 *     read     parses the file once, and spills its launches and events to temporary files
 *     plan     compares it with the run's stored sources, to find what is new
 *     reduce   reads the spills back and emits batches
 *
 * Ownership: everything that a tl_imported_file points to belongs to its tl_imported_files.
 * Threading: one caller at a time for each tl_imported_files. Read and reduce block on the disk. */
#ifndef TL_IMPORT_IMPORTED_FILE_H
#define TL_IMPORT_IMPORTED_FILE_H
#include "import/event_spill.h"
#include "import/files.h"
#include "import/idle_split.h"
#include "import/launch_spill.h"
#include "import/parse_context.h"

/* What all files of one import share. Zero it, then open `spill`; tl_imported_files_free closes
 * it. */
struct tl_imported_files {
    struct tl_launch_spill *spill;
    struct tl_event_spill event_spill;
    struct tl_codes codes;
    struct tl_map bases; /* The base time that was chosen for each `clock_id`. */
    struct tl_arena arena;
};

/* One process of a file. Most files hold only one. */
struct tl_imported_file {
    struct tl_imported_file *next; /* The file's next process, or NULL. */
    struct tl_strings notes;       /* As in tl_parse_note. The first process has them all. */
    tl_source *source;  /* Has its `file` set. The caller adds the run, job and labels. */
    const char *format; /* Its name in import/formats.c. */
    struct tl_trace_damage damage;
    /* `launches` includes copies and memsets. `untimed` counts kernels only. */
    uint64_t launches, kernels, untimed, events, compiles, findings, replays, rank_states;
    /* Launches of a trace whose times were dropped, copies included. */
    uint64_t skewed, zero_length;
    struct tl_strings left_out;     /* What was past a limit, as in tl_sink_left_out. */
    bool clockless, is_cut_by_time; /* As in tl_parse_context. */
    bool checked;                   /* The file says that a sanitizer ran. */
    bool is_archive;                /* If so, nothing was read: see import/archive_import.h. */
    /* Since 1970, before any shift. Without timed launches, both are the time when the tool
     * started. */
    uint64_t start_ns, end_ns;
    uint64_t base_ns; /* What the file's relative times count from. */
    struct tl_launch_spill_range launch_range;
    struct tl_totals totals; /* In place of spilled launches, if the file has only totals. */
    struct tl_steps steps;
    struct tl_idle_slices idle;
    /* Offsets in the event spill. Operators and the stacks of idle time follow the other events. */
    uint64_t events_from, events_until, derived_until;
};

/* Returns TL_IO if a temporary file failed. TL_INVALID is about the input, and its message reads
 * "it is ...", to follow the file's name. A file of which nothing could be read is invalid. */
enum tl_status tl_imported_file_read(struct tl_imported_files *all,
                                     const struct tl_found_file *file,
                                     struct tl_input_progress progress,
                                     struct tl_imported_file *imported, struct tl_err *err);

/* Gives the file's source its id; `source->run` must be set. If the file matches a stored source
 * (the import is repeated or resumed, or one of the two is a cut-off copy), it takes that source's
 * id and shift, and will add only what is missing. Returns false if nothing is missing. */
bool tl_imported_file_plan(struct tl_imported_files *all, struct tl_imported_file *imported,
                           tl_source_summary *const *stored, size_t count);

/* The summary that the run will have once the file is stored, for planning the files after it. */
tl_source_summary *tl_imported_file_summary(struct tl_imported_files *all,
                                            const struct tl_imported_file *imported);

/* Emits the batches until `emit` returns false. The same file always gives the same batches, so an
 * interrupted import can be resumed. `emit` borrows each batch for the call. */
enum tl_status tl_imported_file_reduce(struct tl_imported_files *all,
                                       const struct tl_imported_file *imported,
                                       bool (*emit)(void *user, const tl_batch *batch), void *user,
                                       struct tl_err *err);

/* Converts an instant as the file has it to one since 1970, without the shift. */
uint64_t tl_imported_file_epoch_ns(const struct tl_imported_file *imported, uint64_t instant_ns);
/* The id of the stream of batches. It depends only on the run, the source and the file's
 * content. */
struct tl_id tl_imported_file_stream(const struct tl_imported_file *imported);
/* Whether the source counts as finished or as cut off. */
tl_source_end tl_imported_file_end(const struct tl_imported_file *imported);

void tl_imported_files_free(struct tl_imported_files *all);

#endif
