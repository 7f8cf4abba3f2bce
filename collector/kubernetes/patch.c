/* A pod's PYTHONPATH replaces its image's, which the webhook cannot see. So unless the pod sets one
 * itself, an init container that runs the job's own image saves the image's value in a file, and
 * agent/python/sitecustomize.py puts it back. */
#include "collector/kubernetes/patch.h"

#include "base/mem.h"
#include "base/text.h"
#include "proto/json/values.h"
#include "proto/json/writer.h"

#define CAPTURE_VOLUME "tlens-capture"
#define SOCKET_VOLUME "tlens-socket"
#define CAPTURE_DIR "/tlens"
#define SOCKET_DIR "/run/tlens"
#define LIBRARY CAPTURE_DIR "/libtlens_capture.so"
#define HOOKS CAPTURE_DIR "/python"

/* An array in the pod. JSON Patch cannot append to one that is absent. */
struct list {
    const char *path;
    struct tl_json before;
    bool is_made;
};

struct patch {
    struct tl_arena *arena;
    struct tl_buf text;
    struct list init_containers;
    struct tl_json template;
};

static const char *quoted(struct tl_arena *arena, const char *text)
{
    struct tl_buf out = {0};
    tl_json_string(&out, text);
    return tl_buf_finish(&out, arena);
}

/* The index of the last item that has this text under `key`, or -1. */
static int find(struct tl_arena *arena, struct tl_json array, const char *key, const char *text)
{
    struct tl_json_items all = tl_json_items(arena, array);
    int at = (int)all.count - 1;
    while (at >= 0 && strcmp(tl_json_field(arena, all.items[at].value, key), text) != 0)
        at--;
    return at;
}

static struct list list_at(struct tl_arena *arena, const char *path, struct tl_json object,
                           const char *key)
{
    struct tl_json array = tl_json_get(object, key);
    return (struct list){.path = tl_arena_printf(arena, "%s/%s", path, key),
                         .before = array,
                         .is_made = array.at != NULL && *array.at == '['};
}

/* On an object's member, "add" also replaces. */
static void add(struct patch *p, const char *path, const char *value)
{
    tl_buf_printf(&p->text, "%c{\"op\":\"add\",\"path\":\"%s\",\"value\":%s}",
                  p->text.size == 0 ? '[' : ',', path, value);
}

static const char *finish(struct patch *p)
{
    tl_buf_byte(&p->text, ']');
    return tl_buf_finish(&p->text, p->arena);
}

static void append(struct patch *p, struct list *list, const char *value)
{
    if (!list->is_made)
        add(p, list->path, "[]");
    list->is_made = true;
    add(p, tl_arena_printf(p->arena, "%s/-", list->path), value);
}

static const char *variable(struct tl_arena *arena, const char *name, const char *value)
{
    return tl_arena_printf(arena, "{\"name\":\"%s\",\"value\":%s}", name, quoted(arena, value));
}

/* These two leave alone a variable that the container sets itself. */
static void set_default(struct patch *p, struct list *env, const char *name, const char *value)
{
    if (find(p->arena, env->before, "name", name) < 0)
        append(p, env, variable(p->arena, name, value));
}

static void set_from_field(struct patch *p, struct list *env, const char *name, const char *field)
{
    if (find(p->arena, env->before, "name", name) < 0)
        append(
            p, env,
            tl_arena_printf(p->arena,
                            "{\"name\":\"%s\",\"valueFrom\":{\"fieldRef\":{\"fieldPath\":\"%s\"}}}",
                            name, field));
}

static void copy_member(struct tl_buf *out, struct tl_json object, const char *key)
{
    struct tl_json value = tl_json_get(object, key);
    if (value.at != NULL)
        tl_buf_printf(out, ",\"%s\":%.*s", key, (int)value.size, value.at);
}

/* Returns the file. The init container has the job's own security context, so it passes any policy
 * that the job passes. CUDA images ask for every GPU of the node, which it has no need of. */
