"""Builds a source archive into a wheel, inside an engine. It must run on Python 3.6."""

import importlib
import os
import re
import shutil
import sys
from pathlib import Path

shutil.unpack_archive(sys.argv[1], "source")
os.chdir(next(path for path in Path("source").iterdir() if path.is_dir()))
settings = Path("pyproject.toml").read_text("utf-8") if Path("pyproject.toml").exists() else ""
named = re.search(r"""^build-backend\s*=\s*["']([\w.:]+)""", settings, re.MULTILINE)
module, _, attribute = (named.group(1) if named else "setuptools.build_meta:__legacy__").partition(":")
backend = importlib.import_module(module)
(getattr(backend, attribute) if attribute else backend).build_wheel("/build")
