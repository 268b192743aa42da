/* What every parser of bytes from the network can say. */
#pragma once

enum wire_status {
    WIRE_OK,
    WIRE_INCOMPLETE, /* call again with these bytes and more */
    WIRE_MALFORMED,
    WIRE_TOO_LARGE,
};
