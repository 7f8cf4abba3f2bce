/* A library anywhere on the stack decides first, from the outside in: a loader that reads a file is
 * still the loader. A native call has no frame, so the innermost line's text decides next. */
#include "trace/host/classify.h"

#include <ctype.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"

/* Each word is a part of a path, and may end in ":" and the start of a function's name. */
static const struct {
    tl_idle_cause cause;
    const char *words;
} LIBRARIES[] = {
    {TL_IDLE(DATA_LOADER),
     "torch/utils/data/ torchdata/ datasets/arrow_dataset datasets/iterable_dataset webdataset/ "
     "nvidia/dali/ grain/ ray/data/ litdata/ streaming/base/ tensorflow/python/data/ ffcv/"},
    {TL_IDLE(COMPILES),
     "torch/_dynamo/convert_frame torch/_inductor/compile_fx torch/_inductor/async_compile "
     "triton/compiler/ triton/runtime/autotuner.py:_bench triton_heuristics.py:autotune_to_one "
     "torch/utils/cpp_extension jax/_src/compiler.py jax/_src/interpreters/mlir.py "
     "jax/_src/interpreters/partial_eval.py"},
    {TL_IDLE(IO),
     "torch/serialization.py torch/distributed/checkpoint/ safetensors/ orbax/ fsspec/ botocore/ "
     "tensorboard/ wandb/ mlflow/ requests/ urllib3/ numpy/lib/_npyio numpy/lib/npyio"},
    {TL_IDLE(ALLOCATOR),
     "torch/cuda/memory.py:empty_cache torch/accelerator/memory.py:empty_cache"},
    {TL_IDLE(SYNCHRONIZATION),
     "torch/_tensor_str.py torch/_tensor.py:__format__ torch/cuda/__init__.py:synchronize "
     "torch/cuda/streams.py:synchronize torch/accelerator/__init__.py:synchronize "
     "distributed_c10d.py:barrier jax/_src/api.py:block_until_ready jax/_src/array.py:_value"},
};

/* Python's own modules count only beneath all of those, as they serve every one of them. */
static const char PYTHONS_IO[] =
    "/json/ /pickle.py /csv.py /logging/ /shutil.py /subprocess.py /gzip.py "
    "/zipfile /tarfile.py /pathlib /socket.py /ssl.py /http/";
static const char LAUNCHERS[] = "torch/ triton/ jax/ cupy/ torchinductor_";

/* Calls on the innermost line. Each must begin a word. */
static const char READS_BACK[] =
    "item( tolist( cpu( numpy( nonzero( synchronize( block_until_ready( device_get(";
static const char DOES_IO[] =
    "open( write( writelines( read( readline( flush( fsync( dump( dumps( print(";
static const char MAY_PLAN[] =
    "scaled_dot_product_attention conv1d( conv2d( conv3d( conv_transpose cudnn fft";
static const char LAUNCHES[] = "torch. F. jnp. backward( cuda( replay(";

/* Copies the next word of a list, and returns the rest of the list. NULL after the last. */
static const char *next_word(const char *words, char word[static 64])
{
    size_t length = strcspn(words, " ");
    if (length == 0)
        return NULL;
    memcpy(word, words, length);
    word[length] = '\0';
    return words + length + (words[length] == ' ');
}

/* A match that begins with a letter must not go on from another word. */
static bool contains(const char *text, const char *word)
{
    for (const char *at = text; (at = strstr(at, word)) != NULL; at++)
        if (at == text || *word == '/' || !(isalnum((unsigned char)at[-1]) || at[-1] == '_'))
            return true;
    return false;
}

static bool text_has(const char *text, const char *words)
{
    for (char word[64]; (words = next_word(words, word)) != NULL;)
        if (contains(text, word))
            return true;
    return false;
}

static bool frame_is_in(const tl_stack_frame *frame, const char *words)
{
    for (char word[64]; (words = next_word(words, word)) != NULL;) {
        char *function = word + strcspn(word, ":");
        if (*function != '\0')
            *function++ = '\0';
        if (contains(frame->file, word) && tl_text_starts(frame->function, function))
            return true;
    }
    return false;
}

