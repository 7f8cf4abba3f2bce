/* Most kernels get their class from their name. A Triton kernel's name may say nothing, so its
 * class comes from its TTIR. That is read only if the answer depends on it. */
#include "collector/query/kernels/match.h"

#include <string.h>

#include "base/hash.h"
#include "model/names.h"

enum tl_status tl_match_init(struct tl_match *match, struct tl_query *query,
                             const tl_kernels_request *request)
{
    *match = (struct tl_match){
        .query = query, .word = request->kernel, .whole = request->whole_name, .class = TL_CLASSES};
    return *request->class_ ? tl_class_parse(request->class_, &match->class, query->err) : TL_OK;
}

static bool has_word(const struct tl_match *match, const char *name)
{
    return match->whole ? strcmp(name, match->word) == 0 : tl_name_contains(name, match->word);
}

static bool allows(const struct tl_match *match, enum tl_class class)
{
    return match->class == TL_CLASSES || match->class == class;
}

/* Whether the request searches by part of a name, and so gets told what that left out. */
static bool explains(const struct tl_match *match)
{
    return *match->word != '\0' && !match->whole;
}

/* Whether it may be a Triton kernel whose name gives no class. C++ names have a parameter list, and
 * Triton's do not. */
static bool needs_ir(const char *name, enum tl_class by_name)
{
    return by_name == TL_CLASS_OTHER && strchr(name, '(') == NULL;
}

/* Notes where one TTIR of each kernel in the run is stored, without reading any. */
static void read_builds(struct tl_match *match, const char *run, uint64_t run_key)
{
    size_t count;
    tl_build **builds = tl_reader_builds(match->query->reader, run, &count);
    for (size_t i = 0; i < count; i++) {
        const tl_stage *ttir = tl_build_stage(builds[i], "ttir");
        if (ttir != NULL)
            tl_map_put(&match->ttirs, tl_hash_text(run_key, builds[i]->name), (void *)ttir);
    }
    tl_map_put(&match->runs_read, run_key, match);
}

/* Any one build will do: constants change a kernel's tiles, but seldom what it does. */
static enum tl_class class_by_ir(struct tl_match *match, const char *run, const char *name)
{
    uint64_t run_key = tl_hash_text(0, run);
    if (tl_map_get(&match->runs_read, run_key) == NULL)
        read_builds(match, run, run_key);
    const tl_stage *ttir = tl_map_get(&match->ttirs, tl_hash_text(run_key, name));
    if (ttir == NULL)
        return TL_CLASS_OTHER;
    uint64_t key = tl_hash(0, ttir->sha256.data, ttir->sha256.len);
    enum tl_class *class = tl_map_get(&match->ttir_classes, key);
    if (class == NULL) {
        struct tl_buf text = {0};
        bool whole = tl_reader_blob(match->query->reader, ttir, &text);
        class = tl_map_entry(&match->ttir_classes, key, match->query->arena, sizeof *class);
        *class = tl_class_of_ttir(whole ? tl_buf_str(&text) : "");
        tl_buf_free(&text);
    }
    return *class;
}

static bool needs_class(const struct tl_match *match, const char *name)
{
    return explains(match) ||
           ((match->gives_classes || match->class != TL_CLASSES) && has_word(match, name));
}

/* A ragged job has many sites of each kernel, and its name may be long. */
static enum tl_class class_by_name(struct tl_match *match, uint64_t id, const char *name)
{
    enum tl_class *class = tl_map_get(&match->name_classes, id);
    if (class == NULL) {
        class = tl_map_entry(&match->name_classes, id, match->query->arena, sizeof *class);
        *class = tl_class_of(name);
    }
    return *class;
}

struct tl_kernel *tl_match_kernel(struct tl_match *match, const char *run, const tl_code *code)
{
    bool is_copy = code->kind != TL_PB(CODE__KIND__KERNEL);
    uint64_t id = tl_hash_text(is_copy, code->name);
    enum tl_class class = is_copy ? TL_CLASS_COPY : class_by_name(match, id, code->name);
    bool by_run = needs_ir(code->name, class) && needs_class(match, code->name);
    if (by_run)
        class = class_by_ir(match, run, code->name);
    uint64_t key = tl_hash(id, &class, sizeof class);
    struct tl_kernel *kernel = tl_map_get(&match->by_id_and_class, key);
    if (kernel == NULL) {
        kernel = tl_arena_alloc(match->query->arena, sizeof *kernel);
        *kernel = (struct tl_kernel){.name = code->name,
                                     .id = id,
                                     .class = class,
                                     .is_copy = is_copy,
                                     .wanted = has_word(match, code->name) && allows(match, class),
                                     .classed_by_run = by_run};
        tl_map_put(&match->by_id_and_class, key, kernel);
        TL_VEC_PUSH(&match->met, kernel);
    }
    return kernel;
}

/* Someone who asks for "matmul" or "gemm" means that class, even if no kernel has the word. */
static enum tl_class class_of_word(const char *word)
{
    enum tl_class class;
    struct tl_err ignored;
    return tl_class_parse(word, &class, &ignored) == TL_OK ? class : tl_class_of(word);
}

/* A pass over every kernel name in the database. */
struct index_scan {
    struct tl_match *match;
    struct tl_span span;
    bool classes[TL_CLASSES]; /* Kernels in these classes count even without the word. */
    struct tl_strings found;
};

