"""Codes for views and their modifiers (PS3.16 CID 4014 and 4015)."""

from typing import NamedTuple

from shared.imaging.views import Modifier, View


class Code(NamedTuple):
    value: str
    meaning: str
    scheme: str = "SCT"
    legacy: str = ""
    """The same concept in SRT and SNM3, which older equipment writes."""


BREAST = Code("76752008", "Breast")

VIEWS = {
    View.CC: Code("399162004", "cranio-caudal", legacy="R-10242"),
    View.MLO: Code("399368009", "medio-lateral oblique", legacy="R-10226"),
    View.ML: Code("399260004", "medio-lateral", legacy="R-10224"),
    View.LM: Code("399352003", "latero-medial", legacy="R-10228"),
    View.LMO: Code("399099002", "latero-medial oblique", legacy="R-10230"),
    View.XCCL: Code("399192008", "cranio-caudal exaggerated laterally", legacy="R-1024A"),
    View.XCCM: Code("399101009", "cranio-caudal exaggerated medially", legacy="R-1024B"),
    View.XCC: Code("399265009", "exaggerated cranio-caudal", legacy="R-102CF"),
    View.FB: Code("399196006", "caudo-cranial", legacy="R-10244"),
    View.SIO: Code("399188001", "superolateral to inferomedial oblique", legacy="R-102D0"),
    View.ISO: Code("441555000", "inferomedial to superolateral oblique", legacy="R-40AAA"),
}

MODIFIERS = {
    Modifier.MAGNIFICATION: Code("399163009", "Magnification", legacy="R-102D6"),
    Modifier.SPOT_COMPRESSION: Code("399055006", "Spot Compression", legacy="R-102D7"),
    Modifier.IMPLANT_DISPLACED: Code("399209000", "Implant Displaced", legacy="R-102D5"),
    Modifier.ROLLED_LATERAL: Code("399197002", "Rolled Lateral", legacy="R-102D3"),
    Modifier.ROLLED_MEDIAL: Code("399226006", "Rolled Medial", legacy="R-102D4"),
    Modifier.ROLLED_INFERIOR: Code("414493004", "Rolled Inferior", legacy="R-102CA"),
    Modifier.ROLLED_SUPERIOR: Code("415670009", "Rolled Superior", legacy="R-102C9"),
    Modifier.CLEAVAGE: Code("399161006", "Cleavage", legacy="R-102D2"),
    Modifier.AXILLARY_TAIL: Code("399011000", "Axillary Tail", legacy="R-102D1"),
    Modifier.TANGENTIAL: Code("399110001", "tangential", legacy="R-102C2"),
    Modifier.NIPPLE_IN_PROFILE: Code("442581004", "Nipple in profile", legacy="R-40AB3"),
    Modifier.ANTERIOR_COMPRESSION: Code("441752004", "Anterior compression", legacy="P2-00161"),
    Modifier.INFRAMAMMARY_FOLD: Code("442593008", "Infra-mammary fold", legacy="R-40ABE"),
    Modifier.AXILLARY_TISSUE: Code("442580003", "Axillary tissue", legacy="R-40AB2"),
}
