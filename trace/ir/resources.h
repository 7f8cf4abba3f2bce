/* trace/ir/resources.h: a build's registers and spills, from what the back end made. Each leaves
 * the build as it is where the file does not say. */
#ifndef TL_TRACE_IR_RESOURCES_H
#define TL_TRACE_IR_RESOURCES_H
#include "proto/messages.h"

void tl_resources_from_cubin(tl_build *build, struct tl_cursor cubin);
void tl_resources_from_amdgcn(tl_build *build, const char *text);
#endif
