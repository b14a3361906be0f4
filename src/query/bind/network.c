/*
 * network.c
 *	  Turns inet's containment operators into ranges.
 *
 * Addresses sort by family, by the network bits that both have, by mask length, and last by host
 * bits.  So those with one network and one mask length are contiguous, and all their subnets follow
 * them without a gap.
 */
#include "postgres.h"

#include <sys/socket.h>

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/inet.h"

#include "compat.h"
#include "query/bind/network.h"

static Datum
with_mask_length(Datum address, int length)
{
	return DirectFunctionCall2(inet_set_masklen, address, Int32GetDatum(length));
}

static GbmBound
first_host(Datum network)
{
	return (GbmBound){GBM_INCLUSIVE, DirectFunctionCall1(network_network, network)};
}

static GbmBound
last_host(Datum network, GbmBoundKind kind)
{
	return (GbmBound){kind, DirectFunctionCall1(network_broadcast, network)};
}

GbmValueRanges
gbm_network_ranges(int strategy, Datum network)
{
	const inet *address = DatumGetInetPP(network);
	int length = ip_bits(address);
	bool with_supernets = strategy != RTSubStrategyNumber && strategy != RTSubEqualStrategyNumber;
	bool with_itself = strategy != RTSubStrategyNumber && strategy != RTSuperStrategyNumber;
	bool with_subnets = strategy != RTSuperStrategyNumber && strategy != RTSuperEqualStrategyNumber;
	GbmValueRanges ranges = {.items = palloc((length + 2) * sizeof(GbmValueRange)),
	                         .bound_type = INETOID};

	fmgr_info(F_NETWORK_CMP, &ranges.compare);
	for (int i = with_supernets ? 0 : length; i < length + with_itself; i++)
	{
		Datum wider = with_mask_length(network, i);

		ranges.items[ranges.count++] =
			(GbmValueRange){first_host(wider), last_host(wider, GBM_INCLUSIVE)};
	}
	if (with_subnets && length < ip_maxbits(address))
	{
		GbmBound low = last_host(network, GBM_EXCLUSIVE);
		GbmBound high = {GBM_INCLUSIVE, with_mask_length(low.value, ip_maxbits(address))};

		ranges.items[ranges.count++] = (GbmValueRange){low, high};
	}
	return ranges;
}
