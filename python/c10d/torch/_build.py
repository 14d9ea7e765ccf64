"""Builds layer/ for the installed PyTorch, whose C++ ABI changes with each release."""

from __future__ import annotations

import fcntl
import hashlib
import importlib.util
import os
import platform
import shlex
import subprocess
import sys
import sysconfig
import uuid
from pathlib import Path
from types import ModuleType

import torch

from .. import _native

_MODULE = "c10d_torch_layer"
_SOURCES = Path(__file__).with_name("layer")
_HEADERS = Path(__file__).parents[1] / "include"
_TORCH = Path(torch.__file__).parent


class BuildError(Exception):
    pass


def _cache() -> Path:
    """A folder for each combination of what the result depends on."""
    abi = (torch.version.git_version, torch.version.cuda, sysconfig.get_config_var("SOABI"))
    system = (_TORCH, platform.libc_ver())  # a home folder may serve several systems
    digest = hashlib.sha256(repr((abi, system)).encode())
    for source in sorted((*_SOURCES.glob("*pp"), *_HEADERS.glob("*/*.h"))):
        digest.update(source.read_bytes())
    home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    root = os.environ.get("TORCH_EXTENSIONS_DIR") or f"{home}/torch_extensions"
    return (
        Path(root).expanduser().absolute() / f"c10d-{torch.__version__}-{digest.hexdigest()[:16]}"
    )


def compiler_flags() -> list[str]:
    # Conda's PyTorch has its headers under the prefix.
    theirs = (_TORCH / "include", Path(sys.prefix, "include"), sysconfig.get_path("include"))
    return [
        *("-std=c++20", "-O1", "-DNDEBUG", "-fPIC", "-fvisibility=hidden", f"-I{_HEADERS}"),
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        *(f"-isystem{folder}" for folder in theirs),
    ]


def _compile(library: Path, log: Path) -> None:
    """All that it links is loaded before it, so it needs no search path."""
    partial = library.with_suffix(f".{uuid.uuid4().hex}")
    linked = ["-Wl,--no-as-needed", f"-L{_TORCH / 'lib'}", "-ltorch", "-ltorch_cpu", "-lc10"]
    command = [
        *shlex.split(os.environ.get("CXX") or "c++"),
        *compiler_flags(),
        *("-shared", str(_SOURCES / "module.cpp"), "-o", str(partial), *linked, _native.__file__),
    ]
    try:
        run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        if run.returncode == 0:
            partial.replace(library)  # so that nobody loads half of it
        else:
            log.write_bytes(b"%s\n%s" % (os.fsencode(shlex.join(command)), run.stderr))
    finally:
        partial.unlink(missing_ok=True)


def _last_failure(log: Path) -> int | None:
    return log.stat().st_mtime_ns if log.exists() else None


def build() -> Path:
    """One process builds it while the others wait, and then share its result or its failure."""
    try:
        folder = _cache()
        library, log = folder / f"{_MODULE}.so", folder / "build.log"
        if library.exists():
            return library
        folder.mkdir(parents=True, exist_ok=True)
        earlier = _last_failure(log)
        with (folder / "lock").open("w") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)  # which ends with its process, however that ends
            if not library.exists() and _last_failure(log) == earlier:
                _compile(library, log)
    except (OSError, RuntimeError, ValueError) as error:  # no compiler, no home, a bad CXX
        raise BuildError(f"the C++ layer cannot be built: {error}") from error
    if not library.exists():
        raise BuildError(f"the C++ layer does not compile; see {log}")
    return library


def load() -> ModuleType:
    library = build()
    spec = importlib.util.spec_from_file_location(_MODULE, library)
    assert spec and spec.loader
    try:
        layer = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(layer)
    except ImportError as error:
        raise BuildError(f"the C++ layer does not load ({error}); delete {library}") from error
    return layer
