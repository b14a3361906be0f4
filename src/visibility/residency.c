/*
 * residency.c
 *	  Compares an index's blobs with those that it had before, and tells the service the difference.
 *
 * The blobs that do the same job in different segments are a family: the row maps, or one column's
 * bitmaps, or its keys.  If the GPU holds one of a family, queries will want its new members too.
 * The earlier list is kept as a derived blob, so losing it only leaves some uploads to queries.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/rel.h"

#include "segment/column/dictionary.h"
#include "service/client/dispatch.h"
#include "storage/page.h"
#include "visibility/residency.h"

/* DDL may be waiting for the worker, which therefore leaves anything beyond this to queries. */
#define MAX_UPLOAD_BYTES (UINT64CONST(32) << 20)

#define FAMILY_EXCLUSIONS 0 /* dead and hidden rows, which a count reads whatever its columns */
#define FAMILY_ROW_MAPS 1
#define FAMILY_BITMAPS(column) (2 + 2 * (column))
#define FAMILY_KEYS(column) (3 + 2 * (column))
#define NFAMILIES FAMILY_BITMAPS(INDEX_MAX_KEYS)

typedef struct Member
{
	GbmBlobInfo info;
	int family;

	/* Where its bytes are.  These mean nothing in an earlier call's list. */
	const GbmBlob *stored;
	const GbmDerived *derived;
} Member;

typedef struct Roll
{
	GbmBlobId directory_id;
	uint64 bases_checksum;
	uint32 count;
	Member members[FLEXIBLE_ARRAY_MEMBER]; /* by id */
} Roll;

#define ROLL_BYTES(count) (offsetof(Roll, members) + (count) * sizeof(Member))

/* Blobs to name in a call. */
typedef struct Selection
{
	GbmCaller caller; /* first, so that its callback can find the rest */
	uint32 count;
	const Member **members;
	GbmBlobInfo *infos;
} Selection;

static int
compare_ids(const void *a, const void *b)
{
	return memcmp(&((const Member *) a)->info.id, &((const Member *) b)->info.id,
	              sizeof(GbmBlobId));
}

static bool
is_on_roll(const Roll *roll, const Member *member)
{
	return bsearch(member, roll->members, roll->count, sizeof(Member), compare_ids) != NULL;
}

static uint64
checksum_bases(const GbmView *view, const GbmHiddenRows *rows)
{
	uint64 sum = 0;

	for (int i = 0; i < view->nsegments; i++)
		sum += rows[i].base != NULL ? rows[i].base->id.low : 0;
	return sum;
}

static void
enrol_segment(Roll *roll, Relation index, const GbmSegment *segment, const GbmHiddenRows *rows)
{
	const GbmKeyType *types = gbm_key_types(index);
	Member *next = roll->members + roll->count;

	*next++ = (Member){gbm_segment_row_map_info(segment), FAMILY_ROW_MAPS, &segment->row_map, NULL};
	if (segment->ndead > 0)
		*next++ = (Member){gbm_segment_dead_info(segment), FAMILY_EXCLUSIONS, &segment->dead, NULL};
	if (rows->base != NULL)
		*next++ =
			(Member){gbm_hidden_base_info(rows, segment), FAMILY_EXCLUSIONS, NULL, rows->base};
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		const GbmSegmentColumn *column = &segment->columns[i];

		*next++ = (Member){gbm_segment_bitmaps_info(segment, i), FAMILY_BITMAPS(i),
		                   &column->bitmaps, NULL};
		if (gbm_column_has_keys(&types[i], column) && !types[i].is_array &&
		    column->dictionary.nbytes > 0)
			*next++ = (Member){gbm_segment_keys_info(segment, i), FAMILY_KEYS(i),
			                   &column->dictionary, NULL};
	}
	roll->count = next - roll->members;
}

