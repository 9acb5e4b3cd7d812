"""From a case's images to pixels on a monitor, with no Qt: hanging, decoding, zoom and windows."""
