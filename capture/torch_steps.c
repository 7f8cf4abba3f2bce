/* Each replacement calls PyTorch's function first, and adds to it only if that has succeeded. */
#include "capture/torch_steps.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "capture/controller.h"
#include "capture/host/sampler.h"
#include "capture/ipc/mix.h"
#include "capture/ipc/wire.h"
#include "capture/steps.h"

enum { PY_TP_METHODS = 64, METH_KEYWORDS_AND_VARARGS = 3, METH_NOARGS = 4, METH_STATIC = 0x20 };
/* The second frame tells apart the callers of a wrapper such as torch.cuda.synchronize. */
enum { PLACE_FRAMES = 2 };
enum method { ITEM, TOLIST, FLOAT, CPU, EVENT, STREAM, EMBEDDING, METHODS };

typedef tl_py_object object;

union function {
    object *(*no_arguments)(object *self, object *unused);
    object *(*keywords)(object *self, object *args, object *kwargs);
};

struct method_definition { /* PyMethodDef */
    const char *name;
    union function call;
    int flags;
    const char *doc;
};

static union function originals[METHODS];
static struct {
    object *offer, *at_step, *has_torch_function, *none, *int_type;
    object *f_back, *is_cuda, *nbytes, *itemsize; /* Names. */
} kept;

void tl_torch_steps_init(object *offer, object *has_torch_function)
{
    tl_py.Py_IncRef(kept.offer = offer);
    tl_py.Py_IncRef(kept.has_torch_function = has_torch_function);
    kept.at_step = tl_py.Py_BuildValue("i", TL_AT_STEP);
    kept.int_type = tl_py.PyObject_Type(kept.at_step);
    kept.none = tl_py.Py_BuildValue("");
    kept.f_back = tl_py.PyUnicode_InternFromString("f_back");
    kept.is_cuda = tl_py.PyUnicode_InternFromString("is_cuda");
    kept.nbytes = tl_py.PyUnicode_InternFromString("nbytes");
    kept.itemsize = tl_py.PyUnicode_InternFromString("itemsize");
}

/* Gives up the reference. NULL, which stands for an exception, gives `if_failed`. */
static bool is_true(object *value, bool if_failed)
{
    int truth = value != NULL ? tl_py.PyObject_IsTrue(value) : -1;
    tl_py.Py_DecRef(value);
    if (truth < 0)
        tl_py.PyErr_Clear();
    return truth < 0 ? if_failed : truth > 0;
}

/* The job's own code must not see us look at a tensor. */
static bool is_plain_and_on_gpu(object *tensor)
{
    return !is_true(tl_py.PyObject_CallFunctionObjArgs(kept.has_torch_function, tensor, NULL),
                    true) &&
           is_true(tl_py.PyObject_GetAttr(tensor, kept.is_cuda), false);
}

/* The frames are running, so they outlive the references that are given up here. */
static uint64_t place_of_call(void)
{
    uint64_t parts[2 * PLACE_FRAMES] = {0};
    object *frame = tl_py.PyEval_GetFrame();
    for (size_t i = 0; i < PLACE_FRAMES && frame != NULL && frame != kept.none; i++) {
        object *code = tl_py.PyFrame_GetCode(frame);
        parts[2 * i] = (uintptr_t)code;
        parts[2 * i + 1] = (uint64_t)tl_py.PyFrame_GetLineNumber(frame);
        tl_py.Py_DecRef(code);
        frame = i + 1 < PLACE_FRAMES ? tl_py.PyObject_GetAttr(frame, kept.f_back) : NULL;
        tl_py.Py_DecRef(frame);
    }
    tl_py.PyErr_Clear();
    return tl_mix(1, parts, sizeof parts);
}

static bool waits_may_be_steps(void)
{
    return kept.offer != NULL && tl_steps_sign() <= TL_SIGN_WAIT;
}

static bool should_offer(void)
{
    if (!waits_may_be_steps() ||
        !tl_steps_pass(TL_SIGN_WAIT, place_of_call(), 0, tl_wire_clock_ns(CLOCK_MONOTONIC)))
        return false;
    tl_sampler_follow_this_thread();
    return tl_controller_mark(TL_AT_STEP);
}

/* An exception in the offer, such as KeyboardInterrupt, is raised in the job. */
object *tl_torch_steps_after_wait(object *result)
{
    if (result == NULL || !should_offer())
        return result;
    object *offered = tl_py.PyObject_CallFunctionObjArgs(kept.offer, kept.at_step, NULL);
    tl_py.Py_DecRef(offered != NULL ? offered : result);
    return offered != NULL ? result : NULL;
}

static object *after_read(object *tensor, object *result)
{
    return result != NULL && waits_may_be_steps() && is_plain_and_on_gpu(tensor)
               ? tl_torch_steps_after_wait(result)
               : result;
}

