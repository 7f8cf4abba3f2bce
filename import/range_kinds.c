/* import/range_kinds.c: Python's frames go to the rules for live stacks, and the other ranges to a
 * table of names. */
#include "import/range_kinds.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "trace/host/classify.h"

static const char ENGINE[] = "autograd::engine::evaluate_function: ", MODULE[] = "nn.Module: ",
                  BUILT_IN[] = "<built-in ";

enum { NAME_BYTES_MAX = 512 };

/* The first row with a part of the name decides, in any letter case. */
static const struct {
    bool is_call;
    tl_idle_cause cause;
    const char *parts[12];
} NAMES[] = {
    {true, TL_IDLE(SYNCHRONIZATION), {"Synchronize"}},
    {true,
     TL_IDLE(ALLOCATOR),
     {"Malloc", "Free", "MemAlloc", "HostAlloc", "HostRegister", "HostUnregister", "MemCreate",
      "MemRelease", "MemMap", "MemUnmap", "MemSetAccess"}},
    {true, TL_IDLE(COMPILES), {"ModuleLoad", "LibraryLoad", "GraphInstantiate", "cuLink"}},
    {true, TL_IDLE(LAUNCHES), {"Launch", "Memcpy", "Memset"}},
    {false, TL_IDLE(GARBAGE_COLLECTION), {"Python GC"}},
    {false,
     TL_IDLE(DATA_LOADER),
     {"DataLoader", "data_load", "data load", "enumerate(DataPipe)", "IteratorGetNext"}},
    {false,
     TL_IDLE(COMPILES),
     {"(dynamo_timed)", "entire_frame_compile", "entire_backward_compile", "backend_compile",
      "Module Loading", "Function Loading", "Driver Compiler", "XlaCompile", "Client_Compile",
      "trace_to_jaxpr", "lower_sharding_computation"}},
    /* "Checkpoint" alone is also the word for recomputing activations. */
    {false,
     TL_IDLE(IO),
     {"save_checkpoint", "save checkpoint", "checkpoint_save", "load_checkpoint", "torch.save"}},
    {false,
     TL_IDLE(SYNCHRONIZATION),
     {"np.asarray(jax.Array)", "BlockHostUntilDone", " block_until_ready"}},
};

/* torch.profiler cuts off the folder from which a module was imported, so only its name tells a
 * library from the user's code. */
static const char LIBRARIES[] =
    " torch torchvision torchaudio torchdata torchrec triton transformers accelerate datasets "
    "diffusers peft trl timm lightning pytorch_lightning lightning_fabric deepspeed vllm sglang "
    "flash_attn numpy pandas PIL tqdm webdataset nvidia ray litdata safetensors fsspec botocore "
    "tensorboard wandb mlflow requests urllib3 json logging http pathlib zipfile multiprocessing "
    "concurrent asyncio importlib collections re pickle.py csv.py shutil.py subprocess.py gzip.py "
    "zipfile.py tarfile.py pathlib.py socket.py ssl.py selectors.py queue.py threading.py "
    "contextlib.py functools.py typing.py enum.py copy.py inspect.py runpy.py ";

size_t tl_range_name_length(enum tl_range_role role, const char *name)
{
    const char *end = NULL;
    if (role == TL_RANGE_PYTHON && *name == '<')
        end = strstr(name, " object at 0x");
    else if (role == TL_RANGE_PYTHON && tl_text_starts(name, MODULE))
        end = strrchr(name, '_');
    else if (role != TL_RANGE_PYTHON)
        end = strchr(name, '#');
    return end != NULL && end > name ? (size_t)(end - name) : strlen(name);
}

static tl_idle_cause cause_by_name(const char *name, bool is_call)
{
    for (size_t i = 0; i < TL_COUNT(NAMES); i++)
        for (const char *const *part = NAMES[i].parts; NAMES[i].is_call == is_call && *part != NULL;
             part++)
            if (strcasestr(name, *part) != NULL)
                return NAMES[i].cause;
    return TL_IDLE(PYTHON);
}

