/* SPDX-License-Identifier: BSD-2-Clause */
/* The table of features. Their measures are added to a profile in this order. */
#include "feature.h"

extern const struct lg_feature_ops lg_counters_feature, lg_parallel_feature, lg_blocks_feature,
    lg_sampling_feature;

const struct lg_feature_ops *const lg_features[] = {
    &lg_counters_feature, &lg_parallel_feature, &lg_blocks_feature, &lg_sampling_feature, nullptr,
};
