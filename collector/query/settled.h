/* collector/query/settled.h: leaves start-up out of a run that is too short to do so by windows. */
#ifndef TL_COLLECTOR_QUERY_SETTLED_H
#define TL_COLLECTOR_QUERY_SETTLED_H
#include "collector/query/loader.h"

/* Fills in and finishes an empty subject from the raw launches that came once the job's loop had
 * settled. False, with nothing done, if they are too many or were not all kept. */
bool tl_read_settled(struct tl_loader *loader, struct tl_subject *subject);

#endif
