"""The per-user folders for logs, caches and settings."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Compiled kernels and identified models. Safe to delete."""
    return Path(os.environ.get("SAFEFLIE_CACHE") or platformdirs.user_cache_dir("safeflie"))


def log_folder() -> Path:
    return Path(os.environ.get("SAFEFLIE_LOGS") or platformdirs.user_data_path("safeflie") / "logs")


def settings_folder() -> Path:
    """What the windows remember from one sitting to the next."""
    return Path(os.environ.get("SAFEFLIE_SETTINGS") or platformdirs.user_config_dir("safeflie"))