static const char *save_pythonpath(struct patch *p, struct tl_json container, size_t index)
{
    const char *file = tl_arena_printf(p->arena, CAPTURE_DIR "/pythonpath-%zu", index);
    struct tl_buf out = {0};
    tl_buf_printf(&out,
                  "{\"name\":\"tlens-pythonpath-%zu\","
                  "\"command\":[\"" CAPTURE_DIR "/save-pythonpath\",\"%s\"],"
                  "\"env\":[%s],"
                  "\"volumeMounts\":[{\"name\":\"" CAPTURE_VOLUME "\","
                  "\"mountPath\":\"" CAPTURE_DIR "\"}]",
                  index, file, variable(p->arena, "NVIDIA_VISIBLE_DEVICES", "void"));
    copy_member(&out, container, "image");
    copy_member(&out, container, "imagePullPolicy");
    copy_member(&out, container, "envFrom");
    copy_member(&out, container, "securityContext");
    copy_member(&out, p->template, "resources");
    tl_buf_byte(&out, '}');
    append(p, &p->init_containers, tl_buf_finish(&out, p->arena));
    return file;
}

static void add_hooks(struct patch *p, struct list *env, struct tl_json container, size_t index)
{
    int at = find(p->arena, env->before, "name", "PYTHONPATH");
    if (at < 0) {
        set_default(p, env, "PYTHONPATH", HOOKS);
        set_default(p, env, "TLENS_SAVED_PYTHONPATH", save_pythonpath(p, container, index));
        return;
    }
    struct tl_json own = tl_json_items(p->arena, env->before).items[at].value;
    const char *value = tl_json_field(p->arena, own, "value");
    if (tl_json_get(own, "valueFrom").at != NULL) /* The later of two entries wins. */
        append(p, env, variable(p->arena, "PYTHONPATH", HOOKS ":$(PYTHONPATH)"));
    else
        add(p, tl_arena_printf(p->arena, "%s/%d/value", env->path, at),
            quoted(p->arena,
                   tl_arena_printf(p->arena, HOOKS "%s%s", *value != '\0' ? ":" : "", value)));
}

/* Whether the path `theirs` is `ours` or lies in it. */
static bool is_inside(struct tl_arena *arena, const char *theirs, const char *ours)
{
    return tl_text_starts(tl_arena_printf(arena, "%s/", theirs),
                          tl_arena_printf(arena, "%s/", ours));
}

static enum tl_status trace_container(struct patch *p, struct tl_json container, size_t index,
                                      const struct tl_pod_names *names, struct tl_err *err)
{
    static const char *const MOUNTS[][2] = {{CAPTURE_VOLUME, CAPTURE_DIR},
                                            {SOCKET_VOLUME, SOCKET_DIR}};
    const char *path = tl_arena_printf(p->arena, "/spec/containers/%zu", index);
    struct list mounts = list_at(p->arena, path, container, "volumeMounts"),
                env = list_at(p->arena, path, container, "env");
    for (size_t i = 0; i < TL_COUNT(MOUNTS); i++) {
        TL_JSON_EACH (p->arena, mount, mounts.before)
            if (is_inside(p->arena, tl_json_field(p->arena, mount->value, "mountPath"),
                          MOUNTS[i][1]))
                return tl_err_set(err, TL_INVALID,
                                  "container %s mounts a volume in %s, which tlens needs",
                                  tl_json_field(p->arena, container, "name"), MOUNTS[i][1]);
        append(p, &mounts,
               tl_arena_printf(p->arena, "{\"name\":\"%s\",\"mountPath\":\"%s\",\"readOnly\":true}",
                               MOUNTS[i][0], MOUNTS[i][1]));
    }
    set_default(p, &env, "TLENS_AGENT", SOCKET_DIR "/agent.sock");
    set_default(p, &env, "TLENS_CAPTURE", LIBRARY);
    set_default(p, &env, "CUDA_INJECTION64_PATH", LIBRARY);
    set_default(p, &env, "NVTX_INJECTION64_PATH", LIBRARY);
    set_default(p, &env, "NCCL_PROFILER_PLUGIN", LIBRARY);
    add_hooks(p, &env, container, index);

    /* Not TLENS_JOB and TLENS_RUN, which would replace any that the image or `envFrom` gives. */
    set_default(p, &env, "TLENS_POD_JOB", names->job);
    if (names->run != NULL) {
        set_default(p, &env, "TLENS_POD_RUN", names->run);
        set_default(p, &env, "TLENS_POD_RUN_UID", names->run_uid);
    } else {
        set_from_field(p, &env, "TLENS_POD_RUN", "metadata.name");
        set_from_field(p, &env, "TLENS_POD_RUN_UID", "metadata.uid");
    }
    set_from_field(p, &env, "TLENS_POD", "metadata.name");
    set_from_field(p, &env, "TLENS_HOST", "spec.nodeName");
    return TL_OK;
}

