#include "collector/query/match.h"

#include <string.h>

#include "base/hash.h"

enum tl_status tl_match_init(struct tl_match *match, struct tl_query *query,
                             const tl_kernels_request *request)
{
    *match = (struct tl_match){query, request->kernel, request->whole_name, TL_CLASSES};
    return *request->class_ ? tl_class_parse(request->class_, &match->class, query->err) : TL_OK;
}

static bool has_word(const struct tl_match *match, const char *name)
{
    return match->whole ? strcmp(name, match->word) == 0 : strcasestr(name, match->word) != NULL;
}

static bool allows(const struct tl_match *match, enum tl_class class)
{
    return match->class == TL_CLASSES || match->class == class;
}

struct tl_kernel *tl_match_kernel(struct tl_match *match, const tl_code *code)
{
    bool is_copy = code->kind != TL_PB(CODE__KIND__KERNEL);
    uint64_t id = tl_hash_text(is_copy, code->name);
    struct tl_kernel *kernel = tl_map_get(&match->by_id, id);
    if (kernel == NULL) {
        enum tl_class class = is_copy ? TL_CLASS_COPY : tl_class_of(code->name);
        kernel = tl_arena_alloc(match->query->arena, sizeof *kernel);
        *kernel = (struct tl_kernel){code->name, id, class, is_copy,
                                     has_word(match, code->name) && allows(match, class)};
        tl_map_put(&match->by_id, id, kernel);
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

/* A pass over every name in the database. */
struct sweep {
    struct tl_match *match;
    struct tl_span span;
    bool classes[TL_CLASSES]; /* Their kernels count even without the word. */
    struct tl_strings found;
};

static void note_class(void *user, const char *name)
{
    struct sweep *sweep = user;
    if (has_word(sweep->match, name))
        sweep->classes[tl_class_of(name)] = true;
}

static void find_runs(void *user, const char *name)
{
    struct sweep *sweep = user;
    enum tl_class class = tl_class_of(name);
    if (allows(sweep->match, class) && (sweep->classes[class] || has_word(sweep->match, name)))
        tl_reader_runs_of(sweep->match->query->reader, name, sweep->span, &sweep->found);
}

static void list_name(void *user, const char *name)
{
    struct sweep *sweep = user;
    tl_strings_push(sweep->match->query->arena, &sweep->found, name);
}

static struct tl_strings runs_from(struct sweep *sweep)
{
    tl_reader_kernels(sweep->match->query->reader, find_runs, sweep);
    tl_strings_sort(&sweep->found);
    return sweep->found;
}

struct tl_strings tl_match_runs(struct tl_match *match, struct tl_span span)
{
    struct sweep sweep = {match, span};
    tl_reader_kernels(match->query->reader, note_class, &sweep);
    sweep.classes[class_of_word(match->word)] = true;
    sweep.classes[TL_CLASS_OTHER] = false;
    return runs_from(&sweep);
}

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

static void suggest(struct tl_match *match, struct tl_selection *selection)
{
    struct tl_arena *arena = match->query->arena;
    struct tl_strings elsewhere = runs_from(&(struct sweep){match, {0, TL_SPAN_END}});
    tl_suggest(arena, &selection->suggestions, "elsewhere", elsewhere);
    if (elsewhere.count > 0)
        return;
    struct sweep sweep = {match};
    tl_reader_kernels(match->query->reader, list_name, &sweep);
    tl_suggest(arena, &selection->suggestions, "kernel",
               tl_near_names(arena, match->word, &sweep.found));
}

void tl_match_explain(struct tl_match *match, struct tl_selection *selection,
                      tl_kernels_response *response)
{
    if (*match->word == '\0' || match->whole)
        return;
    for (enum tl_class class = 0; class < TL_CLASS_OTHER; class ++)
        if (allows(match, class))
            report_left_out(match, class, response);
    if (response->kernels_matched + response->copies_matched == 0 && selection->count > 0)
        suggest(match, selection);
}

void tl_match_free(struct tl_match *match)
{
    tl_map_free(&match->by_id);
    tl_mem_free(match->met.items);
}
