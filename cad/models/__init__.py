"""A folder of trained models: ONNX networks, and a JSON file of numbers for each scheme."""

import json
import os
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from shared.errors import InputError
from shared.record import Record

SHIPPED = Path(__file__).parent
WOMEN = "women.json"
"""Digests of the women trained on, whom an evaluation leaves out."""
FILMS_AT_ONCE = 2
"""Two films side by side keep a clinic's two cores busy in every stage. More would cost memory."""

Model = TypeVar("Model", bound=Record)
Network = Callable[[NDArray], list[NDArray]]
"""From one image of channels x rows x columns to each of a network's outputs."""


class _OnnxNetwork:
    def __init__(self, path: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = max(1, min((os.cpu_count() or 1) // FILMS_AT_ONCE, 4))
        options.enable_cpu_mem_arena = False  # an arena would hold the largest film's memory for ever
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(_read(path), options, providers=["CPUExecutionProvider"])

    def __call__(self, image: NDArray) -> list[NDArray]:
        batch = np.ascontiguousarray(image[None], np.float32)
        return [output[0] for output in self._session.run(None, {"image": batch})]


class Models:
    """The trained models in one folder, each loaded when it is first asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._networks: dict[str, Network] = {}
        self._loading = threading.Lock()

    def network(self, name: str) -> Network:
        with self._loading:
            if name not in self._networks:
                self._networks[name] = _OnnxNetwork(self.folder / f"{name}.onnx")
            return self._networks[name]

    def scheme(self, name: str, model: type[Model]) -> Model:
        path = self.folder / f"{name}.json"
        try:
            return model.model_validate_json(_read(path))
        except ValidationError:
            raise InputError(
                f"{path} is not a trained {name} scheme. Run `telemammo cad train` again."
            ) from None

    def women(self) -> set[str]:
        return set(json.loads(_read(self.folder / WOMEN)))


@cache
def models_in(folder: Path) -> Models:
    """Networks are loaded once a process."""
    return Models(folder)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"The model {path} cannot be read: {error.strerror}.") from None