/* Appends the template's items under `key`. One whose name the pod has is left out if `may_exist`,
 * and is otherwise an error. */
static enum tl_status add_from_template(struct patch *p, struct tl_json spec, struct list *list,
                                        const char *key, bool may_exist, struct tl_err *err)
{
    *list = list_at(p->arena, "/spec", spec, key);
    bool are_containers = list == &p->init_containers; /* Both kinds share one set of names. */
    TL_JSON_EACH (p->arena, item, tl_json_get(p->template, key)) {
        const char *name = tl_json_field(p->arena, item->value, "name");
        if (find(p->arena, list->before, "name", name) < 0 &&
            !(are_containers && find(p->arena, tl_json_get(spec, "containers"), "name", name) >= 0))
            append(p, list, tl_json_compact(p->arena, item->value));
        else if (!may_exist)
            return tl_err_set(err, TL_INVALID, "the pod uses the name %s, which tlens needs", name);
    }
    return TL_OK;
}

enum tl_status tl_pod_patch(struct tl_json pod, const struct tl_strings *containers,
                            const struct tl_pod_names *names, struct tl_json template,
                            struct tl_arena *arena, const char **patch, struct tl_err *err)
{
    struct patch p = {.arena = arena, .template = template};
    struct tl_json spec = tl_json_get(pod, "spec");
    struct tl_json_items all = tl_json_items(arena, tl_json_get(spec, "containers"));
    struct list other;
    enum tl_status rc = add_from_template(&p, spec, &other, "volumes", false, err);
    if (rc == TL_OK)
        rc = add_from_template(&p, spec, &other, "imagePullSecrets", true, err);
    if (rc == TL_OK)
        rc = add_from_template(&p, spec, &p.init_containers, "initContainers", false, err);
    for (size_t i = 0; i < containers->count && rc == TL_OK; i++) {
        int at = find(arena, tl_json_get(spec, "containers"), "name", containers->items[i]);
        rc = at >= 0 ? trace_container(&p, all.items[at].value, (size_t)at, names, err)
                     : tl_err_set(err, TL_INVALID, "the pod has no container named %s",
                                  containers->items[i]);
    }
    *patch = finish(&p);
    return rc;
}

const char *tl_pod_patch_reason(struct tl_arena *arena, struct tl_json pod, const char *reason)
{
    struct patch p = {.arena = arena};
    if (tl_json_items(arena, tl_json_get(tl_json_get(pod, "metadata"), "annotations")).count == 0)
        add(&p, "/metadata/annotations", "{}");
    add(&p, "/metadata/annotations/tlens~1not-traced", quoted(arena, reason));
    return finish(&p);
}

bool tl_pod_is_set_up(struct tl_arena *arena, struct tl_json pod)
{
    TL_JSON_EACH (arena, container, tl_json_get(tl_json_get(pod, "spec"), "containers"))
        if (find(arena, tl_json_get(container->value, "env"), "name", "TLENS_AGENT") >= 0)
            return true;
    return false;
}

enum tl_status tl_pod_template_check(struct tl_json template, struct tl_arena *arena,
                                     struct tl_err *err)
{
    struct tl_json volumes = tl_json_get(template, "volumes");
    if (find(arena, volumes, "name", CAPTURE_VOLUME) < 0 ||
        find(arena, volumes, "name", SOCKET_VOLUME) < 0)
        return tl_err_set(err, TL_INVALID,
                          "it must be a JSON object whose `volumes` include " CAPTURE_VOLUME
                          " and " SOCKET_VOLUME);
    return TL_OK;
}
