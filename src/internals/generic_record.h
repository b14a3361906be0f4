/*
 * logged_append.h
 *	  Appending to a page that is in use, with a WAL record of just the new bytes.
 */
#ifndef GBM_LOGGED_APPEND_H
#define GBM_LOGGED_APPEND_H

#include "storage/page.h"

/* The buffer is locked exclusively, and its page has the room. */
extern void gbm_logged_append(Relation index, Buffer buffer, const char *bytes, size_t nbytes);

#endif
