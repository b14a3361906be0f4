/*
 * client.c
 *	  Runs a call on the service: sends the call, supplies what is wanted, takes the answer.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "service/client/bulk.h"
#include "service/client/link.h"
#include "service/client/settings.h"
#include "service/client/state.h"
#include "service/protocol/clock.h"
#include "storage/test_point.h"

/* An answer that is being read, from a lease or from the socket. */
typedef struct Answer
{
	const uint8 *next; /* in the lease, or NULL */
	uint64 left_bytes;
} Answer;

static GbmOutcome
send_call(GbmCall *call)
{
	GbmCallHeader header = {GBM_PROTOCOL_MAGIC, call->type,    gbm_service_fault, 0,
	                        call->cpu_bytes,    call->nthreads};
	struct iovec pieces[1 + GBM_MAX_REQUEST_PIECES] = {{&header, sizeof(header)}};
	int npieces = 1;
	GbmRankCall rank;
	GbmEncodeCall encode;

	if (call->type == GBM_CALL_EVALUATE)
		npieces += gbm_request_pieces(call->request, &pieces[1]);
	else if (gbm_call_lists_blobs(call->type))
		pieces[npieces++] = (struct iovec){(void *) call->request->blobs,
		                                   call->request->header.nblobs * sizeof(GbmBlobInfo)};
	else if (call->type == GBM_CALL_RANK)
	{
		const GbmValues *values = call->values;
		bool strings = values->keys == NULL;

		rank = (GbmRankCall){values->count, strings, strings ? values->starts[values->count] : 0};
		pieces[npieces++] = (struct iovec){&rank, sizeof(rank)};
	}
	else if (call->type == GBM_CALL_ENCODE)
	{
		const GbmCodes *codes = call->codes;

		encode = (GbmEncodeCall){codes->encoding, codes->nrows, codes->nentries, 0, codes->ncodes};
		pieces[npieces++] = (struct iovec){&encode, sizeof(encode)};
	}
	for (int i = 1; i < npieces; i++)
		header.nbytes += pieces[i].iov_len;
	if (header.nbytes > GBM_MAX_CALL_BYTES)
	{
		strlcpy(call->message, "the request is too long for the GPU service", GBM_MESSAGE_BYTES);
		return GBM_OUTCOME_REJECTED;
	}
	return gbm_link_send(pieces, npieces) ? GBM_OUTCOME_OK : GBM_OUTCOME_LOST;
}

static bool
take_array(Answer *answer, void *array, uint64 nbytes)
{
	if (nbytes > answer->left_bytes)
		return false;
	answer->left_bytes -= nbytes;
	if (answer->next == NULL)
		return gbm_link_receive(array, nbytes);
	memcpy(array, answer->next, nbytes);
	answer->next += nbytes;
	return true;
}

static bool
take_result(Answer *answer, const GbmReply *done, const GbmRequestHeader *header, GbmResult *result)
{
	uint64 count = done->count;

	result->overflowed = (done->flags & GBM_REPLY_OVERFLOWED) != 0;
	result->nrows = 0;
	if (header->output == GBM_OUTPUT_CELLS)
		return count == header->capacity &&
		       take_array(answer, result->counts, count * sizeof(uint64)) &&
		       take_array(answer, result->summaries, header->nsummaries * sizeof(GbmSummary));
	if (count > header->capacity)
		return false;
	result->nrows = (uint32) count;
	return take_array(answer, result->tids, count * sizeof(GbmTid)) &&
	       take_array(answer, result->codes, count * header->row_codes * sizeof(uint64));
}

static bool
take_ranking(Answer *answer, const GbmReply *done, uint32 count, GbmRanking *ranking)
{
	if (done->count > count)
		return false;
	ranking->ndistinct = (uint32) done->count;
	return take_array(answer, ranking->ranks, count * sizeof(uint32)) &&
	       take_array(answer, ranking->firsts, done->count * sizeof(uint32));
}

static bool
take_bitmap_set(Answer *answer, GbmCall *call)
{
	call->produced_bytes = 0;
	while (answer->left_bytes > 0)
	{
		size_t nbytes = Min(answer->left_bytes, GBM_BULK_PIECE_BYTES);

		/* Skipping loses the service when part of the set has been delivered. */
		if (call->produced_bytes > 0 && gbm_test_point("service_answer_continues"))
			return false;
		CHECK_FOR_INTERRUPTS();
		if (answer->next != NULL)
		{
			gbm_call_deliver(call, answer->next, nbytes);
			answer->next += nbytes;
			answer->left_bytes -= nbytes;
		}
		else if (take_array(answer, gbm_bulk_buffer(), nbytes))
			gbm_call_deliver(call, gbm_bulk_buffer(), nbytes);
		else
			return false;
	}
	return true;
}

static bool
take_cards(Answer *answer, const GbmReply *done, GbmCall *call)
{
	if (done->count == 0 || done->count > GBM_MAX_STATUSES ||
	    !take_array(answer, call->cards, done->count * sizeof(GbmCardStatus)))
		return false;
	call->ncards = (uint32) done->count;
	for (uint32 i = 0; i < call->ncards; i++)
	{
		call->cards[i].name[GBM_MESSAGE_BYTES - 1] = '\0';
		call->cards[i].trouble[GBM_MESSAGE_BYTES - 1] = '\0';
	}
	return true;
}

