/*
 * list.h
 *	  Circular doubly linked lists, threaded through their members.  A list is its own head link.
 */
#ifndef GBM_LIST_H
#define GBM_LIST_H

#include <stdbool.h>
#include <stddef.h>

typedef struct GbmList GbmList;
struct GbmList
{
	GbmList *previous;
	GbmList *next;
};

#define GBM_LIST_MEMBER(type, field, link) ((type *) ((char *) (link) -offsetof(type, field)))

static inline void
gbm_list_init(GbmList *list)
{
	list->previous = list->next = list;
}

static inline bool
gbm_list_is_empty(const GbmList *list)
{
	return list->next == list;
}

/* Before the head is at the end. */
static inline void
gbm_list_insert_before(GbmList *place, GbmList *link)
{
	link->previous = place->previous;
	link->next = place;
	place->previous->next = link;
	place->previous = link;
}

static inline void
gbm_list_remove(GbmList *link)
{
	link->previous->next = link->next;
	link->next->previous = link->previous;
}

#endif
