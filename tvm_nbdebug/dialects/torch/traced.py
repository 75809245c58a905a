"""PyTorch's outputs for a model that was traced and not exported. The values inside it cannot be had."""

from typing import Any

import torch

from tvm_nbdebug.dialects.torch.nodes import to_torch
from tvm_nbdebug.trial.arrays import arrays_in
from tvm_nbdebug.trial.reference import Values

NAME = f"PyTorch {torch.__version__}"


def traced_outputs(model: Any, feed: Values) -> list[Any]:
    """Only for a trial, since it moves the model to the CPU."""
    torch.set_num_threads(1)  # its thread pool does not survive a fork
    with torch.no_grad():
        return list(arrays_in(model.cpu()(*map(to_torch, feed.values()))))
