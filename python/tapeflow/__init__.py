"""Learns a flow from one distribution to another.

model = tapeflow.fit(df)
model.sample(1000, given={"age": (30, 40)}, seed=1)
"""

from ._core import version as __version__
from ._evaluate import evaluate
from ._fit import fit
from ._model import Model, load

__all__ = ["Model", "__version__", "evaluate", "fit", "load"]