static tl_idle_cause cause_by_frame(tl_stack_frame *frame)
{
    struct tl_classifier classifier = {0};
    tl_idle_cause cause =
        tl_classify_idle(&classifier, (struct tl_host_stack){.frames = &frame, .count = 1},
                         (struct tl_host_evidence){0});
    tl_classifier_free(&classifier);
    return cause;
}

/* "<built-in method write of _io.BufferedWriter" gives "write". Its name does not tell whether a
 * method such as item() waits for a GPU, but the CUDA calls beneath it do. */
static tl_idle_cause read_built_in(struct tl_arena *arena, const char *name, tl_stack_frame *frame)
{
    const char *word = name + strlen(BUILT_IN);
    word += strcspn(word, " ");
    word += *word == ' ';
    frame->function = tl_arena_copy(arena, word, strcspn(word, " >"));
    if (strcmp(name, "<built-in function collect>") == 0)
        return TL_IDLE(GARBAGE_COLLECTION);
    tl_stack_frame calling = *frame;
    calling.text = tl_arena_printf(arena, "%s(", frame->function);
    bool is_in_memory = strstr(name, "StringIO") != NULL || strstr(name, "BytesIO") != NULL;
    return cause_by_frame(&calling) == TL_IDLE(IO) && !is_in_memory ? TL_IDLE(IO) : TL_IDLE(PYTHON);
}

/* A function reads "train.py(12): main". XLA's profiler gives no folder, so its frames go by name.
 */
static tl_idle_cause read_python(struct tl_arena *arena, char *name, tl_stack_frame *frame)
{
    if (tl_text_starts(name, BUILT_IN))
        return read_built_in(arena, name, frame);
    char *function = strstr(name, "): "), *line = NULL;
    if (function != NULL)
        line = memrchr(name, '(', (size_t)(function - name));
    if (line == NULL)
        return tl_text_starts(name, MODULE) ? TL_IDLE(PYTHON) : cause_by_name(name, false);
    *line = '\0';
    bool is_library = tl_text_among(tl_arena_copy(arena, name, strcspn(name, "/")), LIBRARIES);
    frame->file = is_library ? tl_arena_printf(arena, "site-packages/%s", name) : name;
    frame->line = (uint32_t)strtoul(line + 1, NULL, 10);
    frame->function = function + strlen("): ");
    tl_idle_cause cause = cause_by_frame(frame);
    return cause != TL_IDLE(LAUNCHES) ? cause : TL_IDLE(PYTHON);
}

struct tl_range_kind tl_range_kind_of(struct tl_arena *arena, enum tl_range_role role,
                                      const char *name)
{
    char *text =
        tl_text_clip(arena, name, TL_MIN(tl_range_name_length(role, name), (size_t)NAME_BYTES_MAX));
    struct tl_range_kind kind = {.role = role,
                                 .frame = TL_NEW(arena, stack__frame),
                                 .is_autograd = tl_text_starts(text, ENGINE)};
    kind.frame->function = text + (kind.is_autograd ? strlen(ENGINE) : 0);
    kind.cause = role == TL_RANGE_PYTHON ? read_python(arena, text, kind.frame)
                                         : cause_by_name(text, role == TL_RANGE_CALL);
    kind.only_waits = kind.cause == TL_IDLE(SYNCHRONIZATION) && *kind.frame->file == '\0';
    if (role == TL_RANGE_OPERATOR && tl_text_starts(text, "aten::")) {
        kind.may_plan = strstr(text, "cudnn") != NULL || strstr(text, "miopen") != NULL ||
                        strstr(text, "convolution_backward") != NULL ||
                        strstr(text, "_fft_") != NULL;
        kind.may_read_back = tl_text_among(text + strlen("aten::"),
                                           " item _local_scalar_dense is_nonzero nonzero equal ");
    }
    /* The profiler's own work, as for a new buffer, is a part of the launch that it holds up. */
    if (role == TL_RANGE_OVERHEAD && kind.cause == TL_IDLE(PYTHON))
        kind.cause = TL_IDLE(LAUNCHES);
    if (strcmp(text, "ProfilerStep") == 0 ||
        (role == TL_RANGE_CALL && kind.cause == TL_IDLE(PYTHON)))
        kind.frame = NULL;
    return kind;
}