static Roll *
make_roll(const GbmView *view, const GbmHiddenRows *rows)
{
	Size per_segment = 3 + 2 * IndexRelationGetNumberOfKeyAttributes(view->index);
	Roll *roll = palloc0(ROLL_BYTES(view->nsegments * per_segment));

	roll->directory_id = view->directory_id;
	roll->bases_checksum = checksum_bases(view, rows);
	for (int i = 0; i < view->nsegments; i++)
		enrol_segment(roll, view->index, &view->segments[i], &rows[i]);
	qsort(roll->members, roll->count, sizeof(Member), compare_ids);
	return roll;
}

static bool
read_member(GbmCaller *caller, uint32 blob, uint64 offset, size_t nbytes, void *destination)
{
	const Member *member = ((Selection *) caller)->members[blob];

	if (member->stored != NULL)
		return gbm_blob_read(caller->index, member->stored, offset, nbytes, destination);
	memcpy(destination, (const char *) member->derived->bytes + offset, nbytes);
	return true;
}

static Selection
begin_selection(Relation index, uint32 capacity)
{
	return (Selection){.caller = {.index = index, .read = read_member},
	                   .members = palloc(capacity * sizeof(Member *)),
	                   .infos = palloc(capacity * sizeof(GbmBlobInfo))};
}

static void
select_member(Selection *selection, const Member *member)
{
	selection->members[selection->count] = member;
	selection->infos[selection->count++] = member->info;
}

/*
 * The first ncurrent of the surveyed blobs are the index's present ones.  Without an earlier roll,
 * only the bases are known to be new.  An older blob that is absent is not wanted, or does not fit.
 */
static void
upload_new(const Selection *surveyed, const bool *absent, uint32 ncurrent, const Roll *before)
{
	Selection wanted = begin_selection(surveyed->caller.index, ncurrent);
	bool is_in_use[NFAMILIES] = {false};
	uint64 nbytes = 0;

	for (uint32 i = 0; i < surveyed->count; i++)
	{
		if (!absent[i])
			is_in_use[surveyed->members[i]->family] = is_in_use[FAMILY_EXCLUSIONS] = true;
	}
	for (uint32 i = 0; i < ncurrent; i++)
	{
		const Member *member = surveyed->members[i];

		if (absent[i] && is_in_use[member->family] &&
		    (before != NULL ? !is_on_roll(before, member) : member->derived != NULL) &&
		    nbytes + member->info.nbytes <= MAX_UPLOAD_BYTES)
		{
			select_member(&wanted, member);
			nbytes += member->info.nbytes;
		}
	}
	(void) gbm_dispatch_offer(&wanted.caller, wanted.infos, wanted.count);
}

static void
tell_service(Relation index, const Roll *now, const Roll *before)
{
	uint32 nbefore = before != NULL ? before->count : 0;
	Selection all = begin_selection(index, now->count + nbefore);

	for (uint32 i = 0; i < now->count; i++)
		select_member(&all, &now->members[i]);
	for (uint32 i = 0; i < nbefore; i++)
	{
		if (!is_on_roll(now, &before->members[i]))
			select_member(&all, &before->members[i]);
	}

	bool *absent = palloc(all.count * sizeof(bool));

	if (!gbm_dispatch_survey(&all.caller, all.infos, all.count, absent))
		return;
	upload_new(&all, absent, now->count, before);
	(void) gbm_dispatch_discard(&all.caller, all.infos + now->count, all.count - now->count);
}

void
gbm_residency_renew(const GbmView *view, const GbmHiddenRows *rows)
{
	if (!gbm_dispatch_is_served())
		return;

	Oid name[] = {MyDatabaseId, RelationGetRelid(view->index)};
	GbmBlobId id = gbm_derived_id(GBM_DERIVE_RESIDENCY, name, sizeof(name));
	const GbmDerived *found = gbm_derived_find(id);
	const Roll *before = found != NULL ? found->bytes : NULL;

	if (before != NULL && gbm_same_id(before->directory_id, view->directory_id) &&
	    before->bases_checksum == checksum_bases(view, rows))
		return;

	const Roll *now = make_roll(view, rows);

	/* The roll is kept first, so that an upload which fails is not tried again and again. */
	if (gbm_derived_share(gbm_derived_wrap(id, now, ROLL_BYTES(now->count)), found))
		tell_service(view->index, now, before);
}
