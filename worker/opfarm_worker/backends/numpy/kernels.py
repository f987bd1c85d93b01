"""What the primitives need beyond one ufunc. Repro scripts hold the source of those that they call.

So each function stands alone, and uses no other name of this module than `np`.
"""

import numpy as np


def copy(x: np.ndarray, out: np.ndarray) -> None:
    np.copyto(out, x, casting="unsafe")


def reinterpret(x: np.ndarray, out: np.ndarray) -> None:
    np.copyto(out.view(f"u{out.itemsize}"), x.view(f"u{x.itemsize}"), casting="unsafe")


def select(condition: np.ndarray, if_true: np.ndarray, if_false: np.ndarray, out: np.ndarray) -> None:
    np.copyto(out, np.where(condition, if_true, if_false))


def compare(test: np.ufunc, *operands: np.ndarray, out: np.ndarray) -> None:
    test(*operands, out=out.view(np.bool_))


def special(name: str, x: np.ndarray, out: np.ndarray) -> None:
    import scipy.special

    # scipy has no float16 loop. Going through float32 is what numpy's own float16 functions do.
    getattr(scipy.special, name)(x, out=out, dtype=np.float32)


def truncated_divide(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    # numpy rounds down, which is the same as truncating once the remainder is gone.
    np.floor_divide(a - np.fmod(a, b), b, out=out)


def truncated_power(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    # numpy refuses negative exponents. They give a fraction, truncated to 0, unless the base is 1 or -1.
    np.power(a, np.where(b < 0, b & 1, b), out=out)
    out[(b < 0) & (np.abs(a) != 1)] = 0


def iota(out: np.ndarray) -> None:
    out[:] = np.arange(out.size, dtype=np.int32)


def gather(source: np.ndarray, indices: np.ndarray, out: np.ndarray) -> None:
    np.take(source, indices, out=out)


def scatter(source: np.ndarray, indices: np.ndarray, out: np.ndarray) -> None:
    out[indices] = source


def fold(ufunc: np.ufunc, x: np.ndarray, shape: tuple[int, int, int], chunk: int, out: np.ndarray) -> None:
    results = out.reshape(shape[0], -1, shape[2])
    for run, start in enumerate(range(0, shape[1], chunk)):
        terms = x.reshape(shape)[:, start : start + chunk]
        if x.dtype == np.float16 and ufunc in (np.add, np.multiply):
            # numpy's `reduce` keeps a float32 accumulator along some axes; `accumulate` rounds at every step.
            results[:, run] = ufunc.accumulate(terms, axis=1)[:, -1]
        else:
            # A sum from -0 is a sum from its first element, but grouped as `np.sum` groups it.
            initial = -0.0 if ufunc is np.add else None
            ufunc.reduce(terms, axis=1, dtype=x.dtype, out=results[:, run], initial=initial)


def scan(x: np.ndarray, shape: tuple[int, int, int], chunk: int, out: np.ndarray) -> None:
    for start in range(0, shape[1], chunk):
        run = np.s_[:, start : start + chunk]
        np.add.accumulate(x.reshape(shape)[run], axis=1, dtype=x.dtype, out=out.reshape(shape)[run])


def matmul(left: np.ndarray, right: np.ndarray, chunk: int, out: np.ndarray) -> None:
    batch, m, length = left.shape
    partials = out.reshape(batch, -1, m, right.shape[2])
    for run, start in enumerate(range(0, length, chunk)):
        a, b, product = left[:, :, start : start + chunk], right[:, start : start + chunk], partials[:, run]
        # numpy's float16 `matmul` keeps a float32 accumulator. Loop over whichever is shorter: k, or rows.
        if a.dtype != np.float16:
            np.matmul(a, b, out=product)
        elif a.shape[2] <= batch * m:
            np.multiply(a[:, :, :1], b[:, :1], out=product)
            for k in range(1, a.shape[2]):
                product += a[:, :, k : k + 1] * b[:, k : k + 1]
        else:
            for item, row in np.ndindex(batch, m):
                product[item, row] = np.add.accumulate(a[item, row, :, np.newaxis] * b[item])[-1]
