// Convert and Reinterpret, into this data type. The build makes a cast from float to integer saturate.
#pragma once

#include "arithmetic.h"
#include "step.h"

// An integer reaches float16 by way of float32. That rounds only once: what float32 cannot hold
// exactly is far beyond float16's range.
#define FROM(Source)                                                                            \
    for (int32_t i = 0; i < count; i++) out[i] = canonical((Value)((const Source *)source)[i]); \
    return

static void convert(const Step *step) {
    Stored *restrict out = step->out.first;
    const void *source = step->operands[0].first;
    int32_t count = step->out.shape[0];
    switch (step->operands[0].dtype) {
    case FLOAT32: FROM(float);
    case FLOAT16: FROM(__fp16);
    case INT32: FROM(int32_t);
    case UINT32: FROM(uint32_t);
    case INT64: FROM(int64_t);
    case UINT64: FROM(uint64_t);
    case INT8: FROM(int8_t);
    case UINT8: FROM(uint8_t);
    }
}

#define BITS_FROM(Source)                                                     \
    for (int32_t i = 0; i < count; i++) out[i] = ((const Source *)source)[i]; \
    return

static void reinterpret(const Step *step) {
    Bits *restrict out = step->out.first;
    const void *source = step->operands[0].first;
    int32_t count = step->out.shape[0];
    switch (step->operands[0].dtype) {
    case INT8: case UINT8: BITS_FROM(uint8_t);
    case FLOAT16: BITS_FROM(uint16_t);
    case FLOAT32: case INT32: case UINT32: BITS_FROM(uint32_t);
    default: __builtin_trap();  // the type has more than 32 bits
    }
}
