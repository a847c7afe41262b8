/* framing.h - how the records of a data set are delimited once it has reached Linux. */
#pragma once

enum framing {
    FRAMING_DETECT,
    FRAMING_RDW,
    FRAMING_BDW,
    FRAMING_LEN4,
    FRAMING_FIXED,
};
