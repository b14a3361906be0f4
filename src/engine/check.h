/*
 * check.h
 *	  Checks of what engines take in.  Each returns NULL, or the first fault as a static string.
 */
#ifndef GBM_CHECK_H
#define GBM_CHECK_H

#include "engine/engine.h"

#ifdef __cplusplus
extern "C"
{
#endif

	/* Checks that the fields agree with each other and with the limits of format.h. */
	extern const char *gbm_blob_info_check(const GbmBlobInfo *info);

	/* Checks info, and all of info->nbytes against format.h, canonical form included. */
	extern const char *gbm_blob_check(const GbmBlobInfo *info, const void *bytes);

	/* Gives part of a blob, of up to GBM_MAX_OFFSET offsets' size, until the next call. */
	typedef const char *(*GbmFetch)(void *source, uint64_t offset, size_t nbytes);

	/* The same check for a row map that is not in memory.  Its info must be sound. */
	extern const char *gbm_row_map_check(const GbmBlobInfo *info, GbmFetch fetch, void *source);

	/* Check every rule that engine.h states, so that engines may assume them. */
	extern const char *gbm_values_check(const GbmValues *values, uint64_t string_bytes);
	extern const char *gbm_codes_check(const GbmCodes *codes);

#ifdef __cplusplus
}
#endif

#endif
