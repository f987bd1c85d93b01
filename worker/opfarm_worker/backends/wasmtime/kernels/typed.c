// The kernels of one data type. The build compiles this file once for each, and names it RUN.
#include "convert.h"
#include "fold.h"
#include "indexing.h"
#include "map.h"
#include "matmul.h"

void RUN(const Step *step) {
    switch (step->primitive) {
    case MAP: return map(step);
    case CONVERT: return convert(step);
    case IOTA: return iota(step);
    case REDUCE: return reduce(step);
    case SCAN: return scan(step);
    case MAT_MUL: return mat_mul(step);
    case GATHER: return gather(step);
    case SCATTER: return scatter(step);
    case REINTERPRET: return reinterpret(step);
    }
}
