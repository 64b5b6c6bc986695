"""Packs the module and the three programs, which are already built, into a wheel, and prints its path."""

import argparse
import base64
import hashlib
import platform
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAMS = ["lastword", "batch-loader", "stream-consumer"]

METADATA = """\
Metadata-Version: 2.1
Name: lastword
Version: {version}
Summary: Bulk loads and Kafka streams into Cassandra, where the most recently modified record wins
License: Apache-2.0
Requires-Python: >=3.10
Classifier: Typing :: Typed
Description-Content-Type: text/markdown

{manual}"""

WHEEL = """\
Wheel-Version: 1.0
Generator: lastword
Root-Is-Purelib: false
Tag: {tag}
"""


def platform_tag() -> str:
    """Not `manylinux`, which promises that the programs need no library of the machine that has built them."""
    if sys.platform == "darwin":
        return f"macosx_{platform.mac_ver()[0].split('.')[0]}_0_{platform.machine()}"
    return f"{sys.platform}_{platform.machine()}"


def add(wheel: zipfile.ZipFile, name: str, content: bytes, mode: int = 0o644) -> str:
    """Gives the file's line of the wheel's RECORD."""
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (stat.S_IFREG | mode) << 16
    wheel.writestr(entry, content, wheel.compression)
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def build(binaries: Path, out: Path, compression: int) -> Path:
    printed = subprocess.check_output([binaries.resolve() / "lastword", "--version"], text=True)
    # Python writes 1.0.0-rc1 without the dash.
    version = printed.split()[1].replace("-", "")
    name, tag = f"lastword-{version}", f"py3-none-{platform_tag()}"
    manual = (HERE.parent / "docs/guides/python.md").read_text(encoding="utf-8")
    described = {
        "METADATA": METADATA.format(version=version, manual=manual).encode(),
        "WHEEL": WHEEL.format(tag=tag).encode(),
        "LICENSE": (HERE.parent / "LICENSE").read_bytes(),
    }
    out.mkdir(parents=True, exist_ok=True)
    path = out / f"{name}-{tag}.whl"
    with zipfile.ZipFile(path, "w", compression) as wheel:
        record = ""
        for file in [*sorted(HERE.glob("lastword/**/*.py")), HERE / "lastword/py.typed"]:
            record += add(wheel, file.relative_to(HERE).as_posix(), file.read_bytes())
        for program in PROGRAMS:
            record += add(wheel, f"{name}.data/scripts/{program}", (binaries / program).read_bytes(), 0o755)
        for title, content in described.items():
            record += add(wheel, f"{name}.dist-info/{title}", content)
        add(wheel, f"{name}.dist-info/RECORD", f"{record}{name}.dist-info/RECORD,,\n".encode())
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path, help="the folder of the programs")
    parser.add_argument("out", type=Path, help="the folder for the wheel")
    parser.add_argument("--uncompressed", action="store_true", help="quicker, for large debug programs")
    arguments = parser.parse_args()
    compression = zipfile.ZIP_STORED if arguments.uncompressed else zipfile.ZIP_DEFLATED
    print(build(arguments.binaries, arguments.out, compression))
