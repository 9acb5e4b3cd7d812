"""What both the clinic's window and the reader's show. Servers import none of it."""

QT_ADVICE = (
    "On Debian or Ubuntu: sudo apt install libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 "
    "libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0"
)
