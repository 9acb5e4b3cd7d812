"""OpenJPEG through glymur's bindings, in memory.

glymur's own classes read and write files. These calls use none, so no picture touches a
workstation's disk, and they release the interpreter while they work.
"""

import ctypes
import ctypes.util
import importlib
import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import glymur.config
import numpy as np
import PIL
from glymur.lib import openjp2 as opj
from numpy.typing import NDArray

from shared.errors import CodestreamError, TelemammoError


def find_library() -> str:
    """Return the OpenJPEG that pip installed with Pillow or, where it has none, the system's."""
    if sys.platform == "win32":  # Pillow links it statically there; pylibjpeg-openjpeg exports it
        return str(importlib.import_module("_openjpeg").__file__)
    pillow = Path(PIL.__file__).parent
    folder = pillow / ".dylibs" if sys.platform == "darwin" else pillow.parent / "pillow.libs"
    library = next(folder.glob("libopenjp2*"), None) or ctypes.util.find_library("openjp2")
    if library is None:
        raise TelemammoError(
            "JPEG 2000 needs the OpenJPEG library, and neither Pillow nor this system has it. Install it "
            "(libopenjp2-7 on Debian or Ubuntu, openjpeg elsewhere), or install Pillow's wheel from PyPI."
        )
    return str(library)


# The bindings choose their library, and size their structures by its version, as they are imported.
glymur.config.find_library = {"openjp2": find_library()}.get
importlib.reload(opj)

_LIBRARY = opj.OPENJP2
_LIBRARY.opj_stream_default_create.restype = ctypes.c_void_p
_Transfer = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
_EPH = 4  # ISO 15444-1 table A.13
_END_OF_STREAM = ctypes.c_size_t(-1).value


def compress(
    pixels: NDArray,
    bits: int,
    layer_bytes: Sequence[int | None],
    resolutions: int,
    reversible: bool,
    marked: bool = False,
) -> bytes:
    """Return one tile with a tile-part for each layer. `marked` ends each packet's header with a marker.

    `layer_bytes` are running totals; None takes all the rest.
    """
    rows, columns = pixels.shape
    parameters = opj.set_default_encoder_parameters()
    parameters.numresolution = resolutions
    parameters.irreversible = not reversible
    parameters.tp_on, parameters.tp_flag = 1, ord("L")
    parameters.cp_disto_alloc = 1
    parameters.csty = _EPH if marked else 0
    parameters.cp_comment = b""
    parameters.tcp_numlayers = len(layer_bytes)
    for layer, size in enumerate(layer_bytes):
        parameters.tcp_rates[layer] = pixels.size * bits / 8 / size if size else 0

    component = opj.ImageComptParmType(dx=1, dy=1, w=columns, h=rows, prec=bits, bpp=bits)
    output = io.BytesIO()
    write = _Transfer(lambda address, size, _: output.write(ctypes.string_at(address, size)))
    with _session(opj.create_compress, is_input=False) as (codec, stream, cleanup):
        image = opj.image_create((opj.ImageComptParmType * 1)(component), opj.CLRSPC_GRAY)
        cleanup.callback(opj.image_destroy, image)
        image.contents.x1, image.contents.y1 = columns, rows
        _samples(image)[:] = pixels
        _LIBRARY.opj_stream_set_write_function(stream, write)
        opj.setup_encoder(codec, parameters, image)
        _use_all_cores(codec)
        opj.start_compress(codec, image, stream)
        opj.encode(codec, stream)
        opj.end_compress(codec, stream)
    return output.getvalue()


def decompress(codestream: bytes, level: int) -> NDArray:
    """Return the first component, with each side halved `level` times."""
    source = io.BytesIO(codestream)
    read = _Transfer(
        lambda address, size, _: (
            source.readinto((ctypes.c_char * size).from_address(address)) or _END_OF_STREAM
        )
    )
    parameters = opj.set_default_decoder_parameters()
    parameters.cp_reduce = level
    with _session(opj.create_decompress, is_input=True) as (codec, stream, cleanup):
        _LIBRARY.opj_stream_set_read_function(stream, read)
        _LIBRARY.opj_stream_set_user_data_length(stream, ctypes.c_uint64(len(codestream)))
        opj.setup_decoder(codec, parameters)
        _use_all_cores(codec)
        image = opj.read_header(stream, codec)
        cleanup.callback(opj.image_destroy, image)
        opj.decode(codec, stream, image)
        opj.end_decompress(codec, stream)
        return _samples(image).astype(np.uint8 if image.contents.comps[0].prec <= 8 else np.uint16)


@contextmanager
def _session(create_codec: Any, is_input: bool) -> Iterator[tuple[int, ctypes.c_void_p, ExitStack]]:
    with ExitStack() as cleanup:
        codec = create_codec(opj.CODEC_J2K)
        cleanup.callback(opj.destroy_codec, codec)
        stream = ctypes.c_void_p(_LIBRARY.opj_stream_default_create(int(is_input)))
        cleanup.callback(opj.stream_destroy, stream)
        try:
            yield codec, stream, cleanup
        except opj.OpenJPEGLibraryError as error:
            raise CodestreamError("The JPEG 2000 data is damaged.") from error


def _use_all_cores(codec: int) -> None:
    if opj.has_thread_support():
        opj.codec_set_threads(codec, os.cpu_count() or 1)


def _samples(image: Any) -> NDArray[np.int32]:
    component = image.contents.comps[0]
    if not component.data:
        raise CodestreamError("The JPEG 2000 data holds no picture.")
    return np.ctypeslib.as_array(component.data, (component.h, component.w))
