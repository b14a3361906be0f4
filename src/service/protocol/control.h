/*
 * control.h
 *	  The messages between the supervisor and the service.
 *
 * They are packets on a socket pair, whose end in the service is standard input.  The service exits
 * with status 0 as soon as the other end closes.
 */
#ifndef GBM_CONTROL_H
#define GBM_CONTROL_H

#include "service/protocol/protocol.h"

#define GBM_NO_CUDA_REASON "gpubitmap was built without CUDA"

/* The first packet to the service.  Later ones change the limits and the timeout. */
typedef struct GbmServiceSettings
{
	uint32_t magic;
	uint16_t service;         /* GbmService */
	uint16_t simulated;       /* run the CPU engine in place of each card */
	uint64_t limit_bytes;     /* for each card, or 0 for half of what is free */
	uint64_t cpu_limit_bytes; /* or 0 for a share of the machine's */
	uint32_t cpu_threads;     /* or 0 for one a core */
	uint32_t timeout_ms;      /* after which a silent service or device counts as hung */
	uint32_t ncards;
	uint32_t ordinals[GBM_MAX_CARDS];
} GbmServiceSettings;

#define GBM_HEARTBEATS_PER_TIMEOUT 8

typedef enum GbmReportType
{
	GBM_REPORT_HEARTBEAT = 1,
	GBM_REPORT_READY,
	GBM_REPORT_UNAVAILABLE, /* no card can be used; the service exits */
	GBM_REPORT_FAILED       /* a card is lost; the service exits, and a new one may do better */
} GbmReportType;

/* What the CPU threads have to work with just now. */
typedef struct GbmCpuCapacity
{
	uint32_t nthreads;
	uint32_t cache_mb;
} GbmCpuCapacity;

/* A supervisor of any release must be able to read why it is refused, so this grows at its end. */
typedef struct GbmServiceReport
{
	uint32_t type;                  /* GbmReportType */
	char reason[GBM_MESSAGE_BYTES]; /* a phrase */
	char hint[GBM_MESSAGE_BYTES];   /* a sentence, or empty */
	GbmCpuCapacity capacity;
} GbmServiceReport;

#endif