static struct tl_strings runs_of(const struct index_scan *scan, const char *name)
{
    struct tl_strings runs = {0};
    tl_reader_runs_of(scan->match->query->reader, name, scan->span, &runs);
    return runs;
}

/* Marks the classes of the kernels that have the word. */
static void note_class(void *user, const char *name)
{
    struct index_scan *scan = user;
    if (!has_word(scan->match, name))
        return;
    enum tl_class class = tl_class_of(name);
    scan->classes[class] = true;
    if (!needs_ir(name, class))
        return;
    struct tl_strings runs = runs_of(scan, name);
    for (size_t i = 0; i < runs.count; i++)
        scan->classes[class_by_ir(scan->match, runs.items[i], name)] = true;
}

static bool counts(const struct index_scan *scan, const char *name, enum tl_class class)
{
    return allows(scan->match, class) && (scan->classes[class] || has_word(scan->match, name));
}

static bool depends_on_class(const struct index_scan *scan, const char *name)
{
    for (enum tl_class class = 0; class < TL_CLASS_OTHER; class ++)
        if (counts(scan, name, class) != counts(scan, name, TL_CLASS_OTHER))
            return true;
    return false;
}

static void find_runs(void *user, const char *name)
{
    struct index_scan *scan = user;
    enum tl_class class = tl_class_of(name);
    if (needs_ir(name, class) && depends_on_class(scan, name)) {
        struct tl_strings runs = runs_of(scan, name);
        for (size_t i = 0; i < runs.count; i++)
            if (counts(scan, name, class_by_ir(scan->match, runs.items[i], name)))
                tl_strings_push(scan->match->query->arena, &scan->found, runs.items[i]);
    } else if (counts(scan, name, class)) {
        tl_reader_runs_of(scan->match->query->reader, name, scan->span, &scan->found);
    }
}

static void list_name(void *user, const char *name)
{
    struct index_scan *scan = user;
    tl_strings_push(scan->match->query->arena, &scan->found, name);
}

static struct tl_strings runs_from(struct index_scan *scan)
{
    tl_reader_kernels(scan->match->query->reader, find_runs, scan);
    tl_strings_sort(&scan->found);
    return scan->found;
}

struct tl_strings tl_match_runs(struct tl_match *match, struct tl_span span)
{
    struct index_scan scan = {.match = match, .span = span};
    if (explains(match)) {
        tl_reader_kernels(match->query->reader, note_class, &scan);
        scan.classes[class_of_word(match->word)] = true;
        scan.classes[TL_CLASS_OTHER] = false;
    }
    return runs_from(&scan);
}

/* Reports the class's kernels that lack the word, if the word matched another kernel of the class
 * or names the class. */
static void report_left_out(struct tl_match *match, enum tl_class class,
                            tl_kernels_response *response)
{
    tl_left_out *left = TL_NEW(match->query->arena, kernels_response__left_out);
    const struct tl_kernel *largest = NULL;
    bool meant = class == class_of_word(match->word);
    uint64_t class_ns = 0;
    for (size_t i = 0; i < match->met.count; i++) {
        const struct tl_kernel *kernel = match->met.items[i];
        if (kernel->class != class || kernel->is_copy)
            continue;
        class_ns += kernel->total_ns;
        meant |= kernel->wanted;
        if (kernel->wanted)
            continue;
        left->kernels++;
        left->total_ns += kernel->total_ns;
        if (largest == NULL || kernel->total_ns > largest->total_ns)
            largest = kernel;
    }
    if (!meant || largest == NULL || class_ns == 0)
        return;
    left->class_ = (char *)tl_class_name(class);
    left->share_of_class = (double)left->total_ns / (double)class_ns;
    left->largest = largest->name;
    TL_APPEND(match->query->arena, response, left_out, left);
}

/* Names the runs outside the filter that have the kernel or, if there are none, kernels with
 * similar names. */
static void suggest(struct tl_match *match, struct tl_selection *selection)
{
    struct tl_arena *arena = match->query->arena;
    struct tl_strings elsewhere = runs_from(
        &(struct index_scan){.match = match, .span = {.since_ns = 0, .until_ns = TL_SPAN_END}});
    tl_suggest(arena, &selection->suggestions, "elsewhere", elsewhere);
    if (elsewhere.count > 0)
        return;
    struct index_scan scan = {.match = match};
    tl_reader_kernels(match->query->reader, list_name, &scan);
    tl_suggest(arena, &selection->suggestions, "kernel",
               tl_near_names(arena, match->word, &scan.found));
}

void tl_match_explain(struct tl_match *match, struct tl_selection *selection,
                      tl_kernels_response *response)
{
    if (!explains(match))
        return;
    for (enum tl_class class = 0; class < TL_CLASS_OTHER; class ++)
        if (allows(match, class))
            report_left_out(match, class, response);
    if (response->kernels_matched + response->copies_matched == 0 && selection->count > 0)
        suggest(match, selection);
}

void tl_match_free(struct tl_match *match)
{
    tl_map_free(&match->by_id_and_class);
    tl_map_free(&match->name_classes);
    tl_map_free(&match->runs_read);
    tl_map_free(&match->ttirs);
    tl_map_free(&match->ttir_classes);
    tl_mem_free(match->met.items);
}
