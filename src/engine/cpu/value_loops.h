/*
 * value_loops.h
 *	  The loops of GbmSimd over lists of 64-bit values, for the compiler to vectorise.
 *
 * simd_loops.h includes this once for each level.
 */
#ifdef LEVEL

static TARGET void
LEVEL(apply_to_one)(const GbmTerm *term, uint64_t *x, uint32_t count)
{
	uint64_t constant = term->constant;
	uint32_t width = term->operand;
	uint32_t op = term->op;

	if (op == GBM_TERM_CONSTANT || op == GBM_TERM_NULL)
		GBM_FOR_ROWS(x, constant);
	else if (op == GBM_TERM_DIVIDE)
		GBM_FOR_ROWS(x, gbm_term_divide(x[i], constant));
	else if (op == GBM_TERM_BITS)
		GBM_FOR_ROWS(x, gbm_term_bits(x[i], (uint32_t) constant, width));
	else if (op == GBM_TERM_FIXED_DOUBLE)
		GBM_FOR_ROWS(x, gbm_term_fixed(x[i], true, (int32_t) constant, width));
	else if (op == GBM_TERM_FIXED_SINGLE)
		GBM_FOR_ROWS(x, gbm_term_fixed(x[i], false, (int32_t) constant, width));
	else
		GBM_FOR_ROWS(x, gbm_term_convert(op, x[i]));
}

static TARGET void
LEVEL(apply_to_two)(uint32_t op, uint64_t *restrict a, const uint64_t *restrict b, uint32_t count)
{
	if (op == GBM_TERM_ADD)
		GBM_FOR_ROWS(a, a[i] + b[i]);
	else if (op == GBM_TERM_SUBTRACT)
		GBM_FOR_ROWS(a, a[i] - b[i]);
	else if (op == GBM_TERM_MULTIPLY)
		GBM_FOR_ROWS(a, a[i] * b[i]);
	else if (op == GBM_TERM_COMPARE)
		GBM_FOR_ROWS(a, gbm_term_compare(a[i], b[i]));
	else
		GBM_FOR_ROWS(a, gbm_term_float(op, a[i], b[i]));
}

static TARGET void
LEVEL(add_constant)(uint64_t *restrict out, const uint64_t *restrict x, uint64_t constant,
                    uint32_t count)
{
	GBM_FOR_ROWS(out, x[i] + constant);
}

static TARGET void
LEVEL(replace)(uint64_t *restrict a, const uint64_t *restrict b, const uint32_t *restrict chosen,
               uint32_t count)
{
	GBM_FOR_ROWS(a, a[i] ^ ((a[i] ^ b[i]) & -(uint64_t) chosen[i]));
}

static TARGET void
LEVEL(make_codes)(uint64_t *restrict x, const uint8_t *restrict nulls, uint64_t ncodes,
                  uint32_t count)
{
	if (nulls == NULL)
		GBM_FOR_ROWS(x, x[i] | -(uint64_t) (x[i] >= ncodes));
	else
		GBM_FOR_ROWS(x, x[i] | -(uint64_t) (x[i] >= ncodes) | -(uint64_t) nulls[i]);
}

static TARGET void
LEVEL(add_buckets)(uint32_t *restrict cells, const uint64_t *restrict codes, uint32_t null_bucket,
                   uint32_t stride, uint32_t count)
{
	GBM_FOR_ROWS(
		cells, cells[i] + ((uint32_t) codes[i] < null_bucket ? (uint32_t) codes[i] : null_bucket) *
							  stride);
}

static TARGET GbmSummary
LEVEL(summarize)(const uint64_t *codes, uint32_t count)
{
	GbmSummary summary = {0};
	uint64_t least = GBM_NULL_CODE;

	for (size_t i = 0; i < count; i++)
	{
		uint64_t is_known = codes[i] != GBM_NULL_CODE;
		uint64_t code = codes[i] & -is_known;

		summary.count += is_known;
		summary.sum_low += code & UINT32_MAX;
		summary.sum_high += code >> 32;
		summary.max = code > summary.max ? code : summary.max;
		least = codes[i] < least ? codes[i] : least;
	}
	summary.min_complement = ~least;
	return summary;
}

static TARGET void
LEVEL(flag_range)(const uint64_t *codes, uint32_t count, GbmCodeRange range, uint32_t *flags)
{
	for (size_t first = 0; first < count; first += 32)
	{
		uint32_t found = 0;

		for (size_t i = 0; i < 32; i++)
			found |= row_bits[i] &
			         -(uint32_t) (codes[first + i] - range.first <= range.last - range.first);
		flags[first / 32] = found;
	}
}

#endif
