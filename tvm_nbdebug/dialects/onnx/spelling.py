"""Says the same thing another way. These go by the names that ONNX's schemas share, never by the operator."""

from typing import Any

import numpy as np

from tvm_nbdebug.dialects.onnx.dtypes import count_in_integers
from tvm_nbdebug.dialects.onnx.site import Site


def trim(site: Site) -> None:
    """Drop attributes that hold their default, absent inputs at the end, and outputs that nothing reads."""
    for name, value in site.attributes.items():
        if name in site.defaults and site.defaults[name] == value:
            site.set(name, None)
    while site.node.input and not site.node.input[-1]:
        del site.node.input[-1]
    formals = site.schema.outputs if site.schema else []
    optional = [position for position, formal in enumerate(formals) if formal.option.name == "Optional"]
    while (
        len(site.node.output) - 1 in optional[not optional or optional[0] == 0 :]
        and site.node.output[-1] not in site.around.used
    ):
        del site.node.output[-1]


def spell_out(site: Site) -> None:
    """Write out defaults, padding, layout and every axis, and count axes and indices from the front."""
    for name, value in site.defaults.items():
        if name not in site.attributes:
            site.set(name, value)
    count_in_integers(site)
    put_time_first(site)
    data = site.type(site.node.input[0]) if site.node.input else None
    if data and data.shape:
        _padding(site, data.shape)
        _axes(site, len(data.shape))
        _every_axis(site, data.shape)
        _indices(site, data.shape)


def put_time_first(site: Site) -> None:
    """For a recurrent operator with the batch first."""
    if site.attributes.get("layout") != 1:
        return
    site.set("layout", 0)
    for role, position in site.roles.items():
        if not position or role.startswith("initial_"):
            site.node.input[position] = site.before("Transpose", site.node.input[position], perm=[1, 0, 2])
    for position, name in enumerate(list(site.node.output)):
        if name:
            site.after(position, "Transpose", perm=[1, 0, 2] if position else [2, 0, 1, 3])


def _padding(site: Site, shape: tuple[Any, ...]) -> None:
    given, sizes = site.attributes, shape[2:]
    weight = site.type(site.node.input[position]) if (position := site.roles.get("W", site.roles.get("w"))) else None
    kernel: Any = given.get("kernel_shape") or (weight and weight.shape and weight.shape[2:])
    mode, ones = given.get("auto_pad", b"NOTSET"), [1] * len(sizes)
    if mode == b"NOTSET" or not kernel or any(isinstance(size, str) for size in sizes):
        return
    strides, reach = np.array(given.get("strides", ones)), (np.array(kernel) - 1) * given.get("dilations", ones) + 1
    if "output_padding" in site.schema.attributes:  # it scales up
        total = reach - strides + given.get("output_padding", 0)
    else:
        total = (-(-np.array(sizes) // strides) - 1) * strides + reach - sizes
    total = np.maximum(total, 0) * (mode != b"VALID")
    first = total // 2 if mode == b"SAME_UPPER" else total - total // 2
    site.set("auto_pad", None)
    site.set("pads", [*first.tolist(), *(total - first).tolist()])


def _axes(site: Site, rank: int) -> None:
    result = site.type(site.node.output[0])
    if not result or result.shape is None or len(result.shape) > rank:  # they may count the result's axes
        return
    for name in ("axis", "axes"):
        if (axes := site.attributes.get(name)) is not None and np.size(axes):
            site.set(name, np.where(np.less(axes, 0), np.add(axes, rank), axes).tolist())
        elif (axes := site.value(site.roles.get(name))) is not None and (axes < 0).any():
            site.node.input[site.roles[name]] = site.constant(axes % rank)


def _every_axis(site: Site, shape: tuple[Any, ...]) -> None:
    """Inputs that hold a number for each of `axes` get one for every axis, which leaves the others alone."""
    rank, roles = len(shape), site.roles
    neutral = {"scales": [[1] * rank], "sizes": [shape], "pads": [[0] * rank] * 2, "roi": [[0] * rank, [1] * rank]}
    axes = site.attributes.get("axes", site.value(roles.get("axes")))
    lists = {role: site.value(roles[role]) for role in neutral if role in roles}
    is_unknown = any(v is None for v in lists.values()) or ("sizes" in lists and any(isinstance(s, str) for s in shape))
    if axes is None or not lists or is_unknown:
        return
    for role, values in lists.items():
        if values.size:
            full = np.array(neutral[role], values.dtype)
            full[:, axes] = values.reshape(len(full), -1)
            site.node.input[roles[role]] = site.constant(full.ravel())
    site.set("axes", None)
    if "axes" in roles:
        del site.node.input[roles["axes"] :]


def _indices(site: Site, shape: tuple[Any, ...]) -> None:
    indices, axis = site.value(site.roles.get("indices")), site.attributes.get("axis")
    if indices is not None and site.roles["indices"] and axis is not None and isinstance(shape[axis], int):
        site.node.input[site.roles["indices"]] = site.constant(np.where(indices < 0, indices + shape[axis], indices))
