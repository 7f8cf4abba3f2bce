/* analysis/ranks/slow_links.h: names the ranks whose links are slow, or else their groups.
 *
 * Ownership: results live in the search's arena, and may point into its views.
 * Threading: one caller at a time for each search. */
#ifndef TL_ANALYSIS_RANKS_SLOW_LINKS_H
#define TL_ANALYSIS_RANKS_SLOW_LINKS_H
#include "analysis/ranks/rank_search.h"

/* Call it once the ranks have been judged in every other way. */
void tl_judge_links(struct tl_rank_search *s);

#endif
