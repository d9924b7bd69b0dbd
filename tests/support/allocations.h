/* Counting, and failing, the allocations of tapeflow's own code. Unit tests are linked so that its
 * calls of malloc() and the like come here. */
#ifndef TESTS_SUPPORT_ALLOCATIONS_H
#define TESTS_SUPPORT_ALLOCATIONS_H

/* How many there have been, on all threads. */
long allocations_count(void);

/* Makes the one that is `ahead` from now fail: 1 is the next, and 0 is none. */
void allocations_fail(long ahead);

#endif
