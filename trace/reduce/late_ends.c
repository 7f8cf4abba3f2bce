/* trace/reduce/late_ends.c: a launch that outlasts a successor is only a suspect, because the
 * branches of a CUDA graph share a stream id, and in some traces all streams do.
 *
 * A suspect's end is taken as wrong if its neighbours behave as though it had its usual length: it
 * began on a free stream, and the next launch waited for it. A parallel branch instead starts at
 * about the same time as another launch. Dependent launches that overlap still end in order, so
 * they are never suspects. */
#include "trace/reduce/late_ends.h"

#include "base/hash.h"

enum {
    ROUNDING_NS = 2000, /* Older traces have whole microseconds. */
    FORK_NS = 10000,    /* Parallel branches start within this time of each other. */
    TIMES_TOO_LONG = 2,
    TIMES_IMPOSSIBLE = 100,
};

struct stream {
    uint64_t end_ns, next_start_ns; /* Of later launches, in the search from the back. */
    uint64_t free_ns;               /* When its earlier launches end. */
};

/* The launches of one code, or of one code and grid. The durations exclude suspects. */
struct peers {
    uint64_t count, shortest_ns, longest_ns, next_end_ns;
};

struct suspect {
    struct tl_held_launch *launch;
    uint64_t next_start_ns; /* The next launch's start. */
    bool outlasts_peer;     /* It also outlasts the next launch of its own code and grid. */
};

/* Both are NULL if no launch of the form's code is a suspect. */
struct form_peers {
    struct peers *of_grid, *of_code;
};

struct search {
    struct tl_held_launch *first, *end;
    struct stream *streams;          /* By the forms' stream numbers. */
    struct form_peers *forms;        /* By their numbers. */
    TL_VEC(struct suspect) suspects; /* The latest first. */
    struct tl_arena arena;
};

static uint64_t end_of(const struct tl_held_launch *launch)
{
    return launch->start_ns + launch->duration_ns;
}

static bool outlasts(const struct tl_held_launch *launch, uint64_t end_ns)
{
    return end_ns > 0 && end_of(launch) > end_ns + ROUNDING_NS;
}

static void find_suspects(struct search *search)
{
    for (struct tl_held_launch *launch = search->end; launch > search->first;) {
        launch--;
        if (launch->duration_ns == 0)
            continue;
        struct stream *later = &search->streams[launch->form->stream_number];
        if (outlasts(launch, later->end_ns))
            TL_VEC_PUSH(
                &search->suspects,
                ((struct suspect){.launch = launch, .next_start_ns = later->next_start_ns}));
        else
            later->end_ns = end_of(launch);
        later->next_start_ns = launch->start_ns;
    }
}

static void group_forms(struct search *search, const struct tl_map *forms)
{
    struct tl_map peers = {0};
    for (size_t i = 0; i < search->suspects.count; i++)
        tl_map_entry(&peers, search->suspects.items[i].launch->form->launch.code, &search->arena,
                     sizeof(struct peers));
    search->forms = tl_arena_alloc(&search->arena, forms->count * sizeof *search->forms);
    for (size_t i = 0; i < forms->capacity; i++) {
        const struct tl_form *form = forms->slots[i].value;
        struct peers *of_code = form != NULL ? tl_map_get(&peers, form->launch.code) : NULL;
        if (of_code == NULL)
            continue;
        uint64_t grid = tl_hash(form->launch.code, form->launch.grid, sizeof form->launch.grid);
        search->forms[form->number] = (struct form_peers){
            .of_grid = tl_map_entry(&peers, grid, &search->arena, sizeof(struct peers)),
            .of_code = of_code};
    }
    tl_map_free(&peers);
}

static void add_peer(struct peers *peers, const struct tl_held_launch *launch, bool suspected)
{
    peers->count++;
    if (suspected)
        return;
    peers->next_end_ns = end_of(launch);
    peers->shortest_ns = peers->shortest_ns > 0 ? TL_MIN(peers->shortest_ns, launch->duration_ns)
                                                : launch->duration_ns;
    peers->longest_ns = TL_MAX(peers->longest_ns, launch->duration_ns);
}

static void gather_peers(struct search *search)
{
    struct suspect *next = search->suspects.items, *end = next + search->suspects.count;
    for (const struct tl_held_launch *launch = search->end; launch > search->first;) {
        launch--;
        struct form_peers peers = search->forms[launch->form->number];
        if (peers.of_code == NULL || launch->duration_ns == 0)
            continue;
        bool is_suspect = next < end && next->launch == launch;
        if (is_suspect)
            next++->outlasts_peer = outlasts(launch, peers.of_grid->next_end_ns);
        add_peer(peers.of_grid, launch, is_suspect);
        add_peer(peers.of_code, launch, is_suspect);
    }
}

static bool has_late_end(const struct search *search, struct suspect suspect,
                         uint64_t stream_free_ns)
{
    const struct tl_held_launch *launch = suspect.launch;
    struct form_peers both = search->forms[launch->form->number];
    const struct peers *peers = both.of_grid->count == 1 ? both.of_code : both.of_grid;
    if (peers->longest_ns == 0 && peers->count > 1) /* This kernel always overlaps others. */
        return false;
    if (suspect.outlasts_peer && launch->duration_ns / TIMES_IMPOSSIBLE > peers->longest_ns)
        return true;
    uint64_t waited_ns = suspect.next_start_ns - launch->start_ns;
    uint64_t parallel_ns = peers->longest_ns > 0 ? peers->shortest_ns / 2 : FORK_NS;
    return launch->duration_ns / TIMES_TOO_LONG > TL_MAX(peers->longest_ns, waited_ns) &&
           waited_ns >= parallel_ns && stream_free_ns <= launch->start_ns + parallel_ns;
}

static const struct tl_held_launch *clear_late_ends(struct search *search)
{
    const struct tl_held_launch *cleared = NULL;
    size_t left = search->suspects.count;
    for (struct tl_held_launch *launch = search->first; left > 0; launch++) {
        struct stream *stream = &search->streams[launch->form->stream_number];
        if (search->suspects.items[left - 1].launch == launch &&
            has_late_end(search, search->suspects.items[--left], stream->free_ns)) {
            launch->duration_ns = 0;
            cleared = cleared != NULL ? cleared : launch;
        }
        stream->free_ns = TL_MAX(stream->free_ns, end_of(launch));
    }
    return cleared;
}

const struct tl_held_launch *tl_launches_clear_late_ends(struct tl_held *held)
{
    if (held->launches.count == 0)
        return NULL;
    struct search search = {.first = held->launches.items,
                            .end = held->launches.items + held->launches.count};
    search.streams = tl_arena_alloc(&search.arena, held->streams.count * sizeof *search.streams);
    find_suspects(&search);
    if (search.suspects.count > 0) {
        group_forms(&search, &held->forms);
        gather_peers(&search);
    }
    const struct tl_held_launch *cleared = clear_late_ends(&search);
    tl_mem_free(search.suspects.items);
    tl_arena_free(&search.arena);
    return cleared;
}
