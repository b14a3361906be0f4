/*
 * protocol.c
 *	  Calls to bytes and back.  Pure functions, which the backend and the service both link.
 */
#include <string.h>

#include "engine/check.h"
#include "service/protocol/protocol.h"

typedef struct Reader
{
	const uint8_t *next;
	uint64_t left_bytes;
	bool overran;
} Reader;

static const void *
take_array(Reader *reader, uint32_t count, size_t item_bytes)
{
	uint64_t nbytes = gbm_padded((uint64_t) count * item_bytes);
	const void *array = reader->next;

	if (nbytes > reader->left_bytes)
	{
		reader->overran = true;
		return NULL;
	}
	reader->next += nbytes;
	reader->left_bytes -= nbytes;
	return array;
}

static const char *
parse_evaluate(Reader *reader, GbmRequest *request)
{
	const GbmRequestHeader *header = take_array(reader, 1, sizeof(GbmRequestHeader));

	if (header == NULL)
		return "the request is shorter than its header";
	request->header = *header;

#define TAKE_ARRAY(name, type, check)                                                              \
	request->name = take_array(reader, header->n##name, sizeof(type));

	GBM_REQUEST_ARRAYS(TAKE_ARRAY)
	if (reader->overran || reader->left_bytes != 0)
		return "the request's length does not match its counts";
	return gbm_request_check(request);
}

static const char *
parse_blobs(const Reader *reader, GbmRequest *request)
{
	if (reader->left_bytes % sizeof(GbmBlobInfo) != 0)
		return "the list of blobs ends within a blob";
	request->header.nblobs = (uint32_t) (reader->left_bytes / sizeof(GbmBlobInfo));
	request->blobs = (const GbmBlobInfo *) reader->next;
	for (uint32_t i = 0; i < request->header.nblobs; i++)
	{
		const char *fault = gbm_blob_info_check(&request->blobs[i]);

		if (fault != NULL)
			return fault;
	}
	return NULL;
}

/* This and the next check what sizes the bulk data.  The rest is checked once that has arrived. */
static const char *
parse_rank(const Reader *reader, GbmRankCall *rank)
{
	if (reader->left_bytes != sizeof(*rank))
		return "the call has the wrong length";
	memcpy(rank, reader->next, sizeof(*rank));
	if (rank->count == 0 || rank->count > GBM_MAX_SEGMENT_ROWS)
		return "the number of values is out of range";
	if (rank->strings > 1 || rank->string_bytes > (rank->strings ? UINT32_MAX : 0))
		return "the size of the strings is out of range";
	return NULL;
}

static const char *
parse_encode(const Reader *reader, GbmEncodeCall *encode)
{
	if (reader->left_bytes != sizeof(*encode))
		return "the call has the wrong length";
	memcpy(encode, reader->next, sizeof(*encode));
	if (encode->encoding < GBM_ENCODING_EQUALITY || encode->encoding > GBM_ENCODING_ELEMENTS ||
	    encode->reserved != 0)
		return "the encoding is unknown";
	if (encode->nrows == 0 || encode->nrows > GBM_MAX_SEGMENT_ROWS ||
	    encode->nentries > GBM_MAX_SEGMENT_ROWS)
		return "the number of rows is out of range";
	if (encode->encoding != GBM_ENCODING_SLICED && encode->ncodes > GBM_MAX_EQUALITY_CODES)
		return "the number of codes is out of range";
	return NULL;
}

const char *
gbm_call_header_check(const GbmCallHeader *header)
{
	if (header->magic != GBM_PROTOCOL_MAGIC)
		return "the call is not in this version of the protocol";
	if (header->type < GBM_CALL_EVALUATE || header->type > GBM_CALL_DISCARD)
		return "the call's type is unknown or out of turn";
	if (header->fault > GBM_FAULT_HANG)
		return "the fault to inject is unknown";
	if (header->nbytes > GBM_MAX_CALL_BYTES)
		return "the call is too long";
	return NULL;
}

const char *
gbm_call_parse(const void *bytes, size_t nbytes, GbmParsedCall *call)
{
	Reader reader = {bytes, nbytes, false};
	const GbmCallHeader *header = take_array(&reader, 1, sizeof(GbmCallHeader));

	memset(call, 0, sizeof(*call));
	if (header == NULL)
		return "the call is shorter than its header";
	call->header = *header;

	const char *fault = gbm_call_header_check(header);

	if (fault != NULL)
		return fault;
	if (header->nbytes != reader.left_bytes)
		return "the call has the wrong length";

	switch (header->type)
	{
		case GBM_CALL_EVALUATE:
			return parse_evaluate(&reader, &call->request);
		case GBM_CALL_PREWARM:
		case GBM_CALL_SURVEY:
		case GBM_CALL_DISCARD:
			return parse_blobs(&reader, &call->request);
		case GBM_CALL_RANK:
			return parse_rank(&reader, &call->rank);
		case GBM_CALL_ENCODE:
			return parse_encode(&reader, &call->encode);
		default:
			return reader.left_bytes == 0 ? NULL : "the call has the wrong length";
	}
}

static struct iovec *
put_array(struct iovec *piece, const void *array, uint32_t count, size_t item_bytes)
{
	static const uint64_t padding = 0;
	size_t nbytes = count * item_bytes;

	if (nbytes != 0)
		*piece++ = (struct iovec){(void *) array, nbytes};
	if (gbm_padded(nbytes) != nbytes)
		*piece++ = (struct iovec){(void *) &padding, gbm_padded(nbytes) - nbytes};
	return piece;
}

int
gbm_request_pieces(const GbmRequest *request, struct iovec *pieces)
{
	const GbmRequestHeader *header = &request->header;
	struct iovec *next = put_array(pieces, header, 1, sizeof(GbmRequestHeader));

#define PUT_ARRAY(name, type, check)                                                               \
	next = put_array(next, request->name, header->n##name, sizeof(type));

	GBM_REQUEST_ARRAYS(PUT_ARRAY)
	return (int) (next - pieces);
}

void
gbm_pieces_advance(struct iovec **pieces, int *npieces, size_t nbytes)
{
	while (*npieces > 0 && nbytes >= (*pieces)->iov_len)
	{
		nbytes -= (*pieces)->iov_len;
		(*pieces)++;
		(*npieces)--;
	}
	if (*npieces > 0)
	{
		(*pieces)->iov_base = (uint8_t *) (*pieces)->iov_base + nbytes;
		(*pieces)->iov_len -= nbytes;
	}
}
