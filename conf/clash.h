/* clash.h - whether two targets would write over each other, however their paths are spelt. */
#pragma once

#include "conf/engine.h"

/* It asks the file system, from the working folder. Neither need exist yet. */
bool clash_of_targets(const struct datastore *a, const struct datastore *b, bool of_one_engine);
