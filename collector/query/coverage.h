/* collector/query/coverage.h: what an answer rests on, and what it lacks. */
#ifndef TL_COLLECTOR_QUERY_COVERAGE_H
#define TL_COLLECTOR_QUERY_COVERAGE_H
#include "collector/query/selection.h"

/* Uses the selection's runs, span and sources. */
tl_coverage *tl_coverage_of(struct tl_query *query, const struct tl_selection *selection);

#endif
