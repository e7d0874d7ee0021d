"""A generator behind a NumPy interface, and the one that ONNX Runtime provides."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from espnet_cisbwe.dsp.bandwidth import FULL_BAND_HZ, FULL_SHARE
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.controls import Controls
from espnet_cisbwe.io.model_files import GRAPH_FILE, ModelFiles, archive_has, archive_member
from espnet_cisbwe.threads import available_threads

# Under this key a graph's metadata holds its ModelFacts and its `input_fs`.
METADATA_KEY = "espnet_cisbwe"
# A model that runs at any rate does a third of the work for an output at this rate or below.
WIDEBAND_FS = 16000
# The graphs are too small to keep more threads than this busy.
MOST_THREADS = 4

_ERRORS_ONLY = 3
# A measured cut-off may be this much above the true one.
_MEASUREMENT_ERROR = 1.03
# A causal graph is fastest while its activations fit in the cache. Any other must compute
# its context again for each chunk, and so does best with long ones.
_CAUSAL_CHUNK_SECONDS = 3.0
OVERLAPPING_CHUNK_SECONDS = 20.0


@dataclass(frozen=True)
class ModelFacts:
    """What running a generator needs to know of it.

    Attributes:
        fs: The sampling rate at which it runs.
        hop: As in `Generator`.
        look_ahead: As in `Generator`.
        causal: Whether it carries its past as a state.
        cutoffs: The lowest and highest cut-off that it was trained on, in Hz.
        follows: Whether it finds the band by itself and can remove noise.
        leaky: Whether it learnt from inputs that torchaudio's resampler had brought to `fs`.
            It then relies on what that resampler lets through above the cut-off.
    """

    fs: int
    hop: int
    look_ahead: int
    causal: bool
    cutoffs: tuple[float, float]
    follows: bool = False
    leaky: bool = False

    def full_band(self, output_fs: int) -> float:
        """Return the cut-off in Hz from which nothing is added, for output at this rate."""
        # Two thirds of a model's band is whole enough, if the model never learnt to add to that.
        beyond_the_model = max(_MEASUREMENT_ERROR * self.cutoffs[1], self.fs / 3)
        if self.follows:
            beyond_the_model = FULL_BAND_HZ
        return min(beyond_the_model, FULL_SHARE * output_fs / 2)


class Stepped(NamedTuple):
    """What a causal generator makes of a block.

    Attributes:
        wave: (channels, samples), `look_ahead` samples late.
        state: To be passed back with the next block.
        heard: From a generator that follows the band, (channels, frames, 3) for a `Tally`.
    """

    wave: np.ndarray
    state: Any
    heard: np.ndarray | None = None


class Engine(ABC):
    """Runs a generator on float32 waves of shape (channels, samples), at the model's rate.

    Attributes:
        chunk_seconds: How much audio at a time it runs fastest on.
        likes_batches: Whether short files should be padded and run together.
    """

    facts: ModelFacts
    chunk_seconds: float
    likes_batches = False

    @abstractmethod
    def whole(self, wave: np.ndarray, cutoff: np.ndarray) -> np.ndarray:
        """Extend a recording of any length from `cutoff` (channels,), in Hz."""

    @abstractmethod
    def step(self, wave: np.ndarray, controls: Controls, state: Any) -> Stepped:
        """Give a causal generator whole hops, and its last state or None at the start."""


def wideband_graph(graph: Path) -> Path:
    """Return where a graph's twin for WIDEBAND_FS lies."""
    return graph.with_stem(f"{graph.stem}_{WIDEBAND_FS}")


class OnnxEngine(Engine):
    """Runs an exported graph on the CPU, without torch.

    Args:
        weights: For a graph that was exported without its weights, the safetensors file.
        content: The graph's bytes, if they are already in memory. `graph` then only names it.
    """

    def __init__(
        self,
        graph: Path,
        threads: int | None = None,
        weights: Path | None = None,
        content: bytes | None = None,
    ) -> None:
        # A copy is made from these, so it works where the files are missing or have changed.
        self._graph = content or graph.read_bytes()
        self._weights = {weights.name: weights.read_bytes()} if weights else {}
        self._threads = threads
        try:
            self._session = self._open_session()
            facts = json.loads(self._session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        except Exception:  # ONNX Runtime's errors share no base class.
            raise InputError(f"{graph} is not a model that espnet_cisbwe exported") from None
        if facts.pop("input_fs") != facts["fs"]:
            raise InputError(f"{graph} has a resampler built in; export it without an input rate")
        self.facts = ModelFacts(**facts)
        self.chunk_seconds = OVERLAPPING_CHUNK_SECONDS
        if self.facts.causal:
            self.chunk_seconds = _CAUSAL_CHUNK_SECONDS

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the session, which cannot be pickled."""
        return {name: value for name, value in vars(self).items() if name != "_session"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._session = self._open_session()

    def _open_session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads or min(available_threads(), MOST_THREADS)
        options.log_severity_level = _ERRORS_ONLY
        # Between runs, spinning threads would take the cores from reading and resampling.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        for name, content in self._weights.items():
            options.add_external_initializers_from_files_in_memory(
                [name], [content], [len(content)]
            )
        return onnxruntime.InferenceSession(self._graph, options, ["CPUExecutionProvider"])

    def whole(self, wave: np.ndarray, cutoff: np.ndarray) -> np.ndarray:
        return self._session.run(["extended"], {"wave": wave, "cutoff": cutoff})[0]

    def step(self, wave: np.ndarray, controls: Controls, state: Any) -> Stepped:
        inputs = {"wave": wave, "cutoff": controls.cutoff, "lag": np.zeros((), np.int64)}
        if self.facts.follows:
            inputs |= controls._asdict()
        if state is not None:
            inputs["state"] = state
        return Stepped(*self._session.run(None, inputs))


def graph_engine(files: ModelFiles, wideband: bool, threads: int | None) -> OnnxEngine:
    """Open a model's graph or, for `wideband` output, its twin if it has one."""
    graph = files.graph
    assert graph is not None
    if graph.suffix.lower() == ".zip":
        twin = wideband_graph(Path(GRAPH_FILE)).name
        member = twin if wideband and archive_has(graph, twin) else GRAPH_FILE
        return OnnxEngine(graph, threads, content=archive_member(graph, member))
    if files.weights and wideband and wideband_graph(graph).exists():
        graph = wideband_graph(graph)
    is_referred_to = files.weights and files.weights.suffix == ".safetensors"
    return OnnxEngine(graph, threads, files.weights if is_referred_to else None)
