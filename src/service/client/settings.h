/*
 * settings.h
 *	  The settings that choose a device and shape the service.
 */
#ifndef GBM_GPU_SETTINGS_H
#define GBM_GPU_SETTINGS_H

#include "service/protocol/control.h"

typedef enum GbmDeviceSetting
{
	GBM_DEVICE_AUTO,
	GBM_DEVICE_GPU,
	GBM_DEVICE_CPU
} GbmDeviceSetting;

extern int gbm_device_setting;       /* GbmDeviceSetting */
extern int gbm_query_threads;        /* the most for one call; 0 keeps it in the backend */
extern int gbm_threads_threshold_kb; /* a call that reads less stays there too */
extern int gbm_service_simulates;    /* runs the CPU engine in place of each card */
extern int gbm_service_fault;        /* GbmFault */
extern int gbm_service_timeout_ms;   /* as GbmServiceSettings.timeout_ms */

/* Defines the settings of this folder.  For _PG_init(). */
extern void gbm_service_define_settings(void);

/* The settings that a service is given, as they stand in this process. */
extern void gbm_service_settings(GbmService service, GbmServiceSettings *settings);

#endif
