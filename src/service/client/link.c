/*
 * link.c
 *	  Cancellable reads and writes on the socket to the service, and the mapping of leases.
 *
 * A lease is mapped only while it is used, and the pool only during a build.  With a lasting
 * mapping an idle backend would keep the memory of a dead service alive.
 */
#include "postgres.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "compat.h"
#include "miscadmin.h"
#include "service/client/link.h"
#include "service/client/state.h"
#include "service/client/waits.h"
#include "service/protocol/polling.h"
#include "storage/fd.h"
#include "utils/memutils.h"

#define INBOX_BYTES 32768

/* Linux maps this much of a file for a fault in reading, and one page for a fault in writing. */
#define FAULT_AROUND_BYTES 65536

/* A process that is stuck in the driver keeps its sockets open, so waits look at the state too. */
#define LIVENESS_POLL_MS 100

static struct
{
	int socket;
	GbmService service;
	uint32 generation;
	uint64 end_ns;
	WaitEventSet *waits;
	int socket_position;
	GbmPolling polling;

	int pool;      /* the descriptor that came with a reply, until it is mapped */
	uint8 *mapped; /* a lease; or the pool from its start, if that is kept */
	size_t mapped_bytes;
	bool keeps_pool;

	/* Received ahead, so that a reply and a short answer take one read. */
	size_t inbox_next;
	size_t inbox_end;
} connection = {.socket = -1, .pool = -1};

static uint8 inbox[INBOX_BYTES];

static void
close_pool(void)
{
	if (connection.pool >= 0)
		close(connection.pool);
	connection.pool = -1;
}

static void
unmap(void)
{
	if (connection.mapped != NULL)
		munmap(connection.mapped, connection.mapped_bytes);
	connection.mapped = NULL;
	connection.mapped_bytes = 0;
}

void
gbm_link_unmap(void)
{
	if (!connection.keeps_pool)
		unmap();
}

void
gbm_link_keep_pool(bool keeps)
{
	unmap();
	connection.keeps_pool = keeps;
}

void
gbm_link_close(void)
{
	unmap();
	close_pool();
	if (connection.waits != NULL)
		FreeWaitEventSet(connection.waits);
	connection.waits = NULL;
	if (connection.socket >= 0)
	{
		close(connection.socket);
		ReleaseExternalFD();
	}
	connection.socket = -1;
	connection.inbox_next = connection.inbox_end = 0;
}

bool
gbm_link_open(GbmService service, uint32 generation, uint64 end_ns)
{
	connection.end_ns = end_ns;
	if (connection.socket >= 0 && connection.service == service &&
	    connection.generation == generation)
		return true;

	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int buffer_bytes = GBM_SOCKET_BUFFER_BYTES;

	strlcpy(address.sun_path, gbm_socket_path(service), sizeof(address.sun_path));
	gbm_link_close();
	if (!AcquireExternalFD())
		return false;
	connection.socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (connection.socket < 0)
	{
		ReleaseExternalFD();
		return false;
	}
	if (connect(connection.socket, (struct sockaddr *) &address, sizeof(address)) != 0)
		return false;
	(void) setsockopt(connection.socket, SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof(int));

	connection.service = service;
	connection.generation = generation;
	connection.waits = gbm_create_lasting_wait_set(3);
	AddWaitEventToSet(connection.waits, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
	AddWaitEventToSet(connection.waits, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL, NULL);
	connection.socket_position =
		AddWaitEventToSet(connection.waits, WL_SOCKET_READABLE, connection.socket, NULL, NULL);
	return true;
}

static bool
wait_for_socket(uint32 readiness, GbmWait wait)
{
	ModifyWaitEvent(connection.waits, connection.socket_position, readiness, NULL);
	for (;;)
	{
		WaitEvent event = {0};

		CHECK_FOR_INTERRUPTS();
		(void) WaitEventSetWait(connection.waits, LIVENESS_POLL_MS, &event, 1,
		                        gbm_wait_event(wait));
		if (event.events & readiness)
			return true;
		ResetLatch(MyLatch);
		if (gbm_service_generation(connection.service) != connection.generation ||
		    gbm_clock_ns() >= connection.end_ns)
			return false;
	}
}

bool
gbm_link_send(struct iovec *pieces, int npieces)
{
	while (npieces > 0)
	{
		struct msghdr message = {.msg_iov = pieces, .msg_iovlen = (size_t) npieces};
		ssize_t sent = sendmsg(connection.socket, &message, MSG_NOSIGNAL);

		if (sent >= 0)
			gbm_pieces_advance(&pieces, &npieces, (size_t) sent);
		else if (errno != EINTR &&
		         (errno != EAGAIN || !wait_for_socket(WL_SOCKET_WRITEABLE, GBM_WAIT_SERVICE_SEND)))
			return false;
	}
	return true;
}

/* As recv(), but keeps a descriptor that comes along. */
static ssize_t
receive_now(void *destination, size_t nbytes)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	struct iovec piece = {destination, nbytes};
	struct msghdr message = {.msg_iov = &piece,
	                         .msg_iovlen = 1,
	                         .msg_control = control,
	                         .msg_controllen = sizeof(control)};
	ssize_t received = recvmsg(connection.socket, &message, MSG_CMSG_CLOEXEC);
	struct cmsghdr *extra = received > 0 ? CMSG_FIRSTHDR(&message) : NULL;

	if (extra != NULL && extra->cmsg_type == SCM_RIGHTS && extra->cmsg_len == CMSG_LEN(sizeof(int)))
	{
		close_pool();
		memcpy(&connection.pool, CMSG_DATA(extra), sizeof(int));
	}
	return received;
}

