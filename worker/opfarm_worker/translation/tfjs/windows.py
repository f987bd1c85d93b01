"""The padding of sliding windows, in tfjs's terms."""

from opfarm_worker.sliding import Slide


def padding_of(axes: list[Slide]) -> str | list[tuple[int, int]]:
    """By name where it has one, since those are the paths that models take.

    The end gets just enough for the last window, which also stands for rounding up.
    """
    if not any(slide.before or slide.overhang for slide in axes):
        return "valid"
    if all(map(_is_same, axes)):
        return "same"
    return [(0, 0), *((slide.before, slide.overhang) for slide in axes), (0, 0)]


def _is_same(slide: Slide) -> bool:
    is_centred = slide.before == (slide.before + slide.overhang) // 2
    return is_centred and slide.outputs == -(-slide.inputs // slide.stride)
