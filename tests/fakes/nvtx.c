/* Lets a test's job open NVTX ranges, as PyTorch, XLA or a library would. */
#include <nvtx3/nvToolsExt.h>

int push(const char *name);
int pop(void);
int push_own(void);
nvtxStringHandle_t register_xla(const char *text);
int push_xla(nvtxStringHandle_t name);
int push_xla_text(const char *text);
int pop_xla(void);

int push(const char *name)
{
    return nvtxRangePushA(name);
}

int pop(void)
{
    return nvtxRangePop();
}

int push_own(void)
{
    return nvtxDomainRangePushEx(nvtxDomainCreateA("own"), NULL);
}

nvtxStringHandle_t register_xla(const char *text)
{
    return nvtxDomainRegisterStringA(nvtxDomainCreateA("TSL"), text);
}

int push_xla(nvtxStringHandle_t name)
{
    nvtxEventAttributes_t event = {.messageType = NVTX_MESSAGE_TYPE_REGISTERED,
                                   .message.registered = name};
    return nvtxDomainRangePushEx(nvtxDomainCreateA("TSL"), &event);
}

int push_xla_text(const char *text)
{
    nvtxEventAttributes_t event = {.messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = text};
    return nvtxDomainRangePushEx(nvtxDomainCreateA("TSL"), &event);
}

int pop_xla(void)
{
    return nvtxDomainRangePop(nvtxDomainCreateA("TSL"));
}
