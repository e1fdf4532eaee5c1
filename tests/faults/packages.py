"""Tiny real packages. The same arguments give the same bytes."""

import io
import json
import tarfile
import zipfile
from hashlib import sha256


def wheel(name, version, source="", requires=(), data=b"", tag="py3-none-any", files=None):
    """Its file name and its content."""
    about = f"{name}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {need}\n" for need in requires)
    files = {
        f"{name}/__init__.py": f"version = {version!r}\n{source}",
        f"{name}/data": data,
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        f"{about}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        **(files or {}),
    }
    files[f"{about}/RECORD"] = "".join(f"{path},,\n" for path in files)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, content in files.items():
            archive.writestr(zipfile.ZipInfo(path), content, zipfile.ZIP_DEFLATED, 1)
    return f"{name}-{version}-{tag}.whl", packed.getvalue()


def conda_package(name, version, data=b""):
    """Its record and its content. It installs share/NAME, which holds its version, and share/NAME.data."""
    record = {"name": name, "version": version, "build": "0", "build_number": 0, "subdir": "linux-64"}
    payload = {f"share/{name}": version.encode(), f"share/{name}.data": data}
    listed = [
        {
            "_path": path,
            "path_type": "hardlink",
            "sha256": sha256(content).hexdigest(),
            "size_in_bytes": len(content),
        }
        for path, content in payload.items()
    ]
    paths = {"paths_version": 1, "paths": listed}
    about = {"info/index.json": json.dumps(record).encode(), "info/paths.json": json.dumps(paths).encode()}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:bz2") as archive:
        for path, content in (about | payload).items():
            member = tarfile.TarInfo(path)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return record, packed.getvalue()
