/* Example ports of the driver, for the two wrappers. Change them to suit your system. */
#ifndef MLP_PORTS_H
#define MLP_PORTS_H

#include "mlp_driver.h"
#include "mlp_model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* For mlp_axil_core, whose registers are mapped at base. It polls, and leaves the interrupt off. */
mlp_port mlp_axil_port(void *base);

/* For mlp_dma_core. Fill in the first three members, and keep it in memory that the DMA engine can reach. */
typedef struct {
    void *base;   /* of the registers */
    void *engine; /* yours, passed to exchange */
    /* Starts receiving one packet, sends the sample as another, and waits. It flushes and invalidates any cache.
       Returns the bytes received, or 0 if none came in time. */
    size_t (*exchange)(void *engine, const uint8_t *sample, size_t sample_bytes, uint8_t *result, size_t result_room);

    size_t sample_bytes, result_bytes, taken_bytes;
    uint8_t sample[MLP_INPUTS * MLP_INPUT_BYTES];
    uint8_t result[(MLP_OUTPUTS + 1) * 2];
} mlp_dma;

mlp_port mlp_dma_port(mlp_dma *dma);

#ifdef __cplusplus
}
#endif

#endif
