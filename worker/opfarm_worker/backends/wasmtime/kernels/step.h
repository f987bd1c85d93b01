// A primitive, as steps.py writes it into memory. primitives.py says what each one means.
#pragma once

#include <stdint.h>

enum { MAX_RANK = 8, MAX_VIEWS = 4 };

// These three are in the order of their namesakes in Python.
typedef enum { MAP, CONVERT, IOTA, REDUCE, SCAN, MAT_MUL, GATHER, SCATTER, REINTERPRET } Primitive;
typedef enum { FLOAT32, FLOAT16, INT32, UINT32, INT64, UINT64, INT8, UINT8 } DType;
typedef enum {
    COPY, SELECT, ADD, SUB, MUL, DIV, POW, MAX, MIN, NEG, ABS, SIGN,
    EQUAL, LESS, LESS_EQUAL, IS_NAN, IS_INFINITE,
    FLOOR, CEIL, ROUND_EVEN, SQRT, EXP, EXPM1, LOG, LOG1P, SIN, COS, TAN, TANH, ERF, ERFC,
} Function;

typedef struct {
    void *first;  // the element whose indices are all 0
    DType dtype;
    int32_t rank;
    int32_t shape[MAX_RANK];
    int32_t strides[MAX_RANK];  // in elements
} View;

typedef struct {
    Primitive primitive;
    DType dtype;  // whose kernels run it
    Function function;
    int32_t chunk;
    int32_t operand_count;
    View out;
    View operands[MAX_VIEWS - 1];
} Step;

static inline int32_t smaller(int32_t a, int32_t b) { return a < b ? a : b; }
