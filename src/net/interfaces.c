#include "net/interfaces.h"

#include <errno.h>
#include <ifaddrs.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool names_container_bridge(const char *name)
{
    struct reader rest = reader_of_text(name);

    if (reader_accept(&rest, "br-"))
        return rest.length == 12 && strspn((const char *)rest.data, "0123456789abcdef") == 12;
    return reader_accept(&rest, "docker") || reader_accept(&rest, "podman");
}

static bool has_ip_address(const struct ifaddrs *entry)
{
    return entry->ifa_addr && (entry->ifa_addr->sa_family == AF_INET || entry->ifa_addr->sa_family == AF_INET6);
}

static bool read_addresses(struct interfaces *interfaces)
{
    struct ifaddrs *list;
    size_t count = 0;

    if (getifaddrs(&list) != 0)
        return false;
    for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next)
        count += has_ip_address(entry);
    struct interface_address *addresses = calloc(count + 1, sizeof *addresses), *next = addresses;
    for (const struct ifaddrs *entry = list; addresses && entry; entry = entry->ifa_next) {
        if (!has_ip_address(entry))
            continue;
        next->address = endpoint_from_socket(entry->ifa_addr).address;
        if (names_container_bridge(entry->ifa_name))
            next->bridge = interfaces_index(interfaces->monitor.fd, entry->ifa_name);
        next++;
    }
    freeifaddrs(list);
    if (!addresses)
        return false;
    free(interfaces->addresses);
    interfaces->addresses = addresses;
    interfaces->count = count;
    return true;
}

void interfaces_refresh(struct interfaces *interfaces)
{
    char notice[256];
    bool announced = false;

    /* ENOBUFS means that notices were lost. */
    while (recv(interfaces->monitor.fd, notice, sizeof notice, 0) > 0 || errno == ENOBUFS) {
        announced = true;
        errno = 0;
    }
    if (announced || interfaces->stale)
        interfaces->stale = !read_addresses(interfaces);
    if (announced)
        interfaces->changed(interfaces);
}

static void on_notice(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    interfaces_refresh(CONTAINER_OF(watcher, struct interfaces, monitor));
}

bool interfaces_start(struct interfaces *interfaces, struct ev_loop *loop,
                      void (*changed)(struct interfaces *interfaces))
{
    int fd = interfaces_open_monitor();

    if (fd < 0)
        return false;
    *interfaces = (struct interfaces){.loop = loop, .changed = changed};
    ev_io_init(&interfaces->monitor, on_notice, fd, EV_READ);
    /* Ahead of the clients that the same change let in. */
    ev_set_priority(&interfaces->monitor, 1);
    ev_io_start(loop, &interfaces->monitor);
    return read_addresses(interfaces);
}

void interfaces_stop(struct interfaces *interfaces)
{
    if (!interfaces->loop)
        return;
    ev_io_stop(interfaces->loop, &interfaces->monitor);
    close(interfaces->monitor.fd);
    free(interfaces->addresses);
}

static const struct interface_address *find(const struct interfaces *interfaces, const struct address *address)
{
    for (size_t i = 0; i < interfaces->count; i++)
        if (address_equal(&interfaces->addresses[i].address, address))
            return &interfaces->addresses[i];
    return NULL;
}

bool interfaces_own(const struct interfaces *interfaces, const struct address *address)
{
    return find(interfaces, address) != NULL;
}

bool interfaces_is_bridge_address(const struct interfaces *interfaces, const struct address *address)
{
    const struct interface_address *found = find(interfaces, address);

    return found && found->bridge != 0;
}

bool interfaces_is_bridge(const struct interfaces *interfaces, unsigned index)
{
    for (size_t i = 0; index != 0 && i < interfaces->count; i++)
        if (interfaces->addresses[i].bridge == index)
            return true;
    return false;
}
