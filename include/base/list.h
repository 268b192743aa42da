/* An intrusive, circular, doubly linked list. A head, and a link that is in no list, point at themselves. */
#pragma once

#include "base/common.h"

struct list {
    struct list *next, *previous;
};

/* The body may remove `link`, and no other. */
#define LIST_EACH(link, head)                                                                                          \
    for (struct list * (link) = (head)->next, *following = (link)->next; (link) != (head);                             \
         (link) = following, following = (link)->next)

static inline void list_init(struct list *list)
{
    list->next = list->previous = list;
}

static inline bool list_is_empty(const struct list *list)
{
    return list->next == list;
}

static inline void list_append(struct list *head, struct list *link)
{
    link->next = head;
    link->previous = head->previous;
    head->previous->next = link;
    head->previous = link;
}

static inline void list_remove(struct list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    list_init(link);
}
