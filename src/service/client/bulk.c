/*
 * bulk.c
 *	  Writes bulk data into a lease, or down the socket if the service granted none.
 *
 * A service that has gone wrong must not make a backend write out of bounds, so whatever it asks
 * for is checked.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "service/client/bulk.h"
#include "service/client/link.h"
#include "service/client/state.h"
#include "storage/test_point.h"
#include "utils/memutils.h"

typedef struct Sink
{
	uint8 *next; /* in the lease, or NULL for the socket */
	uint64 left_bytes;
} Sink;

uint8 *
gbm_bulk_buffer(void)
{
	static uint8 *buffer;

	if (buffer == NULL)
		buffer = MemoryContextAlloc(TopMemoryContext, GBM_BULK_PIECE_BYTES);
	return buffer;
}

bool
gbm_bulk_read_ahead(const GbmCall *call)
{
	for (uint32 blob = 0; blob < call->request->header.nblobs; blob++)
	{
		uint64 nbytes = call->request->blobs[blob].nbytes;

		for (uint64 offset = 0; offset < nbytes; offset += GBM_BULK_PIECE_BYTES)
		{
			if (gbm_service_generation(call->service) != 0 ||
			    gbm_service_was_refused(call->service))
				return true;
			if (!call->caller->read(call->caller, blob, offset,
			                        Min(nbytes - offset, GBM_BULK_PIECE_BYTES), gbm_bulk_buffer()))
				return false;
		}
	}
	return true;
}

/* The bytes may already stand at sink->next. */
static bool
put_piece(Sink *sink, const void *bytes, size_t nbytes)
{
	struct iovec piece = {(void *) bytes, nbytes};

	CHECK_FOR_INTERRUPTS();
	sink->left_bytes -= nbytes;
	if (sink->next == NULL)
		return nbytes == 0 || gbm_link_send(&piece, 1);
	if (bytes != sink->next)
		memcpy(sink->next, bytes, nbytes);
	sink->next += nbytes;
	return true;
}

static bool
put_padding(Sink *sink, uint64 array_bytes)
{
	static const uint64 padding = 0;

	return put_piece(sink, &padding, gbm_padded(array_bytes) - array_bytes);
}

static bool
put_array(Sink *sink, const void *array, uint64 nbytes)
{
	if (gbm_padded(nbytes) > sink->left_bytes)
		return false;
	for (uint64 offset = 0; offset < nbytes; offset += GBM_BULK_PIECE_BYTES)
	{
		if (!put_piece(sink, (const uint8 *) array + offset,
		               Min(nbytes - offset, GBM_BULK_PIECE_BYTES)))
			return false;
	}
	return put_padding(sink, nbytes);
}

static GbmOutcome
put_blob(Sink *sink, GbmCall *call, uint32 blob, uint64 nbytes)
{
	if (gbm_padded(nbytes) > sink->left_bytes)
		return GBM_OUTCOME_LOST;
	for (uint64 offset = 0; offset < nbytes; offset += GBM_BULK_PIECE_BYTES)
	{
		size_t piece_bytes = Min(nbytes - offset, GBM_BULK_PIECE_BYTES);
		uint8 *piece = sink->next != NULL ? sink->next : gbm_bulk_buffer();

		if (!call->caller->read(call->caller, blob, offset, piece_bytes, piece))
			return GBM_OUTCOME_ABANDONED;
		if (!put_piece(sink, piece, piece_bytes))
			return GBM_OUTCOME_LOST;
	}
	return put_padding(sink, nbytes) ? GBM_OUTCOME_OK : GBM_OUTCOME_LOST;
}

static bool
put_values(Sink *sink, const GbmValues *values)
{
	if (values->keys != NULL)
		return put_array(sink, values->keys, values->count * sizeof(uint64));
	return put_array(sink, values->starts, (values->count + 1) * sizeof(uint32)) &&
	       put_array(sink, values->bytes, values->starts[values->count]);
}

static bool
put_codes(Sink *sink, GbmCall *call)
{
	const GbmCodes *codes = call->codes;
	uint64 nbytes = (uint64) codes->nentries * gbm_code_width(codes);

	return put_blob(sink, call, 0, nbytes) == GBM_OUTCOME_OK &&
	       (codes->encoding != GBM_ENCODING_ELEMENTS ||
	        put_array(sink, codes->positions, codes->nentries * sizeof(uint32)));
}

static GbmOutcome
put_wanted(Sink *sink, GbmCall *call, const uint32 *blobs, uint32 nblobs)
{
	GbmOutcome outcome = GBM_OUTCOME_OK;

	if (call->type == GBM_CALL_RANK)
		outcome = put_values(sink, call->values) ? GBM_OUTCOME_OK : GBM_OUTCOME_LOST;
	else if (call->type == GBM_CALL_ENCODE)
		outcome = put_codes(sink, call) ? GBM_OUTCOME_OK : GBM_OUTCOME_LOST;
	else if (call->request != NULL)
	{
		for (uint32 i = 0; i < nblobs && outcome == GBM_OUTCOME_OK; i++)
		{
			if (blobs[i] >= call->request->header.nblobs)
				return GBM_OUTCOME_LOST;
			outcome = put_blob(sink, call, blobs[i], call->request->blobs[blobs[i]].nbytes);
		}
	}
	return outcome == GBM_OUTCOME_OK && sink->left_bytes != 0 ? GBM_OUTCOME_LOST : outcome;
}

static bool
send_data_header(uint64 nbytes)
{
	GbmCallHeader header = {.magic = GBM_PROTOCOL_MAGIC, .type = GBM_CALL_DATA, .nbytes = nbytes};
	struct iovec piece = {&header, sizeof(header)};

	return gbm_link_send(&piece, 1);
}

GbmOutcome
gbm_bulk_supply(GbmCall *call, const GbmReply *want, uint8 **lease)
{
	uint32 blobs[GBM_MAX_WANTED_BLOBS];
	Sink sink = {NULL, want->count};

	*lease = NULL;
	if (want->nbytes > sizeof(blobs) || !gbm_link_receive(blobs, want->nbytes))
		return GBM_OUTCOME_LOST;
	if (want->lease_bytes == 0)
	{
		if (!send_data_header(want->count))
			return GBM_OUTCOME_LOST;
	}
	else
	{
		if (want->input_offset > want->lease_bytes ||
		    want->count > want->lease_bytes - want->input_offset)
			return GBM_OUTCOME_LOST;
		*lease = gbm_link_map(want);
		if (*lease == NULL)
			return GBM_OUTCOME_LOST;
		sink.next = *lease + want->input_offset;
	}

	(void) gbm_test_point("service_wants_data");

	GbmOutcome outcome = put_wanted(&sink, call, blobs, (uint32) (want->nbytes / sizeof(uint32)));

	if (outcome == GBM_OUTCOME_OK && *lease != NULL && !send_data_header(0))
		return GBM_OUTCOME_LOST;
	return outcome;
}
