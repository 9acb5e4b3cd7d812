"""Scan from a scripted TWAIN source manager, through the real pytwain and Windows' message queue.

The file that it is given lists, for each attempt, how the driver departs from a full one. It prints each outcome.
"""

import ctypes
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile
import twain
from twain.lowlevel import constants as tw
from twain.lowlevel import structs

from spoke.settings import Scanner
from spoke.sources.digitizer import ScanBatch, ScannerError
from spoke.sources.twain import scan

SHEET = np.arange(50 * 41, dtype="<u2").reshape(50, 41) * 31
ROW_BYTES, ROWS_A_STRIP = 84, 16  # rows are padded to four bytes


class Failure(Exception):
    pass


def at(pointer, kind):
    return ctypes.cast(pointer, ctypes.POINTER(kind)).contents


class Driver:
    def __init__(self, sheets=2, refuses=(), dpi=None, rounds=False, fails=None, vanilla=False, loaded=None):
        self.sheets, self.refuses, self.dpi, self.rounds, self.fails = sheets, refuses, dpi, rounds, fails
        self.values = {tw.ICAP_PIXELFLAVOR: (tw.TWTY_UINT16, int(vanilla))}
        self.values |= dict.fromkeys((tw.ICAP_XRESOLUTION, tw.ICAP_YRESOLUTION), (tw.TWTY_FIX32, dpi or 300))
        if loaded is not None:
            self.values[tw.CAP_FEEDERLOADED] = tw.TWTY_BOOL, loaded
        self.pixels = ~SHEET if vanilla else SHEET
        self.condition = self.row = 0

    def __call__(self, _application, _source, _group, kind, message, data):
        try:
            return self.answer(kind, message, data) or tw.TWRC_SUCCESS
        except Failure as failure:
            (self.condition,) = failure.args
            return tw.TWRC_FAILURE

    def answer(self, kind, message, data):
        match kind, message:
            case tw.DAT_STATUS, _:
                at(data, structs.TW_STATUS).ConditionCode = self.condition
            case tw.DAT_PARENT, tw.MSG_OPENDSM:
                self.window = at(data, ctypes.c_void_p).value
            case tw.DAT_IDENTITY, tw.MSG_GETFIRST:
                at(data, structs.TW_IDENTITY).ProductName = b"Film"
            case tw.DAT_IDENTITY, tw.MSG_GETNEXT:
                return tw.TWRC_ENDOFLIST
            case tw.DAT_CAPABILITY, _:
                return self.capability(message, at(data, structs.TW_CAPABILITY))
            case tw.DAT_USERINTERFACE, tw.MSG_ENABLEDS:
                if not self.sheets:
                    raise Failure(tw.TWCC_NOMEDIA)
                assert self.window, "twain-dsm wakes only an application with a window"
                assert ctypes.windll.user32.PostMessageW(ctypes.c_void_p(self.window), 0, 0, 0)
            case tw.DAT_EVENT, _:
                at(data, structs.TW_EVENT).TWMessage = tw.MSG_XFERREADY
                return tw.TWRC_DSEVENT
            case tw.DAT_IMAGEINFO, _:
                info = at(data, structs.TW_IMAGEINFO)
                info.XResolution.Whole = info.YResolution.Whole = self.values[tw.ICAP_XRESOLUTION][1]
                (info.ImageLength, info.ImageWidth), info.SamplesPerPixel, info.BitsPerPixel = (
                    SHEET.shape,
                    1,
                    16,
                )
            case tw.DAT_SETUPFILEXFER, _:
                self.path = at(data, structs.TW_SETUPFILEXFER).FileName.decode()
            case tw.DAT_SETUPMEMXFER, _:
                at(data, ctypes.c_uint32 * 3)[:] = ROW_BYTES, 0xFFFF_FFFF, ROW_BYTES * ROWS_A_STRIP
            case tw.DAT_IMAGEFILEXFER | tw.DAT_IMAGEMEMXFER, _:
                return self.transfer(kind, data)
            case tw.DAT_PENDINGXFERS, tw.MSG_ENDXFER:
                self.sheets, self.row = self.sheets - 1, 0
                at(data, structs.TW_PENDINGXFERS).Count = self.sheets
        return None

    def capability(self, message, capability):
        if message != tw.MSG_SET:
            if capability.Cap not in self.values:
                raise Failure(tw.TWCC_CAPUNSUPPORTED)
            capability.ConType, capability.hContainer = tw.TWON_ONEVALUE, twain.GlobalAlloc(0x40, 6)
            at(capability.hContainer, ctypes.c_uint16 * 2)[:] = self.values[capability.Cap]
            return None
        kind, value = at(capability.hContainer, ctypes.c_uint16 * 2)
        if any(
            (getattr(tw, name), getattr(tw, refused)) == (capability.Cap, value)
            for name, refused in self.refuses
        ):
            raise Failure(tw.TWCC_BADVALUE)
        if kind == tw.TWTY_FIX32 and self.dpi:
            if self.rounds:
                return tw.TWRC_CHECKSTATUS
            raise Failure(tw.TWCC_BADVALUE)
        self.values[capability.Cap] = kind, value
        return None

    def transfer(self, kind, data):
        if self.fails and self.sheets == 1:
            raise Failure(self.fails)
        if self.values[tw.ICAP_XFERMECH][1] != (
            tw.TWSX_FILE if kind == tw.DAT_IMAGEFILEXFER else tw.TWSX_MEMORY
        ):
            raise Failure(tw.TWCC_SEQERROR)
        if kind == tw.DAT_IMAGEFILEXFER:
            tifffile.imwrite(self.path, SHEET, resolution=(self.values[tw.ICAP_XRESOLUTION][1],) * 2)
            return tw.TWRC_XFERDONE
        rows = np.pad(self.pixels[self.row : self.row + ROWS_A_STRIP], ((0, 0), (0, 1)))
        address = ctypes.cast(
            data, ctypes.c_void_p
        ).value  # the offsets are those of twain.h's TW_IMAGEMEMXFER
        at(address + 2, ctypes.c_uint32 * 6)[:] = (
            ROW_BYTES,
            SHEET.shape[1],
            len(rows),
            0,
            self.row,
            rows.nbytes,
        )
        ctypes.memmove(at(address + 34, ctypes.c_void_p), rows.ctypes.data, rows.nbytes)
        self.row += len(rows)
        return tw.TWRC_XFERDONE if self.row == len(SHEET) else None


def attempt(limit=4, **departures):
    twain._get_dsm = lambda *_, **__: {"DSM_Entry": Driver(**departures)}
    batch, sheets = ScanBatch(Scanner(device="Film"), 508, True, limit, Path(tempfile.mkdtemp())), []
    try:
        for path in scan(batch, lambda _: True):
            with tifffile.TiffFile(path) as file:
                assert np.array_equal(file.asarray(), SHEET)
                sheets.append(round(file.pages[0].resolution[0]))
    except ScannerError as error:
        return {"dpi": sheets, "error": str(error)}
    return {"dpi": sheets, "error": ""}


print(json.dumps([attempt(**each) for each in json.loads(Path(sys.argv[1]).read_text())]))
