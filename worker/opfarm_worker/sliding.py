"""How the windows of a convolution or a pool slide, for the lowering and every translation."""

from dataclasses import dataclass

from opfarm_suites.graph import Step
from opfarm_suites.tensor import Shape


@dataclass(frozen=True)
class Slide:
    """Along one axis: tap t of window w reads place `w * stride + t * dilation` of a padded line.

    Input element i lies at place `before + i * spacing`, which may be before the line or past its end.
    """

    inputs: int
    outputs: int
    taps: int
    stride: int
    dilation: int
    before: int
    after: int
    spacing: int = 1

    @property
    def span(self) -> int:
        """The number of places from a window's first tap to its last."""
        return (self.taps - 1) * self.dilation + 1

    @property
    def reach(self) -> int:
        return (self.outputs - 1) * self.stride + self.span

    @property
    def last(self) -> int:
        return self.before + (self.inputs - 1) * self.spacing

    @property
    def padded(self) -> bool:
        return self.before > 0 or self.last < self.reach - 1 or self.spacing > 1

    @property
    def overhang(self) -> int:
        """The trailing padding that makes the last window whole."""
        return max(0, self.reach - 1 - self.last)

    @property
    def output_padding(self) -> int:
        """How many outputs a transposed convolution has beyond those that its windows and padding give."""
        return self.outputs - ((self.inputs - 1) * self.stride + self.span - self.before - self.after)


def sizes(shape: Shape, layout: str, letters: str) -> Shape:
    return tuple(shape[layout.index(letter)] for letter in letters)


def slides(step: Step, x: Shape, output: Shape, weights: Shape | None = None) -> list[Slide]:
    """Down the rows, and along the columns. A pool has no `weights`."""
    if weights is None:
        layout, taps = step.text("layout"), step.integers("windowDimensions")
    else:
        layout, taps = step.text("inputLayout"), sizes(weights, step.text("filterLayout"), "hw")
    strides, dilations, padding = map(step.integers, ("strides", "dilations", "padding"))
    planes = sizes(x, layout, "hw"), sizes(output, layout, "hw")
    columns = zip(*planes, taps, strides, dilations, padding[::2], padding[1::2], strict=True)
    return [Slide(*values) for values in columns]
