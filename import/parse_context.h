/* import/parse_context.h: what a format's reader (import/formats.h) is given, and what it fills in.
 *
 * Ownership: the caller owns the context and all that it points to.
 * Threading: one caller at a time. */
#ifndef TL_IMPORT_PARSE_CONTEXT_H
#define TL_IMPORT_PARSE_CONTEXT_H
#include "base/hash.h"
#include "import/clock_skew.h"
#include "import/host_timeline.h"
#include "import/steps.h"
#include "import/trace_walk.h"
#include "model/codes.h"
#include "model/columns.h"
#include "trace/builds.h"

/* Launches that are alike and run back to back. */
struct tl_series {
    struct tl_launch first;
    uint64_t count;
};

/* All that a file with only totals says of its launches, in order of start. */
struct tl_totals {
    struct tl_series *items;
    size_t count;
};

struct tl_parse_context {
    /* Inputs, which the caller sets. */
    const char *path;
    struct tl_strings cache_entries; /* As in tl_found_file. */
    uint64_t identity;               /* Tells the file from others while it grows. */
    struct tl_codes *codes;
    struct tl_arena *arena;
    /* Takes the launches in file order, with the file's own times. Its `user` is the sink's. */
    tl_launch_fn *each;
    struct tl_sink sink;
    /* For a file that may hold several processes. Call it before each that has launches. It ends
     * the one before, zeroes the outputs about it, and sets up `cpu_events`. Its `user` is the
     * sink's. */
    void (*begin_process)(void *user);

    /* Outputs about the whole file. */
    const char *format;
    struct tl_strings notes; /* See tl_parse_note. */

    /* Outputs about the process, from here to the end. They start as zero or empty. */
    tl_source *source; /* The reader adds what the file says of its process. */
    uint64_t launches; /* As counted by tl_parse_add_launch. */
    bool is_archive;
    uint64_t base_ns;    /* What the file's times count from. It may come last in the file. */
    uint64_t started_ns; /* When the tool started, in the file's time; 0 if unknown. */
    bool clockless;      /* The file does not say what its times count from. */
    uint64_t clock_id;   /* Clockless processes with the same id, other than 0, share a clock. */
    /* A partial copy of the file has the launches that start first, wherever they are in it. */
    bool is_cut_by_time;
    bool has_host_events;    /* It is a sound trace of the CPU, even if it has no launch. */
    struct tl_totals totals; /* A reader that fills this in passes nothing to `each`. */
    /* As in Source.File. They must not depend on the file's encoding, compression or white
     * space. */
    struct tl_id digest, head_digest;
    bool has_head; /* The reader has made the digests of a file without launches. */
    struct tl_trace_damage damage;
    struct tl_time_range span; /* The time for which the profiler says that it ran. */
    /* If this is set, the caller must pass every launch to tl_cpu_events_resolve, and then free
     * it. */
    struct tl_cpu_events *cpu_events;
    struct tl_step_marks marks;       /* The caller adds the launches to it, and frees it. */
    struct tl_host_timeline timeline; /* Likewise. */
};

/* Appends a scope to the tag, unless it is one of PyTorch's internal annotations. At TL_SCOPES_MAX,
 * the new scope replaces the innermost one, and the sink is told. `work` may be NULL. */
void tl_tag_enter(struct tl_arena *arena, const struct tl_sink *sink, tl_tag *tag, const char *name,
                  tl_work *work);
/* Adds a launch's code, and tells the sink if its name has to be cut. Returns its id. */
uint64_t tl_parse_add_code(struct tl_parse_context *context, const tl_code *code);
/* Passes on a launch, which gets the code's id, and adds it to the digests. Its tag is left out of
 * those, since it may be a placeholder. */
void tl_parse_add_launch(struct tl_parse_context *context, struct tl_launch launch,
                         const tl_code *code);
/* Lists a GPU of the process, unless it is listed already. */
void tl_parse_add_gpu(struct tl_parse_context *context, uint32_t index, const char *model);
/* Keeps the first version that is given for a name, and ignores an empty one. */
void tl_parse_add_version(struct tl_parse_context *context, const char *name, const char *version);
/* Tells the user of something that the file lacks, or that tlens does not read. The text follows
 * the file's name, as in "it holds no GPU work". It may be said any number of times. */
void tl_parse_note(struct tl_parse_context *context, const char *text);

#endif
