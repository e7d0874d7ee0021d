"""A generator behind a NumPy interface, and the one that ONNX Runtime provides."""

import json
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from espnet_cisbwe.errors import InputError

METADATA_KEY = "espnet_cisbwe"


@dataclass(frozen=True)
class ModelFacts:
    """What running a generator needs to know of it; see `Generator` and `Degradation`."""

    fs: int
    hop: int
    look_ahead: int
    causal: bool
    cutoffs: tuple[float, float]


class Engine(ABC):
    """Waves are float32 (channels, samples) at the model's rate; cut-offs (channels,).

    Attributes:
        chunk_seconds: How much audio at a time it runs fastest on.
        likes_batches: Short files should be padded and run together.
    """

    facts: ModelFacts
    chunk_seconds: float
    likes_batches = False

    @abstractmethod
    def whole(self, wave: np.ndarray, cutoff: np.ndarray) -> np.ndarray:
        """Extend a recording of any length."""

    @abstractmethod
    def step(self, wave: np.ndarray, cutoff: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        """`CausalGenerator.step`, with the state from the last call, or None at first."""


def available_threads() -> int:
    """OMP_NUM_THREADS, as torch would use it, or else the cores that we may run on."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("OMP_NUM_THREADS") or cores or 1)


class OnnxEngine(Engine):
    def __init__(self, graph: Path, threads: int | None = None) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # The graphs are too small to keep more threads than this busy.
        options.intra_op_num_threads = threads or min(available_threads(), 4)
        options.log_severity_level = 3
        # Between runs, spinning threads would take the cores from reading and resampling.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
            facts = json.loads(self._session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        except Exception:  # ONNX Runtime's errors share no base class.
            raise InputError(f"{graph} is not a model that espnet_cisbwe exported") from None
        if facts.pop("input_fs") != facts["fs"]:
            raise InputError(f"{graph} has a resampler built in; export it without --input_fs")
        self.facts = ModelFacts(**facts)
        self.chunk_seconds = 3.0 if self.facts.causal else 20.0

    def whole(self, wave: np.ndarray, cutoff: np.ndarray) -> np.ndarray:
        return self._session.run(["extended"], {"wave": wave, "cutoff": cutoff})[0]

    def step(self, wave: np.ndarray, cutoff: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        inputs = {"wave": wave, "cutoff": cutoff, "lag": np.zeros((), np.int64)}
        if state is not None:
            inputs["state"] = state
        extended, state = self._session.run(None, inputs)
        return extended, state
