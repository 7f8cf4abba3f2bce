/* collector/query/shapes.h: arguments in a few words. */
#ifndef TL_COLLECTOR_QUERY_SHAPES_H
#define TL_COLLECTOR_QUERY_SHAPES_H
#include "collector/query/catalog.h"

/* Its integers and tensors, as in "n=4096 2*bfloat16[8,4096]". */
char *tl_shape_text(struct tl_arena *arena, const tl_arguments *sample);
/* That of a site's launches, with a *sample that has it; or their grid, and NULL, where no sample
 * or several shapes fit. */
char *tl_shape_of(const struct tl_catalog *catalog, const tl_code *code, const tl_site *site,
                  const tl_tag *tag, struct tl_linked linked, tl_arguments **sample);
/* All that is known of one argument. */
char *tl_argument_text(struct tl_arena *arena, const tl_argument *argument);
#endif
