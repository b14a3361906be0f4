/*
 * protocol.h
 *	  The messages between a backend and the service, over a Unix stream socket.
 *
 * A backend sends one call and reads replies until GBM_REPLY_DONE.  Before that, the service may
 * ask for bulk data any number of times by GBM_REPLY_WANT, which GBM_CALL_DATA answers.  Bulk data
 * travels in a lease on the staging pool if the reply grants one, and else follows the header on
 * the socket.  A backend abandons a call by closing the connection.
 */
#ifndef GBM_PROTOCOL_H
#define GBM_PROTOCOL_H

#include <sys/uio.h>

#include "engine/engine.h"

/* The last byte is the version, which covers control.h too. */
#define GBM_PROTOCOL_MAGIC 0x47424D02u

/* Relative to the data directory, in a folder whose contents base backups leave out. */
#define GBM_SOCKET_FOLDER "pg_stat_tmp"

/* The same executable runs as either, and each is started only when a backend has work for it. */
typedef enum GbmService
{
	GBM_GPU_SERVICE,
	GBM_CPU_SERVICE, /* never touches CUDA */
	GBM_SERVICES
} GbmService;

static inline const char *
gbm_socket_path(GbmService service)
{
	return service == GBM_CPU_SERVICE ? GBM_SOCKET_FOLDER "/gpubitmap-cpu.sock"
	                                  : GBM_SOCKET_FOLDER "/gpubitmap.sock";
}

/* Each end asks for this send buffer, so that large messages take fewer turns. */
#define GBM_SOCKET_BUFFER_BYTES (4 << 20)

#define GBM_MAX_CALL_BYTES (1u << 30)
#define GBM_MAX_CARDS 16u
#define GBM_MAX_THREADS 1024
#define GBM_MAX_WANTED_BLOBS 1024u

/* A tally's tables may take this fraction of a memory limit. */
#define GBM_TALLY_SHARE 8

/* Every array in a message or in bulk data is padded to a multiple of 8 bytes. */
static inline uint64_t
gbm_padded(uint64_t nbytes)
{
	return (nbytes + 7) & ~(uint64_t) 7;
}

typedef enum GbmCallType
{
	GBM_CALL_EVALUATE = 1, /* GbmRequestHeader, then the GBM_REQUEST_ARRAYS in order */
	GBM_CALL_PREWARM,      /* GbmBlobInfo[] */
	GBM_CALL_RANK,         /* GbmRankCall */
	GBM_CALL_ENCODE,       /* GbmEncodeCall */
	GBM_CALL_STATUS,       /* nothing */
	GBM_CALL_SURVEY,       /* GbmBlobInfo[]; answered by a byte for each, 1 if it is absent */
	GBM_CALL_DISCARD,      /* GbmBlobInfo[], which no later request is likely to name */
	GBM_CALL_DATA,         /* the wanted bytes, or nothing if they are in the lease */
	GBM_CALL_RELEASE       /* nothing: the backend has read an answer out of its lease */
} GbmCallType;

static inline bool
gbm_call_lists_blobs(GbmCallType type)
{
	return type == GBM_CALL_PREWARM || type == GBM_CALL_SURVEY || type == GBM_CALL_DISCARD;
}

/* What a test can have happen in place of a call's work on the device. */
typedef enum GbmFault
{
	GBM_FAULT_NONE = 0,
	GBM_FAULT_STICKY,
	GBM_FAULT_OUT_OF_MEMORY,
	GBM_FAULT_OUT_OF_HOST_MEMORY,
	GBM_FAULT_SHORT_OF_MEMORY, /* memory runs out twice, at the very end of the work */
	GBM_FAULT_HANG
} GbmFault;

/* In place of cpu_bytes: the backend will not evaluate the request itself. */
#define GBM_NO_ALTERNATIVE UINT64_MAX

typedef struct GbmCallHeader
{
	uint32_t magic;
	uint16_t type;      /* GbmCallType */
	uint16_t fault;     /* GbmFault */
	uint64_t nbytes;    /* that follow */
	uint64_t cpu_bytes; /* EVALUATE: what the backend would read if the service declined */
	uint64_t nthreads;  /* EVALUATE: the most CPU threads that may work on it */
} GbmCallHeader;

/* Wants keys[], or starts[] and bytes[].  Answers with ranks[], then firsts[], unpadded. */
typedef struct GbmRankCall
{
	uint32_t count;
	uint32_t strings; /* 0 or 1 */
	uint64_t string_bytes;
} GbmRankCall;

/* Wants narrow[], and positions[] if the encoding has them.  Answers with the bitmap set. */
typedef struct GbmEncodeCall
{
	uint32_t encoding;
	uint32_t nrows;
	uint32_t nentries;
	uint32_t reserved; /* zero */
	uint64_t ncodes;
} GbmEncodeCall;

