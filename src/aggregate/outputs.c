/*
 * outputs.c
 *	  Computes a group's keys, GROUPING() and aggregates.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "aggregate/functions.h"
#include "aggregate/group_merge.h"
#include "aggregate/outputs.h"

struct GbmOutputs
{
	GbmGroups *groups;
	TupleTableSlot *slot;
	ExprContext *econtext;
	List *fractions; /* of ExprState, in the order of their outputs.  They may read the keys */
};

GbmOutputs *
gbm_outputs_create(CustomScanState *node, GbmGroups *groups, List *fractions)
{
	GbmOutputs *outputs = palloc(sizeof(GbmOutputs));
	PlanState *state = &node->ss.ps;

	*outputs = (GbmOutputs){.groups = groups,
	                        .slot = node->ss.ss_ScanTupleSlot,
	                        .econtext = state->ps_ExprContext,
	                        .fractions = ExecInitExprList(fractions, state)};
	return outputs;
}

static Datum
grouping_bits(const GbmAggregateOutput *output, uint32 set)
{
	int32 bits = 0;

	for (int i = 0; i < output->nkeys; i++)
		bits = bits << 1 | ((set & (1u << output->keys[i])) == 0);
	return Int32GetDatum(bits);
}

static void
put(TupleTableSlot *slot, int place, NullableDatum value)
{
	slot->tts_values[place] = value.value;
	slot->tts_isnull[place] = value.isnull;
}

static void
put_aggregates(GbmOutputs *outputs, const GbmFinishedGroup *group)
{
	const GbmAggregation *aggregation = outputs->groups->aggregation;
	int nfractions = 0;

	for (int i = aggregation->nkeys; i < aggregation->noutputs; i++)
	{
		const GbmAggregateOutput *output = &aggregation->outputs[i];
		NullableDatum fraction = GBM_SQL_NULL;

		if (output->has_fraction)
			fraction.value = ExecEvalExpr(list_nth(outputs->fractions, nfractions++),
			                              outputs->econtext, &fraction.isnull);
		if (output->yields == GBM_YIELDS_GROUPING)
			put(outputs->slot, i, GBM_SQL_VALUE(grouping_bits(output, group->set)));
		else if (output->of_element && group->key_isnull[aggregation->element_key])
			put(outputs->slot, i, GBM_SQL_VALUE(Int64GetDatum(0)));
		else
			put(outputs->slot, i, gbm_aggregate_finish(output, group->states, fraction));
	}
}

void
gbm_outputs_next(GbmOutputs *outputs)
{
	GbmFinishedGroup group;

	if (!gbm_groups_next(outputs->groups, &group))
		return;
	for (int key = 0; key < outputs->groups->aggregation->nkeys; key++)
		put(outputs->slot, key, (NullableDatum){group.keys[key], group.key_isnull[key]});

	/* The row counts as stored once it has its keys, which is all that a fraction can read. */
	outputs->econtext->ecxt_scantuple = ExecStoreVirtualTuple(outputs->slot);
	put_aggregates(outputs, &group);
}
