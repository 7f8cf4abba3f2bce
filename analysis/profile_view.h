/* analysis/profile_view.h: the input to all analysis: a profile of a run, a rank or a time range,
 * with its ids resolved to names and builds and its sites grouped by kernel.
 *
 * The caller builds a view with view_builder.h. Everything else in
 * analysis/ only reads views, and touches no database, clock or global state.
 *
 * Ownership: results live in the arena that is passed in, and may point into the other arguments.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_PROFILE_VIEW_H
#define TL_ANALYSIS_PROFILE_VIEW_H
#include "analysis/duration_stats.h"
#include "model/class.h"
#include "model/collectives.h"
#include "model/operators.h"
#include "model/profile.h"
#include "model/traits.h"
#include "proto/messages.h"

/* What a kernel's name, or else its IR, says about its work. */
struct tl_kernel_type {
    enum tl_class class;
    struct tl_traits traits;
    struct tl_collective_traits collective; /* Set only if that is its class. */
};

/* A stored site, with its ids looked up. */
struct tl_resolved_site {
    const tl_site *site;
    const tl_code *code;
    const tl_code *previous; /* The kernel before it on the stream, or NULL. */
    const tl_build *build;   /* NULL if unknown or ambiguous. */
    const char *scope;
    const tl_arguments *shapes;      /* Its operator's shapes, or NULL if none were recorded. */
    const tl_collective *collective; /* What a trace recorded of it, or NULL. */
    struct tl_kernel_type type;
};

/* The two ways to tell how much work a launch does. */
enum tl_size_by { TL_BY_GRID, TL_BY_SHAPES, TL_SIZE_WAYS };

/* Merges the stored sites that have the same kernel names, grids and sizes, whatever their builds
 * and scopes. */
struct tl_view_site {
    size_t index;                             /* In the view's `sites`. */
    struct tl_view_kernel *kernel, *previous; /* `previous` may be NULL. */
    uint64_t grid, previous_grid;             /* From tl_grid_pack. For a copy, its bytes. */
    bool is_range;                            /* It stands for many grids, so `grid` is 0. */
    /* Mean blocks or copied bytes, and the size by tl_size_of_shapes. Each is 0 if unknown. */
    double size[TL_SIZE_WAYS];
    const struct tl_resolved_site *main_site; /* The stored site with the most time. */
    struct tl_duration_stats times;
};

struct tl_view_kernel {
    size_t index; /* In the view's `kernels`. */
    char *name;
    uint64_t id, stem; /* Hashes of the name, and of the name without Inductor's number. */
    enum { TL_ROLE_COMPUTE, TL_ROLE_COLLECTIVE, TL_ROLE_COPY, TL_ROLES } role;
    struct tl_kernel_type type;
    /* Costliest first. There are none if the kernel is known only as another's `previous`. */
    struct tl_view_site **sites;
    size_t count;
    double launches, total_ns, typical_ns; /* Sums over the timed launches of its sites. */
    double untimed;                        /* Launches that were counted but have no duration. */
    double mean_size[TL_SIZE_WAYS];        /* 0 if too few of its launches have a size. */
    bool ragged;                           /* Its sizes follow the job's batches. */
};

/* One group's collectives of one kind and size. See collectives/totals.h. */
struct tl_collective_total {
    uint64_t key;
    const struct tl_resolved_site *site; /* Any one of its sites. */
    double blocks;                       /* In that site's grid. */
    double ranks;                        /* In its group or, if that is unknown, in the run. */
    double launches, total_ns;           /* Sums over its timed launches. */
    double bytes;                        /* The mean; 0 if unknown. */
    double transfer_ns;                  /* What a launch takes if it does not wait. */
};

/* How a time varies among a run's parts. Each error is a relative standard error of the total. */
struct tl_time_variance {
    /* The model that fits best: this share grows with the work, and the rest is fixed for a pass.
     */
    double share_of_work;
    double error;          /* Under that model, without the few outlier launches. */
    double error_in_all;   /* The same with the outliers. */
    double error_per_work; /* If all of the time is taken to grow with the work. */
};

/* How far a view's totals may be off by chance, given how its steps vary. */
struct tl_step_variance {
    struct tl_time_variance wall, gpu;
    double work;  /* The relative standard error of the mean size. */
    size_t parts; /* How many parts this was estimated from. */
};

/* How far the mix of launches in a sampled run's bursts may be from the whole run's. */
struct tl_burst_uncertainty {
    double mix;   /* A relative standard error of GPU time. */
    size_t parts; /* How many parts this was estimated from; 0 if the run was not sampled. */
};

/* How often a job's loop ran in the observed time, summed over its GPUs; 0 if no loop shows. */
struct tl_loop {
    double steps;
    double passes; /* Through the model. With micro-batches, a step has several. */
};

