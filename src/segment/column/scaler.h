/*
 * scaler.h
 *	  Choosing a numeric column's scaling (scaling.h) from its values, and turning them into keys.
 */
#ifndef GBM_SCALER_H
#define GBM_SCALER_H

#include "segment/column/pieces.h"
#include "segment/scaling.h"
#include "storage/bundle.h"

/*
 * If the scaling is used, this puts keys in the slots that hold a value, frees the images, and
 * writes the strays.  If it is declined, nothing has changed.
 */
extern GbmScaling gbm_scale_column(const GbmKeyType *type, GbmPieces *pieces,
                                   GbmBundleWriter *writer);

#endif