static bool
take_answer(Answer *answer, const GbmReply *done, GbmCall *call)
{
	switch (call->type)
	{
		case GBM_CALL_EVALUATE:
			return take_result(answer, done, &call->request->header, call->result);
		case GBM_CALL_RANK:
			return take_ranking(answer, done, call->values->count, call->ranking);
		case GBM_CALL_ENCODE:
			return take_bitmap_set(answer, call);
		case GBM_CALL_SURVEY:
			return take_array(answer, call->absent, call->request->header.nblobs);
		case GBM_CALL_STATUS:
			return take_cards(answer, done, call);
		default:
			return true;
	}
}

static GbmOutcome
take_failure(const GbmReply *done, GbmCall *call)
{
	char phrase[GBM_MESSAGE_BYTES] = {0};

	if (done->outcome > GBM_OUTCOME_LOST || done->nbytes >= sizeof(phrase) ||
	    !gbm_link_receive(phrase, done->nbytes))
		return GBM_OUTCOME_LOST;
	strlcpy(call->message, phrase, sizeof(call->message));
	return (GbmOutcome) done->outcome;
}

/* The answer is complete by now, so a service that has gone matters only to the next call. */
static void
release_lease(void)
{
	GbmCallHeader header = {.magic = GBM_PROTOCOL_MAGIC, .type = GBM_CALL_RELEASE};
	struct iovec piece = {&header, sizeof(header)};

	if (!gbm_link_send(&piece, 1))
		gbm_link_close();
}

static void
account(GbmUsage *usage, const GbmReply *done)
{
	usage->uploaded_bytes += done->uploaded_bytes;
	usage->engine_ms += (double) done->engine_ns / GBM_NS_PER_MS;
	if (done->outcome != GBM_OUTCOME_OK)
		return;
	usage->nthreads = Max(usage->nthreads, done->nthreads);
	if (done->nthreads > 0)
		usage->ran_on |= GBM_RAN_ON_CPU;
	if (done->nthreads == 0 || !(done->flags & GBM_REPLY_NO_CARD))
		usage->ran_on |= (done->flags & GBM_REPLY_SIMULATED) ? GBM_RAN_SIMULATED : GBM_RAN_ON_GPU;
}

static GbmOutcome
follow_replies(GbmCall *call)
{
	GbmReply reply;
	uint8 *lease = NULL;
	uint64 lease_bytes = 0;

	if (!gbm_link_receive(&reply, sizeof(reply)))
		return GBM_OUTCOME_LOST;
	while (reply.type == GBM_REPLY_WANT)
	{
		GbmOutcome outcome = gbm_bulk_supply(call, &reply, &lease);

		lease_bytes = reply.lease_bytes;
		if (outcome != GBM_OUTCOME_OK)
			return outcome;
		if (!gbm_link_receive(&reply, sizeof(reply)))
			return GBM_OUTCOME_LOST;
	}
	if (reply.type != GBM_REPLY_DONE || reply.lease_bytes > lease_bytes)
		return GBM_OUTCOME_LOST;
	if (call->type != GBM_CALL_STATUS && call->caller->usage != NULL)
		account(call->caller->usage, &reply);
	if (reply.outcome != GBM_OUTCOME_OK)
		return take_failure(&reply, call);

	Answer answer =
		reply.lease_bytes > 0 ? (Answer){lease, reply.lease_bytes} : (Answer){NULL, reply.nbytes};

	if (!take_answer(&answer, &reply, call) || answer.left_bytes != 0)
		return GBM_OUTCOME_LOST;
	call->has_spilled =
		call->type == GBM_CALL_EVALUATE && call->service == GBM_GPU_SERVICE && reply.nthreads > 0;
	if (reply.lease_bytes > 0)
		release_lease();
	return GBM_OUTCOME_OK;
}

static GbmOutcome
converse(GbmCall *call, uint32 generation, uint64 end_ns)
{
	if (!gbm_link_open(call->service, generation, end_ns))
	{
		snprintf(call->message, GBM_MESSAGE_BYTES, "could not connect to the %s: %m",
		         gbm_service_name(call->service));
		return GBM_OUTCOME_LOST;
	}

	GbmOutcome outcome = send_call(call);

	return outcome == GBM_OUTCOME_OK ? follow_replies(call) : outcome;
}

GbmOutcome
gbm_call_run_on_service(GbmCall *call, uint32 generation, uint64 end_ns)
{
	static bool in_call;
	volatile GbmOutcome outcome = GBM_OUTCOME_LOST;

	if (in_call)
		elog(ERROR, "a gpubitmap callback called the GPU service");
	call->message[0] = '\0';
	in_call = true;
	PG_TRY();
	{
		outcome = converse(call, generation, end_ns);
	}
	PG_FINALLY();
	{
		/* A link left in mid-call is closed at once, so that an idle backend holds nothing. */
		in_call = false;
		if (outcome == GBM_OUTCOME_LOST || outcome == GBM_OUTCOME_ABANDONED ||
		    outcome == GBM_OUTCOME_REJECTED)
			gbm_link_close();
		gbm_link_unmap();
	}
	PG_END_TRY();

	if (outcome == GBM_OUTCOME_LOST && call->message[0] == '\0')
		snprintf(call->message, GBM_MESSAGE_BYTES, "the connection to the %s was lost",
		         gbm_service_name(call->service));
	return outcome;
}
