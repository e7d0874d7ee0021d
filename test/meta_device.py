"""torch's meta device, made to stand in for a GPU.

Meta tensors have shapes but no values. Like CUDA's, they cannot be mixed with the CPU's or be
given to NumPy. Models do read lengths and counters, so the values of small tensors are kept aside.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.weak import WeakIdKeyDictionary

aten = torch.ops.aten
MOST_KEPT_VALUES = 1024
# A GPU takes these with tensors of the CPU too.
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
COPIES = (aten._to_copy, aten.copy_)
# These make the CPU wait until a GPU has caught up.
READS = (aten._local_scalar_dense, aten.equal, aten.nonzero, aten.unique_consecutive)


def is_small_count(tensor):
    counts = not (tensor.is_floating_point() or tensor.is_complex()) or tensor.dim() == 0
    return counts and tensor.numel() <= MOST_KEPT_VALUES


class StandInGPU(TorchDispatchMode):
    """Refuses mixed devices, and lists in `waits` each operation that would wait for a GPU."""

    def __init__(self):
        super().__init__()
        self.kept = WeakIdKeyDictionary()
        self.waits = []

    def value(self, tensor):
        if not tensor.is_meta:
            return tensor
        if tensor in self.kept:
            return self.kept[tensor]
        return torch.zeros(tensor.shape, dtype=tensor.dtype)

    def on_cpu(self, function, args, kwargs):
        args, kwargs = tree_map_only(torch.Tensor, self.value, (args, kwargs))
        if "device" in kwargs:
            kwargs["device"] = torch.device("cpu")
        return function(*args, **kwargs)

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        kind = function.overloadpacket
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        on_meta = [x for x in tensors if x.is_meta]
        on_cpu = [x for x in tensors if x.is_cpu and x.dim()]
        target = kwargs.get("device")

        if on_meta and (kind in READS or (kind is aten._to_copy and target == torch.device("cpu"))):
            self.waits.append(str(kind))
            if kind is aten.equal:
                return args[0] is args[1]
            result = self.on_cpu(function, args, kwargs)
            return tree_map_only(torch.Tensor, self.moved, result) if kind in READS else result
        if on_cpu and (on_meta or target == torch.device("meta")):
            if not (kind in COPIES or (kind in INDEXING and args[0].is_meta)):
                raise RuntimeError(f"{function} was given tensors of the CPU and of the device")
            self.waits.append(f"{kind} from the CPU")

        given = args
        if kind in INDEXING and args[0].is_meta:
            given = (args[0], [self.as_index(index) for index in args[1]], *args[2:])
        result = function(*given, **kwargs)
        if isinstance(result, torch.Tensor) and result.is_meta:
            if is_small_count(result) and all(x in self.kept for x in on_meta):
                self.kept[result] = self.on_cpu(function, args, kwargs)
            elif result in self.kept:
                del self.kept[result]
        return result

    def as_index(self, index):
        """A mask decides the shape of what it picks, so its values must be read."""
        if index is None or index.dtype != torch.bool or not index.is_meta:
            return index
        self.waits.append("indexing by a mask")
        return self.kept.get(index, torch.ones(index.shape, dtype=torch.bool))

    def moved(self, tensor):
        result = tensor.to("meta")
        self.kept[result] = tensor
        return result


def allow_autocast(monkeypatch):
    """torch refuses even to turn autocast off for the meta device."""
    autocast = torch.autocast
    is_enabled = torch.is_autocast_enabled
    monkeypatch.setattr(torch, "autocast", lambda _, *args, **kw: autocast("cpu", *args, **kw))
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda *_: is_enabled("cpu"))