/* One rank's launches at the sites that its view leaves out. See minor_sites.h. */
struct tl_minor_sites {
    double launches; /* Of kernels, timed or not. */
    /* For the launches that can be compared: what they took, and would on the average rank. */
    double own_ns[TL_ROLES], usual_ns[TL_ROLES];
    uint64_t peer_group; /* Of the rank, by all of its kernels. */
};

enum tl_step_kind { TL_TRAINING, TL_EVALUATION, TL_DECODING, TL_PREFILL, TL_STEP_KINDS };

struct tl_profile_view;

/* Gives analysis the stacks of a view's idle time, which are read only when a cause needs a line.
 */
struct tl_stack_reader {
    struct tl_idle_stack_list (*read)(void *user, const struct tl_profile_view *view);
    void *user;
};

struct tl_profile_view {
    /* The caller sets these. The view's memory comes from `arena`. */
    struct tl_arena *arena;
    const tl_run *run;
    const tl_source *source; /* NULL unless the view is of one source alone. */
    double gpus;             /* How many GPUs the times are summed over; at least 1. */
    uint64_t start_ns, end_ns;
    struct tl_activity activity;
    bool has_start_up; /* The view includes start-up, which could not be left out. */
    bool idle_unknown; /* Some launches lack times, or their file has no timeline. */
    bool only_totals;  /* The file had only a total for each kernel, so spreads mean nothing. */

    /* The caller may set these. */
    bool shares_gpus; /* Its ranks do, so a kernel's time holds some of another rank's. */
    const tl_source_progress *progress; /* The latest heartbeat of `source`. */
    bool lacks_ranks;                   /* Some of the run's ranks sent nothing. */
    struct tl_loop loop;                /* Told from the launches unless it is set. */
    struct tl_step_variance step_variance;
    struct tl_burst_uncertainty burst_uncertainty;
    /* A view for each kind of step that the run has enough of, if it has two kinds. */
    struct tl_profile_view *by_kind[TL_STEP_KINDS];
    double stall_ns;     /* Time spent compiling after start-up. */
    tl_repeat **repeats; /* Kernels that were compiled over and over. */
    tl_autotune **autotunes;
    size_t n_repeats, n_autotunes;
    struct tl_operator_traces operator_traces;
    struct tl_stack_reader idle_stacks;

    /* tl_profile_view_add and tl_profile_view_finish fill in the rest. */
    struct tl_view_kernel **kernels;
    struct tl_view_site **sites;
    struct tl_collective_total **collectives;
    size_t n_kernels, n_sites, n_collectives;
    double role_ns[TL_ROLES];
    bool ragged;        /* Sizes keep changing, so the same site seldom recurs. */
    double size_spread; /* If so, the standard deviation of their logarithm. */
    /* Used only until the view is finished. */
    struct tl_map kernels_by_id, pending, pending_collectives;
    struct tl_map kernels_by_name_at; /* By the address of a code's name. */

    /* NULL unless the view is for the search for stragglers in a very large run. `kernels` and
     * `sites` then lack these launches, and `role_ns` has them. */
    const struct tl_minor_sites *minor;
};

struct tl_profile_views {
    const struct tl_profile_view **items;
    size_t count;
};

/* Gives analysis the text of a build's stage, such as "ttir", or "" if it is not stored. */
struct tl_ir_reader {
    const char *(*read)(void *user, const tl_build *build, const char *stage);
    void *user;
};

/* The build may be NULL. Its IR is read only if the name tells no class. */
struct tl_kernel_type tl_kernel_type_of(const char *name, const tl_build *build,
                                        struct tl_ir_reader ir_reader);

/* The time in kernels, counting collectives only where nothing overlaps them; above 0. */
double tl_profile_view_gpu_ns(const struct tl_profile_view *view);
/* The wall time of the observed launches. For a sampled run, that is what they would take at the
 * pace of the whole run, since timing slows the bursts themselves. */
double tl_profile_view_wall_ns(const struct tl_profile_view *view);
double tl_profile_view_idle_ns(const struct tl_profile_view *view);
/* The time in collectives that no other work overlaps. */
double tl_profile_view_exposed_ns(const struct tl_profile_view *view);
/* Counts kernels, timed or not, and no copies. */
double tl_profile_view_launches(const struct tl_profile_view *view);

/* Packs a grid's three axes into one number. Gives 0 if it has fewer, which means unknown. */
uint64_t tl_grid_pack(const uint32_t *grid, size_t axes);
double tl_grid_blocks(uint64_t grid);
/* Whether two sites ran the same build or, if a build is unknown, used the same resources. */
bool tl_resolved_site_same_code(const struct tl_resolved_site *a, const struct tl_resolved_site *b);
/* Compares registers, shared memory, constants and block size, as far as both sites know them. */
bool tl_resolved_site_same_resources(const struct tl_resolved_site *a,
                                     const struct tl_resolved_site *b);

#endif
