/* depth.h - the size of a ring, queue, batch or pool.
 *
 * `make RINGS=smallest` gives each the least that it may have, so that tests meet full and empty
 * ones all the time.
 */
#pragma once

#ifdef WEIR_SMALLEST_RINGS
#define DEPTH(usual, least) (least)
#else
#define DEPTH(usual, least) (usual)
#endif
