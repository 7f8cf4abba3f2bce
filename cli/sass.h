/* cli/sass.h: disassembles a cubin with nvdisasm, from TRITON_NVDISASM_PATH, the PATH or CUDA_HOME.
 */
#ifndef TL_CLI_SASS_H
#define TL_CLI_SASS_H
#include "proto/messages.h"

/* Appends the text, with its line marks. */
enum tl_status tl_sass_of(struct tl_arena *arena, ProtobufCBinaryData cubin, struct tl_buf *text,
                          struct tl_err *err);
#endif
