/*
 * engine.h
 *	  The CPU engine's three jobs, and a way for tests to choose its vector instructions.
 */
#ifndef GBM_CPU_ENGINE_H
#define GBM_CPU_ENGINE_H

#include "engine/cpu/simd.h"

/* As gbm_cpu_engine_init(), which takes the best level.  False if the processor lacks this one. */
extern bool gbm_cpu_engine_init_level(GbmEngine *engine, GbmSimdLevel level);

extern GbmStatus gbm_cpu_rank(GbmEngine *engine, GbmHost *host, const GbmValues *values,
                              GbmRanking *ranking);
extern GbmStatus gbm_cpu_encode(GbmEngine *engine, GbmHost *host, const GbmCodes *codes);
extern GbmStatus gbm_cpu_evaluate(GbmEngine *engine, GbmHost *host, const GbmSimd *simd,
                                  const GbmRequest *request, GbmResult *result);

#endif
