"""The linear tube filter. docs/guarantee.md states and proves its guarantee."""

from safeflie.filters.protocol import MakeFilter
from safeflie.filters.tube.filter import TubeFilter

FILTER: MakeFilter = TubeFilter
