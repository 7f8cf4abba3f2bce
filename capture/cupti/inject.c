/* The entry points through which NVIDIA's libraries load libtlens_capture.so. The CUDA driver calls
 * InitializeInjection if CUDA_INJECTION64_PATH names the library. Each copy of NVTX calls
 * InitializeInjectionNvtx2 if NVTX_INJECTION64_PATH does, and its ranges then become scopes or
 * operators. */
#define NVTX_NO_IMPL
#include <errno.h>
#include <nvtx3/nvToolsExt.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "capture/controller.h"
#include "capture/ipc/hello.h"
#include "capture/main_thread.h"
#include "capture/operators/torch_ranges.h"
#include "capture/operators/tracer.h"
#include "capture/operators/xla_ranges.h"
#include "capture/process.h"
#include "capture/scopes.h"

enum { REGISTERED_BYTES_MAX = 1 << 20, NAME_BYTES_MAX = 256, NVTX_OWNER = 1 };

TL_EXPORT int InitializeInjection(void);
TL_EXPORT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);

int InitializeInjection(void)
{
    int saved_errno = errno;
    tl_process_start_timing(true);
    errno = saved_errno;
    return 1;
}

/* The handlers return what NVTX returns when no tool is attached, so the job sees no change. */
static int push(const char *name)
{
    int saved_errno = errno;
    tl_controller_follow_calls();
    name = name != NULL ? name : "(no name)";
    if (!tl_torch_ranges_push(name))
        tl_scopes_push(NVTX_OWNER, name, (struct tl_frame_work){0});
    errno = saved_errno;
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int push_wide(const wchar_t *wide)
{
    char name[NAME_BYTES_MAX] = "";
    for (size_t i = 0; wide != NULL && wide[i] != L'\0' && i + 1 < sizeof name; i++)
        name[i] = (char)(wide[i] < 0x80 ? wide[i] : '?');
    return push(name);
}

static int push_event(const nvtxEventAttributes_t *event)
{
    if (event != NULL && event->messageType == NVTX_MESSAGE_TYPE_UNICODE)
        return push_wide(event->message.unicode);
    bool is_text = event != NULL && (event->messageType == NVTX_MESSAGE_TYPE_ASCII ||
                                     event->messageType == NVTX_MESSAGE_TYPE_REGISTERED);
    return push(is_text ? event->message.ascii : NULL);
}

static int pop(void)
{
    if (!tl_torch_ranges_pop())
        tl_scopes_pop(NVTX_OWNER);
    else if (!tl_torch_ranges_are_open() && tl_operator_tracer_overran())
        tl_main_thread_call_soon();
    return NVTX_NO_PUSH_POP_TRACKING;
}

/* Libraries such as NCCL mark their internals in named domains. Those ranges are left out, apart
 * from XLA's, so there are only two handles. */
static char xla_domain, other_domain;

static nvtxDomainHandle_t create_domain(const char *name)
{
    bool is_xla =
        name != NULL && strcmp(name, "TSL") == 0 && !tl_switch_is_set("TLENS_NO_OPERATORS");
    return (nvtxDomainHandle_t)(is_xla ? &xla_domain : &other_domain);
}

static nvtxDomainHandle_t create_wide_domain(const wchar_t *name)
{
    (void)name;
    return create_domain(NULL);
}

static bool is_xla(nvtxDomainHandle_t domain)
{
    return domain == (nvtxDomainHandle_t)&xla_domain;
}

static int push_in(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    if (is_xla(domain) && event != NULL && event->messageType == NVTX_MESSAGE_TYPE_ASCII &&
        event->message.ascii != NULL)
        tl_xla_ranges_push_text(event->message.ascii);
    else if (is_xla(domain))
        tl_xla_ranges_push(event != NULL && event->messageType == NVTX_MESSAGE_TYPE_REGISTERED
                               ? (struct tl_xla_operation *)event->message.registered
                               : NULL);
    return domain == NULL ? push_event(event) : NVTX_NO_PUSH_POP_TRACKING;
}

static int pop_in(nvtxDomainHandle_t domain)
{
    if (is_xla(domain))
        tl_xla_ranges_pop();
    return domain == NULL ? pop() : NVTX_NO_PUSH_POP_TRACKING;
}

/* The handle is a copy of the text. NVTX never releases a handle, so their total size is capped. */
static nvtxStringHandle_t register_string(nvtxDomainHandle_t domain, const char *text)
{
    static atomic_size_t registered_bytes;
    if (is_xla(domain) && text != NULL)
        return (nvtxStringHandle_t)tl_xla_ranges_register(text);
    if (domain != NULL || text == NULL ||
        atomic_fetch_add(&registered_bytes, strlen(text) + 1) + strlen(text) >=
            REGISTERED_BYTES_MAX)
        return NULL;
    return (nvtxStringHandle_t)strdup(text);
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    static const struct {
        NvtxCallbackModule module;
        unsigned id;
        NvtxFunctionPointer function;
    } HANDLERS[] = {
#define HANDLER(module, name, function) \
    {NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##name, (NvtxFunctionPointer)(function)}
        HANDLER(CORE, RangePushA, push),
        HANDLER(CORE, RangePushW, push_wide),
        HANDLER(CORE, RangePushEx, push_event),
        HANDLER(CORE, RangePop, pop),
        HANDLER(CORE2, DomainCreateA, create_domain),
        HANDLER(CORE2, DomainCreateW, create_wide_domain),
        HANDLER(CORE2, DomainRangePushEx, push_in),
        HANDLER(CORE2, DomainRangePop, pop_in),
        HANDLER(CORE2, DomainRegisterStringA, register_string),
    };
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    for (size_t i = 0; callbacks != NULL && i < sizeof HANDLERS / sizeof *HANDLERS; i++) {
        NvtxFunctionTable table = NULL;
        unsigned size = 0;
        if (callbacks->GetModuleFunctionTable(HANDLERS[i].module, &table, &size) &&
            HANDLERS[i].id < size && table[HANDLERS[i].id] != NULL)
            *table[HANDLERS[i].id] = HANDLERS[i].function;
    }
    return callbacks != NULL;
}
