/* collector/analysis/subject.h: a profile, with what its ids stand for, ready to be judged.
 *
 * All of analysis/ is pure functions of subjects. What they return is in the arena that they were
 * given, and points into the subjects. */
#ifndef TL_COLLECTOR_ANALYSIS_SUBJECT_H
#define TL_COLLECTOR_ANALYSIS_SUBJECT_H
#include "collector/analysis/times.h"
#include "proto/messages.h"
#include "proto/profile.h"
#include "trace/class.h"

/* What a site's id stands for. */
struct tl_launched {
    const tl_site *site;
    const tl_code *code, *previous; /* The second may be NULL. */
    const tl_build *build;          /* NULL if unknown or ambiguous. */
    const char *scope;
};

/* Sites with the same names and grids are one here, whatever their builds and tags. */
struct tl_subject_site {
    size_t index;
    struct tl_subject_kernel *kernel, *previous; /* The second may be NULL. */
    uint64_t grid, previous_grid;                /* As tl_grid_pack gives them; a copy's bytes. */
    const struct tl_launched *lead;              /* The part with the most time. */
    struct tl_times times;
};

struct tl_subject_kernel {
    size_t index;
    char *name;
    uint64_t id, stem; /* Hashes of its name, the second without Inductor's number. */
    enum { TL_ROLE_COMPUTE, TL_ROLE_COLLECTIVE, TL_ROLE_COPY, TL_ROLES } role;
    struct tl_subject_site **sites; /* Costliest first; none if it only came before another. */
    size_t count;
    double launches, total_ns, typical_ns; /* Sums over its sites. */
    double untimed;
};

/* How far a sampled run's stretches may be from the whole, as relative standard errors. */
struct tl_stretch_doubt {
    double mix, waiting;
    size_t parts; /* That they were told from. */
};

/* Starts zeroed, apart from the arena. */
struct tl_subject {
    struct tl_arena *arena;
    const tl_run *run;
    const tl_source *source; /* If it is of one alone. */
    double gpus;             /* How many it is a sum over; at least 1. */
    uint64_t start_ns, end_ns;
    struct tl_activity activity;
    bool has_start_up; /* That could not be left out. */
    bool idle_unknown; /* Launches lack times, or their file has no timeline. */
    bool only_totals;  /* Its file gave no more, so its sites and their spread are made up. */

    /* Optional. */
    const tl_source_progress *progress; /* Its source's. */
    struct tl_stretch_doubt stretch_doubt;
    double stall_ns; /* Spent compiling once it was under way. */
    tl_repeat **repeats;
    tl_autotune **autotunes;
    size_t n_repeats, n_autotunes;

    struct tl_subject_kernel **kernels;
    struct tl_subject_site **sites;
    size_t n_kernels, n_sites;
    double role_ns[TL_ROLES];
    struct tl_map kernels_by_id, pending;
};

struct tl_subjects {
    const struct tl_subject **items;
    size_t count;
};

/* Where analysis gets a stage's text from; "" if it is not there. */
struct tl_library {
    const char *(*read)(void *user, const tl_build *build, const char *stage);
    void *user;
};

/* Borrows `launched` for as long as the subject lives. */
void tl_subject_add(struct tl_subject *subject, const struct tl_launched *launched,
                    const struct tl_rollup *rollup);
/* Call once, after the last add. The subject then holds nothing outside its arena. */
void tl_subject_finish(struct tl_subject *subject);

double tl_subject_gpu_ns(const struct tl_subject *subject); /* Of its kernels; above 0. */
/* What the work that was seen took. If it was sampled, that is at the pace of the whole. */
double tl_subject_wall_ns(const struct tl_subject *subject);
double tl_subject_idle_ns(const struct tl_subject *subject);
double tl_subject_exposed_ns(const struct tl_subject *subject); /* Collectives that ran alone. */

uint64_t tl_grid_pack(const uint32_t *grid, size_t axes);
double tl_grid_blocks(uint64_t grid);
/* The same build or, where one is unknown, the same resources. */
bool tl_launched_same_code(const struct tl_launched *a, const struct tl_launched *b);
bool tl_launched_same_resources(const struct tl_launched *a, const struct tl_launched *b);

#endif
