/*
 * simd.c
 *	  Compiles the loops of simd_loops.h for each level, and tells which levels can run.
 *
 * Only single functions are compiled for wider vectors, so the library runs on any processor.
 */
#include "engine/cpu/simd.h"

#include "engine/prefetch.h"
#include "engine/wah.h"

/* Vectors may lie anywhere in an array of words. */
#define VECTOR_OF(nbytes) __attribute__((vector_size(nbytes), aligned(4), may_alias))

/* The rows of one group, one in each lane. */
static const uint32_t row_bits[32] = {
	1u << 0,  1u << 1,  1u << 2,  1u << 3,  1u << 4,  1u << 5,  1u << 6,  1u << 7,
	1u << 8,  1u << 9,  1u << 10, 1u << 11, 1u << 12, 1u << 13, 1u << 14, 1u << 15,
	1u << 16, 1u << 17, 1u << 18, 1u << 19, 1u << 20, 1u << 21, 1u << 22, 1u << 23,
	1u << 24, 1u << 25, 1u << 26, 1u << 27, 1u << 28, 1u << 29, 1u << 30, 1u << 31};

#define LEVEL(name) name##_baseline
#define TARGET
#define LANES 4u
#define GROUPS_PER_DECODED_ROW 6
typedef uint32_t Vector_baseline VECTOR_OF(16);

static inline bool
any_baseline(Vector_baseline v)
{
	return (v[0] | v[1] | v[2] | v[3]) != 0;
}

static inline Vector_baseline
popcount_baseline(Vector_baseline v)
{
	v -= (v >> 1) & 0x55555555u;
	v = (v & 0x33333333u) + ((v >> 2) & 0x33333333u);
	v = (v + (v >> 4)) & 0x0F0F0F0Fu;
	v += v >> 8;
	return (v + (v >> 16)) & 0x3Fu;
}

/* The compiler would call a function for its own. */
static inline uint32_t
count_word_baseline(uint32_t word)
{
	word -= (word >> 1) & 0x55555555u;
	word = (word & 0x33333333u) + ((word >> 2) & 0x33333333u);
	return ((word + (word >> 4)) & 0x0F0F0F0Fu) * 0x01010101u >> 24;
}

static inline uint32_t
compress_baseline(uint32_t *out, Vector_baseline v, uint32_t lanes)
{
	uint32_t count = 0;

	if ((lanes & 7) == 7)
	{
		*(Vector_baseline *) out = v;
		return 3 + (lanes >> 3);
	}
	for (uint32_t i = 0; i < LANES; i++)
	{
		out[count] = v[i];
		count += (lanes >> i) & 1;
	}
	return count;
}

static inline uint32_t
true_lanes_baseline(Vector_baseline v)
{
	return v[0] >> 31 | v[1] >> 31 << 1 | v[2] >> 31 << 2 | v[3] >> 31 << 3;
}

static inline void
zip_baseline(Vector_baseline a, Vector_baseline b, Vector_baseline *out)
{
	out[0] = (Vector_baseline){a[0], b[0], a[1], b[1]};
	out[1] = (Vector_baseline){a[2], b[2], a[3], b[3]};
}

static inline Vector_baseline
gather_baseline(const uint32_t *words, Vector_baseline at)
{
	return (Vector_baseline){words[at[0]], words[at[1]], words[at[2]], words[at[3]]};
}

static inline uint32_t
deposit_baseline(uint32_t bits, uint32_t mask)
{
	uint32_t spread = 0;

	if (mask == GBM_LITERAL_MASK)
		return bits & mask;
	for (; mask != 0; mask &= mask - 1, bits >>= 1)
		spread |= mask & -mask & -(bits & 1);
	return spread;
}

#include "engine/cpu/simd_loops.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define LEVEL(name) name##_avx2
#define TARGET __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define LANES 8u
#define GROUPS_PER_DECODED_ROW 16
typedef uint32_t Vector_avx2 VECTOR_OF(32);

static inline TARGET bool
any_avx2(Vector_avx2 v)
{
	return !_mm256_testz_si256((__m256i) v, (__m256i) v);
}

/* Looks up each half of each byte, and adds up the bytes of every two lanes in the first. */
static inline TARGET Vector_avx2
popcount_avx2(Vector_avx2 v)
{
	const __m256i table =
		_mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
	__m256i low = _mm256_shuffle_epi8(table, (__m256i) (v & 0x0F0F0F0Fu));
	__m256i high = _mm256_shuffle_epi8(table, (__m256i) ((v >> 4) & 0x0F0F0F0Fu));

	return (Vector_avx2) _mm256_sad_epu8(_mm256_add_epi8(low, high), _mm256_setzero_si256());
}

/* For each set of eight lanes, their numbers side by side, in four bits each. */
#define LANE(set, i) (((set) >> (i) &1u) * (i) << 4 * __builtin_popcount((set) % (1u << (i))))
#define LIST(s)                                                                                    \
	(LANE(s, 1) | LANE(s, 2) | LANE(s, 3) | LANE(s, 4) | LANE(s, 5) | LANE(s, 6) | LANE(s, 7))
