#include "mlp_predict.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "mlp_constants.h"

#if DBL_MANT_DIG < 53
#error "With a shorter double, inputs near a tie would round differently from the reference."
#endif

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The quantiser that the model was trained with, if it has one on its inputs. */
static double quantised(double value, size_t place) {
#ifdef MLP_GRID_ROUND
#define GRID(name) mlp_grid_##name[place % COUNT(mlp_grid_##name)]
    const double position = value / GRID(step) + GRID(lead), levels = GRID(high) - GRID(low) + 1;
    double level = MLP_GRID_ROUND(position);
    if (MLP_GRID_WRAPS) level -= floor((level - GRID(low)) / levels) * levels;
    value = (fmin(fmax(level, GRID(low)), GRID(high)) - GRID(zero)) * GRID(worth);
#endif
    (void)place;
    return value;
}

int mlp_to_inputs(const double features[MLP_INPUTS], uint16_t inputs[MLP_INPUTS]) {
    for (size_t at = 0; at < MLP_INPUTS; ++at) {
        if (!isfinite(features[at])) return MLP_NOT_A_NUMBER;
        /* volatile keeps the compiler from fusing the multiplication with the subtraction. */
        const volatile double scaled = features[at] * MLP_FEATURE_SCALE;
        const double value = (scaled - mlp_offsets[at % COUNT(mlp_offsets)]) / mlp_divisors[at % COUNT(mlp_divisors)];
        /* Features may come a channel at a time, and the core takes a pixel at a time. */
        const size_t pixels = MLP_INPUTS / MLP_FEATURE_PLANES, place = at % pixels * MLP_FEATURE_PLANES + at / pixels;
        const double steps = rint(quantised(value, place) / MLP_INPUT_SCALE) + MLP_INPUT_ZERO;
        inputs[place] = (uint16_t)(int32_t)fmin(fmax(steps, MLP_INPUT_LOW), MLP_INPUT_HIGH);
    }
    return MLP_OK;
}

static void apply_head(double values[MLP_OUTPUTS], double largest) {
    double total = 0;
    for (size_t at = 0; at < MLP_OUTPUTS; ++at) total += exp(values[at] - largest);
    for (size_t at = 0; at < MLP_OUTPUTS; ++at) {
        values[at] = values[at] - largest - log(total);
        if (MLP_SOFTMAX) values[at] = exp(values[at]);
    }
}

size_t mlp_from_outputs(const uint16_t outputs[MLP_OUTPUTS], double values[MLP_OUTPUTS]) {
    size_t best = 0;
    for (size_t at = 0; at < MLP_OUTPUTS; ++at) {
        const int32_t integer = outputs[at] - (MLP_OUTPUTS_SIGNED && outputs[at] >> 15 ? 65536 : 0);
        values[at] = (integer - MLP_OUTPUT_ZERO) * MLP_OUTPUT_SCALE;
#if MLP_HAS_OUTPUT_SCALING
        const volatile double scaled = values[at] * mlp_output_scales[at];
        values[at] = scaled + mlp_output_offsets[at];
#endif
        if (values[at] > values[best]) best = at;
    }
    const size_t class_index = MLP_OUTPUTS == 1 ? values[0] > MLP_VALUE_THRESHOLD : best;
    if (MLP_SOFTMAX || MLP_LOG_SOFTMAX) apply_head(values, values[best]);
    return class_index;
}

int mlp_predict(const mlp_port *port, const double features[MLP_INPUTS], double values[MLP_OUTPUTS],
                size_t *class_index) {
    uint16_t inputs[MLP_INPUTS], outputs[MLP_OUTPUTS], largest;
    int status = mlp_to_inputs(features, inputs);
    if (status == MLP_OK) status = mlp_run(port, inputs, MLP_INPUTS, outputs, MLP_OUTPUTS, &largest);
    if (status == MLP_OK) *class_index = mlp_from_outputs(outputs, values);
    return status;
}

const char *mlp_class_name(size_t class_index) {
    return class_index < COUNT(mlp_class_names) ? mlp_class_names[class_index] : NULL;
}

int mlp_self_test(const mlp_port *port) {
    for (size_t sample = 0; sample < COUNT(mlp_test_features); ++sample) {
        uint16_t inputs[MLP_INPUTS], outputs[MLP_OUTPUTS], largest;
        if (mlp_to_inputs(mlp_test_features[sample], inputs) || memcmp(inputs, mlp_test_inputs[sample], sizeof inputs)) {
            return MLP_WRONG_ANSWER;
        }
        const int status = mlp_run(port, inputs, MLP_INPUTS, outputs, MLP_OUTPUTS, &largest);
        if (status != MLP_OK) return status;
        if (memcmp(outputs, mlp_test_outputs[sample], sizeof outputs)) return MLP_WRONG_ANSWER;
    }
    return MLP_OK;
}