/* Returns how many bytes came, or 0 if the service is lost. */
static size_t
receive_some(void *destination, size_t nbytes)
{
	ssize_t received;

	gbm_polling_begin(&connection.polling);
	while ((received = receive_now(destination, nbytes)) < 0)
	{
		if (errno != EAGAIN && errno != EINTR)
			return 0;
		if (!gbm_polling_continue(&connection.polling) &&
		    !wait_for_socket(WL_SOCKET_READABLE, GBM_WAIT_SERVICE_REPLY))
			return 0;
	}
	gbm_polling_end(&connection.polling);
	return (size_t) received;
}

bool
gbm_link_receive(void *destination, size_t nbytes)
{
	for (uint8 *next = destination; nbytes > 0;)
	{
		size_t taken;

		if (connection.inbox_next == connection.inbox_end && nbytes >= INBOX_BYTES)
			taken = receive_some(next, nbytes);
		else
		{
			if (connection.inbox_next == connection.inbox_end)
			{
				connection.inbox_end = receive_some(inbox, INBOX_BYTES);
				connection.inbox_next = 0;
			}
			taken = Min(connection.inbox_end - connection.inbox_next, nbytes);
			memcpy(next, inbox + connection.inbox_next, taken);
			connection.inbox_next += taken;
		}
		if (taken == 0)
			return false;
		next += taken;
		nbytes -= taken;
	}
	return true;
}

static bool
map_at_least(uint64 offset, size_t nbytes)
{
	if (nbytes <= connection.mapped_bytes)
		return true;

	void *mapped = connection.mapped != NULL
	                   ? mremap(connection.mapped, connection.mapped_bytes, nbytes, MREMAP_MAYMOVE)
	                   : mmap(NULL, nbytes, PROT_READ | PROT_WRITE, MAP_SHARED, connection.pool,
	                          (off_t) offset);

	if (mapped == MAP_FAILED)
		return false;
	connection.mapped = mapped;
	connection.mapped_bytes = nbytes;
	return true;
}

uint8 *
gbm_link_map(const GbmReply *want)
{
	uint64 place = connection.keeps_pool ? want->lease_offset : 0;

	gbm_link_unmap();

	bool is_mapped = want->lease_bytes <= SIZE_MAX - place &&
	                 map_at_least(want->lease_offset - place, place + want->lease_bytes);

	close_pool();
	if (!is_mapped)
		return NULL;

	/* Most of the room for the output stays unused, so only the input is faulted in. */
	const volatile uint8 *input = connection.mapped + place + want->input_offset;

	for (uint64 offset = 0; offset < want->count; offset += FAULT_AROUND_BYTES)
		(void) input[offset];
	return connection.mapped + place;
}
