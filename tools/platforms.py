"""The platforms that have a wheel."""

from typing import NamedTuple


class Platform(NamedTuple):
    system: str  # as in sys.platform
    machine: str  # as the wheel's name ends
    tag: str
    zig_target: str
    conda_platform: str = ""  # whose Python has the headers, where this machine's will not do

    @property
    def is_arm(self) -> bool:
        return self.machine in ("aarch64", "arm64")


PLATFORMS = (
    Platform("linux", "x86_64", "manylinux_2_17_x86_64", "x86_64-linux-gnu.2.17"),
    Platform("linux", "aarch64", "manylinux_2_17_aarch64", "aarch64-linux-gnu.2.17"),
    Platform("darwin", "arm64", "macosx_11_0_arm64", "aarch64-macos.11.0", "osx-arm64"),
    Platform("win32", "amd64", "win_amd64", "x86_64-windows-gnu", "win-64"),
)