#define LISTS_4(s) LIST(s), LIST((s) + 1), LIST((s) + 2), LIST((s) + 3)
#define LISTS_16(s) LISTS_4(s), LISTS_4((s) + 4), LISTS_4((s) + 8), LISTS_4((s) + 12)
#define LISTS_64(s) LISTS_16(s), LISTS_16((s) + 16), LISTS_16((s) + 32), LISTS_16((s) + 48)

static const uint32_t lane_lists[256] = {LISTS_64(0u), LISTS_64(64u), LISTS_64(128u),
                                         LISTS_64(192u)};

static inline TARGET uint32_t
compress_avx2(uint32_t *out, Vector_avx2 v, uint32_t lanes)
{
	Vector_avx2 order = lane_lists[lanes] >> (Vector_avx2){0, 4, 8, 12, 16, 20, 24, 28};

	*(Vector_avx2 *) out = (Vector_avx2) _mm256_permutevar8x32_epi32((__m256i) v, (__m256i) order);
	return (uint32_t) __builtin_popcount(lanes);
}

static inline TARGET uint32_t
true_lanes_avx2(Vector_avx2 v)
{
	return (uint32_t) _mm256_movemask_ps((__m256) v);
}

static inline TARGET void
zip_avx2(Vector_avx2 a, Vector_avx2 b, Vector_avx2 *out)
{
	__m256i low = _mm256_unpacklo_epi32((__m256i) a, (__m256i) b);
	__m256i high = _mm256_unpackhi_epi32((__m256i) a, (__m256i) b);

	out[0] = (Vector_avx2) _mm256_permute2x128_si256(low, high, 0x20);
	out[1] = (Vector_avx2) _mm256_permute2x128_si256(low, high, 0x31);
}

static inline TARGET Vector_avx2
gather_avx2(const uint32_t *words, Vector_avx2 at)
{
	return (Vector_avx2) _mm256_i32gather_epi32((const int *) words, (__m256i) at, 4);
}

#define count_word_avx2 (uint32_t) _mm_popcnt_u32
#define deposit_avx2 _pdep_u32

#include "engine/cpu/simd_loops.h"

#define LEVEL(name) name##_avx512
#define TARGET __attribute__((target("avx512f,avx512dq,avx512vpopcntdq,bmi,bmi2,popcnt")))
#define LANES 16u
#define GROUPS_PER_DECODED_ROW 24
typedef uint32_t Vector_avx512 VECTOR_OF(64);

static inline TARGET bool
any_avx512(Vector_avx512 v)
{
	return _mm512_test_epi32_mask((__m512i) v, (__m512i) v) != 0;
}

static inline TARGET Vector_avx512
popcount_avx512(Vector_avx512 v)
{
	return (Vector_avx512) _mm512_popcnt_epi32((__m512i) v);
}

static inline TARGET uint32_t
compress_avx512(uint32_t *out, Vector_avx512 v, uint32_t lanes)
{
	_mm512_storeu_si512(out, _mm512_maskz_compress_epi32((__mmask16) lanes, (__m512i) v));
	return (uint32_t) __builtin_popcount(lanes);
}

static inline TARGET uint32_t
true_lanes_avx512(Vector_avx512 v)
{
	return _mm512_movepi32_mask((__m512i) v);
}

static inline TARGET void
zip_avx512(Vector_avx512 a, Vector_avx512 b, Vector_avx512 *out)
{
	Vector_avx512 low = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};

	out[0] = (Vector_avx512) _mm512_permutex2var_epi32((__m512i) a, (__m512i) low, (__m512i) b);
	out[1] =
		(Vector_avx512) _mm512_permutex2var_epi32((__m512i) a, (__m512i) (low + 8), (__m512i) b);
}

static inline TARGET Vector_avx512
gather_avx512(const uint32_t *words, Vector_avx512 at)
{
	return (Vector_avx512) _mm512_i32gather_epi32((__m512i) at, words, 4);
}

#define count_word_avx512 (uint32_t) _mm_popcnt_u32
#define deposit_avx512 _pdep_u32

#include "engine/cpu/simd_loops.h"
#endif

const GbmSimd *
gbm_simd(GbmSimdLevel level)
{
#if defined(__x86_64__)
	bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
	                __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");

	if (level == GBM_SIMD_AVX2 && has_avx2)
		return &loops_avx2;
	if (level == GBM_SIMD_AVX512 && has_avx2 && __builtin_cpu_supports("avx512f") &&
	    __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vpopcntdq"))
		return &loops_avx512;
#endif
	return level == GBM_SIMD_BASELINE ? &loops_baseline : NULL;
}

const GbmSimd *
gbm_simd_widest(void)
{
	const GbmSimd *loops = NULL;

	for (int level = GBM_SIMD_LEVELS - 1; loops == NULL; level--)
		loops = gbm_simd((GbmSimdLevel) level);
	return loops;
}
