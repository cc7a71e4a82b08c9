"""Short names of tensors: the part of a converter's name that tells one from its neighbours."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onetui.ir.graph import Value

# LiteRT Torch writes a module as its class and then its name: torch.nn.modules.linear.Linear_fc1.
CLASS_AND_NAME = re.compile(r"(?:\w+\.)+_*([A-Z][A-Za-z0-9]*)(?:_(.+))?")
EQUALIZED = "/equalized"  # ends the name of a tensor whose channels the quantizer has rescaled
_ONNX_RESULT = re.compile(r"_output_(\d+)$")
_DOTTED = re.compile(r"[^.]*(?:\.\d+(?![^.]))*\.")  # an index stays with its list: "layers.1."
_NUMBERED = re.compile(r"(?<![V\d])(?<!_v)\d+$")  # but not "MobilenetV2"
_DEEPEST = 24  # shared folders; no real model has as many


def module_names(path: str) -> list[str]:
    """Returns a path's folders without class paths, and without those that the next one repeats."""
    names: list[str] = []
    for name in path.split("/"):
        if found := CLASS_AND_NAME.fullmatch(name):
            name = found[2] or found[1]
            if names and name.isdigit():
                name = f"{names[-1]}.{name}"
        if names and name.startswith(f"{names[-1]}."):  # /layer1/layer1.0/conv1
            names.pop()
        names.append(name)
    return names


def plain_name(name: str) -> str:
    """Returns a name without what converters add: fused ops, class paths and `_output_0`."""
    first, *fused = name.split(";")
    if "/" not in first and not fused:
        return name
    folders = (folder for folder, _ in itertools.groupby(module_names(first)))
    path = _ONNX_RESULT.sub(lambda n: "" if n[1] == "0" else f":{n[1]}", "/".join(folders))
    if path and fused and fused[-1].isdigit():  # the converter counts the tensors of one module
        return f"{path}:{fused[-1]}"
    return path or name


def _folders(path: str) -> list[str]:
    """Returns the folders that a path starts with. Each was followed by one separator."""
    if "/" in path:
        return path.rstrip("/").split("/", _DEEPEST)[:-1]
    folders: list[str] = []
    at = 0
    while len(folders) < _DEEPEST and (found := _DOTTED.match(path, at, len(path) - 1)):
        if path[found.end()].isdigit():
            break
        folders.append(found[0][:-1])
        at = found.end()
    return folders


def _shared_folders(paths: list[list[str]]) -> list[str]:
    """Returns the folders that most paths start with, up to the first with a layer's number."""
    shared: list[str] = []
    total = len(paths)
    while counts := Counter(path[len(shared)] for path in paths if len(path) > len(shared)):
        folder, count = counts.most_common(1)[0]
        if count < 2 or 2 * count <= total:
            break
        paths = [path for path in paths if path[len(shared) :][:1] == [folder]]
        if _NUMBERED.search(folder):
            # Keras numbers the model itself, as in functional_1/conv2d/Conv2D.
            holds_layers = sum(len(path) > 1 for path in paths) >= 0.9 * total
            if shared or not holds_layers or re.search(r"\.\d+$", folder):
                break
        shared.append(folder)
    return shared


class ShortNames:
    """The short names of a model's tensors. They also serve for what passes make of the model.

    A short name is the end of a `plain_name`. If different names would end up equal, the tensor's
    id follows, as in `conv/Relu#12`; but a computed tensor does not give way to a constant.
    """

    def __init__(self, values: Iterable[Value]) -> None:
        computed: dict[str, bool] = {}
        for value in values:
            computed[value.name] = computed.get(value.name, False) or value.constant is None
        paths = {name: plain_name(name).lstrip("/") for name in computed}
        folders = (_folders(path) for name, path in paths.items() if computed[name])
        self._shared = _shared_folders(list(filter(None, folders)))
        self._short = {name: self._unshared(path) or name for name, path in paths.items()}
        claims = {name: (short == name, computed[name]) for name, short in self._short.items()}
        owners: dict[str, list[str]] = {}
        for name, short in self._short.items():
            owners.setdefault(short, []).append(name)
        self._need_id: set[str] = set()
        for names in owners.values():
            if len(names) > 1:
                best, second, *rest = sorted(names, key=claims.__getitem__, reverse=True)
                self._need_id.update(names if claims[best] == claims[second] else (second, *rest))

    def _unshared(self, path: str) -> str:
        for folder, shared in zip(_folders(path), self._shared, strict=False):
            if folder != shared:
                break
            path = path[len(folder) + 1 :]
        return path

    def shorten(self, name: str) -> str:
        """Returns the short form of any name, such as an op's or that of a new tensor."""
        return self._short.get(name) or self._unshared(plain_name(name).lstrip("/")) or name

    def of(self, value: Value) -> str:
        """Returns a tensor's short name, which is empty if it has no name."""
        short = self.shorten(value.name)
        return f"{short}#{value.id}" if value.name in self._need_id else short

    def label(self, value: Value) -> str:
        """Returns a tensor's short name, or else its id."""
        return self.of(value) or str(value)

    def with_id(self, value: Value) -> str:
        return f"{value} {self.of(value)}".rstrip()


def may_be_short_for(key: str, value: Value) -> bool:
    """Whether `key` is the tensor's short name in some model, whatever its other tensors are."""
    key = key.removesuffix(f"#{value.id}")
    names = {plain_name(value.name), plain_name(value.name.removesuffix(EQUALIZED))}
    return bool(key) and any(n == key or n.endswith((f"/{key}", f".{key}")) for n in names)