bool tl_is_users_file(const char *file)
{
    bool is_launcher = strstr(file, "/bin/") != NULL && !tl_text_ends(file, ".py");
    return *file != '\0' && *file != '<' && !is_launcher && strstr(file, "-packages/") == NULL &&
           !text_has(file,
                     "/lib/python3 /lib64/python3 torchinductor_ torch/nn/ torch/autograd/ "
                     "torch/optim/ torch/utils/ torch/_ torch/cuda/ torch/distributed/ /tlens/_");
}

/* What a frame's file and function say. A frame of the user's says nothing. */
struct kind {
    bool has_cause, is_pythons_io, launches;
    tl_idle_cause cause;
};

static struct kind kind_of(const tl_stack_frame *frame)
{
    struct kind kind = {0};
    if (tl_is_users_file(frame->file))
        return kind;
    for (size_t i = 0; !kind.has_cause && i < TL_COUNT(LIBRARIES); i++) {
        kind.has_cause = frame_is_in(frame, LIBRARIES[i].words);
        kind.cause = LIBRARIES[i].cause;
    }
    kind.is_pythons_io = frame_is_in(frame, PYTHONS_IO);
    kind.launches = frame_is_in(frame, LAUNCHERS);
    return kind;
}

/* The outermost frame with a cause gives it. */
static struct kind kind_of_stack(struct tl_classifier *classifier, struct tl_host_stack stack)
{
    struct kind all = {0};
    for (size_t i = 0; !all.has_cause && i < stack.count; i++) {
        const tl_stack_frame *frame = stack.frames[i];
        uint64_t key = tl_hash_text(tl_hash_text(0, frame->file), frame->function);
        struct kind *kind = tl_map_get(&classifier->kinds, key);
        if (kind == NULL) {
            kind = tl_map_entry(&classifier->kinds, key, &classifier->arena, sizeof *kind);
            *kind = kind_of(frame);
        }
        all = (struct kind){.has_cause = kind->has_cause,
                            .cause = kind->cause,
                            .is_pythons_io = all.is_pythons_io || kind->is_pythons_io,
                            .launches = all.launches || kind->launches};
    }
    return all;
}

/* The main thread waits there for the whole backward pass, so a long stay says nothing. */
static bool runs_backward(const tl_stack_frame *innermost)
{
    return frame_is_in(innermost, "torch/autograd/graph.py:_engine_run torch/autograd/__init__.py");
}

static tl_idle_cause classify_ordinary(const tl_stack_frame *innermost, bool is_in_launcher,
                                       struct tl_host_evidence evidence)
{
    bool launches = is_in_launcher || text_has(innermost->text, LAUNCHES) ||
                    strstr(innermost->text, "](") != NULL; /* As in kernel[grid](...). */
    if (!evidence.is_long)
        return launches ? TL_IDLE(LAUNCHES) : TL_IDLE(PYTHON);
    if (launches && evidence.saw_retries)
        return TL_IDLE(ALLOCATOR);
    if (runs_backward(innermost))
        return evidence.saw_planning ? TL_IDLE(COMPILES) : TL_IDLE(LAUNCHES);
    return text_has(innermost->text, MAY_PLAN) ? TL_IDLE(COMPILES) : TL_IDLE(PYTHON);
}

tl_idle_cause tl_classify_idle(struct tl_classifier *classifier, struct tl_host_stack stack,
                               struct tl_host_evidence evidence)
{
    if (evidence.is_collecting)
        return TL_IDLE(GARBAGE_COLLECTION);
    if (stack.count == 0)
        return TL_IDLE(PYTHON);
    struct kind kind = kind_of_stack(classifier, stack);
    if (kind.has_cause)
        return kind.cause;
    const tl_stack_frame *innermost = stack.frames[stack.count - 1];
    if (text_has(innermost->text, READS_BACK))
        return TL_IDLE(SYNCHRONIZATION);
    if (kind.is_pythons_io || text_has(innermost->text, DOES_IO))
        return TL_IDLE(IO);
    return classify_ordinary(innermost, kind.launches, evidence);
}

void tl_classifier_free(struct tl_classifier *classifier)
{
    tl_map_free(&classifier->kinds);
    tl_arena_free(&classifier->arena);
}