static object *item(object *self, object *unused)
{
    return after_read(self, originals[ITEM].no_arguments(self, unused));
}

static object *tolist(object *self, object *unused)
{
    return after_read(self, originals[TOLIST].no_arguments(self, unused));
}

static object *as_float(object *self, object *unused)
{
    return after_read(self, originals[FLOAT].no_arguments(self, unused));
}

static object *cpu(object *self, object *args, object *kwargs)
{
    return after_read(self, originals[CPU].keywords(self, args, kwargs));
}

static object *wait_for_event(object *self, object *unused)
{
    return tl_torch_steps_after_wait(originals[EVENT].no_arguments(self, unused));
}

static object *wait_for_stream(object *self, object *unused)
{
    return tl_torch_steps_after_wait(originals[STREAM].no_arguments(self, unused));
}

/* 0 unless it is a plain int. Reading a symbolic size would make torch.compile specialize on it. */
static uint64_t size_of(object *tensor, object *name)
{
    object *value = tl_py.PyObject_GetAttr(tensor, name);
    object *type = value != NULL ? tl_py.PyObject_Type(value) : NULL;
    uint64_t size = type == kept.int_type ? tl_py.PyLong_AsUnsignedLongLongMask(value) : 0;
    tl_py.Py_DecRef(type);
    tl_py.Py_DecRef(value);
    tl_py.PyErr_Clear();
    return size;
}

/* A model also looks up positions and types, but its vocabulary is the largest table. */
static void count_tokens(object *table, object *indices)
{
    static uint64_t largest_bytes;
    if (!is_plain_and_on_gpu(table) || !is_plain_and_on_gpu(indices))
        return;
    uint64_t table_bytes = size_of(table, kept.nbytes);
    if (table_bytes < largest_bytes)
        return;
    largest_bytes = table_bytes;
    uint64_t index_bytes = size_of(indices, kept.itemsize);
    if (index_bytes > 0)
        tl_steps_add_tokens(size_of(indices, kept.nbytes) / index_bytes);
}

static object *embedding(object *self, object *args, object *kwargs)
{
    object *result = originals[EMBEDDING].keywords(self, args, kwargs);
    if (result == NULL || tl_steps_sign() == TL_SIGN_STATED)
        return result;
    object *indices = tl_py.PyTuple_GetItem(args, 1);
    if (indices != NULL)
        count_tokens(tl_py.PyTuple_GetItem(args, 0), indices);
    else
        tl_py.PyErr_Clear();
    return result;
}

/* The kernel does the writing, so a table in read-only memory is an error and not a crash. */
static bool write_if_allowed(union function *at, union function value)
{
    int ends[2], saved_errno = errno;
    bool written = pipe2(ends, O_CLOEXEC) == 0;
    if (written) {
        written = write(ends[1], &value, sizeof value) == sizeof value &&
                  read(ends[0], at, sizeof value) == sizeof value;
        close(ends[0]);
        close(ends[1]);
    }
    errno = saved_errno;
    return written;
}

bool tl_torch_steps_follow(object *type, const char *name)
{
    static const struct {
        const char *name, *method;
        int flags;
        union function ours;
    } KNOWN[METHODS] = {
        [ITEM] = {"item", "item", METH_NOARGS, {.no_arguments = item}},
        [TOLIST] = {"tolist", "tolist", METH_NOARGS, {.no_arguments = tolist}},
        [FLOAT] = {"float", "__float__", METH_NOARGS, {.no_arguments = as_float}},
        [CPU] = {"cpu", "cpu", METH_KEYWORDS_AND_VARARGS, {.keywords = cpu}},
        [EVENT] = {"event", "synchronize", METH_NOARGS, {.no_arguments = wait_for_event}},
        [STREAM] = {"stream", "synchronize", METH_NOARGS, {.no_arguments = wait_for_stream}},
        [EMBEDDING] = {"embedding",
                       "embedding",
                       METH_KEYWORDS_AND_VARARGS | METH_STATIC,
                       {.keywords = embedding}}};
    size_t at = 0;
    while (at < METHODS && strcmp(KNOWN[at].name, name) != 0)
        at++;
    if (at == METHODS || kept.offer == NULL || originals[at].keywords != NULL)
        return false;
    struct method_definition *it = tl_py.PyType_GetSlot(type, PY_TP_METHODS);
    tl_py.PyErr_Clear(); /* Before Python 3.10, that fails for these types. */
    while (it != NULL && it->name != NULL && strcmp(it->name, KNOWN[at].method) != 0)
        it++;
    if (it == NULL || it->name == NULL || it->flags != KNOWN[at].flags)
        return false;
    originals[at] = it->call;
    return write_if_allowed(&it->call, KNOWN[at].ours);
}
