/*
 * call.c
 *	  Fuzzes the service's parser of calls, with whole requests spoilt and with raw bytes.
 */
#include <stdlib.h>

#include "input.h"
#include "service/protocol/protocol.h"

static Bytes
message_of(const GbmRequest *request)
{
	struct iovec pieces[GBM_MAX_REQUEST_PIECES];
	int npieces = gbm_request_pieces(request, pieces);
	GbmCallHeader header = {.magic = GBM_PROTOCOL_MAGIC, .type = GBM_CALL_EVALUATE};

	for (int i = 0; i < npieces; i++)
		header.nbytes += pieces[i].iov_len;

	Bytes message = {must_allocate(sizeof(header) + header.nbytes, 1), sizeof(header)};

	memcpy(message.data, &header, sizeof(header));
	for (int i = 0; i < npieces; i++)
	{
		if (pieces[i].iov_len > 0)
			memcpy(message.data + message.size, pieces[i].iov_base, pieces[i].iov_len);
		message.size += pieces[i].iov_len;
	}
	return message;
}

/* A request that parses takes up the whole message, and no more. */
static bool
parses(const Bytes *message)
{
	GbmParsedCall call;

	if (gbm_call_parse(message->data, message->size, &call) != NULL)
		return false;
	if (call.header.type == GBM_CALL_EVALUATE)
	{
		Bytes again = message_of(&call.request);

		if (again.size != message->size || gbm_request_check(&call.request) != NULL)
			abort();
		free(again.data);
	}
	return true;
}

static void
parse_spoilt_request(Input *input)
{
	Sample sample = {0};
	Query query = take_query(input, &sample, 40);
	Bytes message = message_of(&query.request);

	if (!parses(&message))
		abort();
	for (uint32_t n = 0; n < 6 && input->size > 0; n++)
	{
		bool in_headers = take(input, 1) % 2;

		take_edit(input, message.data,
		          in_headers ? sizeof(GbmCallHeader) + sizeof(GbmRequestHeader) : message.size);
		parses(&message);
	}
	free(message.data);
	query_free(&query);
	sample_free(&sample);
}

/* The input as it is, and then after a header that fits it. */
static void
parse_raw(Input *input, uint16_t type)
{
	GbmCallHeader header = {.magic = GBM_PROTOCOL_MAGIC, .type = type, .nbytes = input->size};
	Bytes message = {must_copy(input->bytes, input->size), input->size};

	parses(&message);
	message.size += sizeof(header);
	message.data = must_resize(message.data, message.size);
	memmove(message.data + sizeof(header), message.data, input->size);
	memcpy(message.data, &header, sizeof(header));
	parses(&message);
	free(message.data);
}

int
LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	Input input = {bytes, size};
	uint32_t choice = take(&input, 1);

	if (choice >= 128)
		parse_spoilt_request(&input);
	else
		parse_raw(&input, choice % 8);
	return 0;
}
