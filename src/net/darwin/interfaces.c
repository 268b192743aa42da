#include "net/interfaces.h"

#include "base/socket.h"

const bool interfaces_have_bridges = false;

int interfaces_open_monitor(void)
{
    return socket_open(PF_ROUTE, SOCK_RAW);
}

unsigned interfaces_index(UNUSED int monitor, UNUSED const char *name)
{
    return 0;
}

unsigned interfaces_arrival(UNUSED int fd, UNUSED int family)
{
    return 0;
}
