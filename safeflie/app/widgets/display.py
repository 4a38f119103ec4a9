"""Whether a window can be opened, and what to install if Qt cannot start."""

import ctypes
import os
import re
import sys
from importlib import import_module

from safeflie.core.errors import InputError, RunError

# Qt's wheels bring neither set. The second is loaded only on X11, where Qt aborts the process if one is missing.
_QT_LIBRARIES = {
    "libGL.so.1": "libgl1",
    "libEGL.so.1": "libegl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libfontconfig.so.1": "libfontconfig1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libxkbcommon.so.0": "libxkbcommon0",
}
_X11_LIBRARIES = {
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}


def has_display() -> bool:
    names = "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"
    return sys.platform != "linux" or any(os.environ.get(name) for name in names)


def require_qt() -> None:
    """Raise an error that says what to do, where importing or starting Qt would fail without one."""
    if not has_display():
        raise InputError("there is no display for the window; `fly --headless` and `report` need none")
    if sys.platform == "linux":
        needed = _QT_LIBRARIES | (_X11_LIBRARIES if _uses_x11() else {})
        if missing := [package for library, package in needed.items() if not _loads(library)]:
            raise RunError(
                f"the window needs system libraries that are missing. Install them with:\n"
                f"    sudo apt install {' '.join(missing)}\n"
                "`fly --headless` and `report` work without them."
            )
        if _uses_x11() and not _x_server_answers():
            raise InputError(
                f"cannot open the display {os.environ.get('DISPLAY', '')!r}; "
                "`fly --headless` and `report` need none"
            )
    try:
        import_module("PyQt6.QtWidgets")
    except ImportError as error:
        library = re.search(r"lib[\w.+-]+\.so[.\d]*", str(error))
        advice = f"; `apt-file search {library[0]}` names the package to install" if library else ""
        raise RunError(f"Qt could not be loaded: {error}{advice}") from None


def _uses_x11() -> bool:
    usual = "wayland" if os.environ.get("WAYLAND_DISPLAY") else "xcb"
    return (os.environ.get("QT_QPA_PLATFORM") or usual).startswith("xcb")


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _x_server_answers() -> bool:
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    failed = xcb.xcb_connection_has_error(connection)
    xcb.xcb_disconnect(connection)
    return not failed
