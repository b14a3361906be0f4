/*
 * damage.h
 *	  Evaluating requests over blobs that may hold anything.
 */
#ifndef GBM_TEST_DAMAGE_H
#define GBM_TEST_DAMAGE_H

#include "query.h"

/*
 * Evaluates with each level of vector instructions, and aborts if the engine breaks a promise that
 * holds even for damaged blobs.  Returns whether it reported damage.
 */
extern bool evaluate_damaged(const GbmRequest *request, const Bytes *blobs);

#endif