typedef enum GbmReplyType
{
	GBM_REPLY_WANT = 1, /* for EVALUATE and PREWARM, followed by uint32 indexes into blobs[] */
	GBM_REPLY_DONE      /* followed by the answer, or by a phrase if the outcome is not OK */
} GbmReplyType;

typedef enum GbmOutcome
{
	GBM_OUTCOME_OK = 0,
	GBM_OUTCOME_DECLINED,  /* the upload would cost more than it saves */
	GBM_OUTCOME_NO_MEMORY, /* on the host */
	GBM_OUTCOME_CARD_FULL,
	GBM_OUTCOME_TOO_LARGE, /* one task's blobs exceed the limit, or all do and are declined */
	GBM_OUTCOME_CORRUPT,   /* a blob breaks its format */
	GBM_OUTCOME_REJECTED,  /* the call breaks the protocol, and the connection is of no more use */
	GBM_OUTCOME_LOST,      /* the device has failed, or the service has gone */
	GBM_OUTCOME_ABANDONED  /* by the backend; never sent */
} GbmOutcome;

/* Either kind is worth another try with an emptier cache, which holds host memory too. */
static inline bool
gbm_ran_out_of_memory(GbmOutcome outcome)
{
	return outcome == GBM_OUTCOME_NO_MEMORY || outcome == GBM_OUTCOME_CARD_FULL;
}

#define GBM_REPLY_SIMULATED 1u /* the cards run the CPU engine */
#define GBM_REPLY_OVERFLOWED 2u
#define GBM_REPLY_NO_CARD 4u /* CPU threads did all the work */

/*
 * EVALUATE is answered by the filled part of tids[] and of codes[], or by counts[] and summaries[].
 * A WANT that grants a lease carries the pool's descriptor, for the backend to map that part.
 */
typedef struct GbmReply
{
	uint16_t type;     /* GbmReplyType */
	uint16_t outcome;  /* GbmOutcome */
	uint16_t flags;    /* GBM_REPLY_* */
	uint16_t nthreads; /* DONE: the most CPU threads that evaluated at once */
	uint64_t nbytes;   /* that follow */
	uint64_t count;    /* WANT: bytes wanted.  DONE: rows, cells, distinct values or cards */

	uint64_t lease_offset; /* WANT: in the pool */
	uint64_t lease_bytes;  /* WANT: 0 if there is no lease.  DONE: of the answer, at its start */
	uint64_t input_offset; /* WANT: where in the lease the wanted bytes go */

	uint64_t uploaded_bytes; /* DONE: of blobs */
	uint64_t engine_ns;      /* DONE */
} GbmReply;

typedef struct GbmCacheStatus
{
	uint64_t cached_bytes;
	uint64_t pinned_bytes;
	uint64_t blobs;
	uint64_t hits;
	uint64_t misses;
	uint64_t evictions;
	uint64_t uploaded_bytes;
} GbmCacheStatus;

/* STATUS is answered by one of these for each listed card, and a last for the CPU threads. */
#define GBM_MAX_STATUSES (GBM_MAX_CARDS + 1)

typedef struct GbmCardStatus
{
	uint32_t ordinal;
	uint16_t usable;
	uint16_t nthreads; /* of the last */
	char name[GBM_MESSAGE_BYTES];
	char trouble[GBM_MESSAGE_BYTES]; /* why it is unusable, or why its latest work failed */
	uint64_t total_bytes;
	uint64_t limit_bytes;
	uint64_t scratch_bytes;
	uint64_t requests;
	uint64_t builds;
	GbmCacheStatus cache;

	/* Of the whole service. */
	uint64_t clients;
	uint64_t leased_bytes;
} GbmCardStatus;

/* A parsed call.  Its arrays point into the bytes that were parsed. */
typedef struct GbmParsedCall
{
	GbmCallHeader header;
	GbmRequest request; /* EVALUATE; for a call that lists blobs, only those */
	GbmRankCall rank;
	GbmEncodeCall encode;
} GbmParsedCall;

/* Is this how a call may begin?  Returns NULL, or a static description of the fault. */
extern const char *gbm_call_header_check(const GbmCallHeader *header);

/* Parses and checks a whole call, header first, from memory aligned to 8.  Returns as above. */
extern const char *gbm_call_parse(const void *bytes, size_t nbytes, GbmParsedCall *call);

/* Lists, without copying, what follows an EVALUATE's header.  Returns the number of pieces. */
#define GBM_MAX_REQUEST_PIECES (2 * (1 + GBM_REQUEST_ARRAY_COUNT)) /* each may need padding */
extern int gbm_request_pieces(const GbmRequest *request, struct iovec *pieces);

/* Drops the first nbytes from a list of pieces, after a partial write. */
extern void gbm_pieces_advance(struct iovec **pieces, int *npieces, size_t nbytes);

#endif
