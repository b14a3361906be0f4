/*
 * engine.c
 *	  Puts the CPU engine behind the engine interface.
 */
#include "engine/cpu/engine.h"

static GbmStatus
evaluate_baseline(GbmEngine *engine, GbmHost *host, const GbmRequest *request, GbmResult *result)
{
	return gbm_cpu_evaluate(engine, host, gbm_simd(GBM_SIMD_BASELINE), request, result);
}

static GbmStatus
evaluate_avx2(GbmEngine *engine, GbmHost *host, const GbmRequest *request, GbmResult *result)
{
	return gbm_cpu_evaluate(engine, host, gbm_simd(GBM_SIMD_AVX2), request, result);
}

static GbmStatus
evaluate_avx512(GbmEngine *engine, GbmHost *host, const GbmRequest *request, GbmResult *result)
{
	return gbm_cpu_evaluate(engine, host, gbm_simd(GBM_SIMD_AVX512), request, result);
}

bool
gbm_cpu_engine_init_level(GbmEngine *engine, GbmSimdLevel level)
{
	if (gbm_simd(level) == NULL)
		return false;

	engine->rank = gbm_cpu_rank;
	engine->encode = gbm_cpu_encode;
	if (level == GBM_SIMD_AVX512)
		engine->evaluate = evaluate_avx512;
	else if (level == GBM_SIMD_AVX2)
		engine->evaluate = evaluate_avx2;
	else
		engine->evaluate = evaluate_baseline;
	engine->message[0] = '\0';
	return true;
}

void
gbm_cpu_engine_init(GbmEngine *engine)
{
	if (!gbm_cpu_engine_init_level(engine, GBM_SIMD_AVX512) &&
	    !gbm_cpu_engine_init_level(engine, GBM_SIMD_AVX2))
		gbm_cpu_engine_init_level(engine, GBM_SIMD_BASELINE);
}
