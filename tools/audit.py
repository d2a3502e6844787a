"""Checks wheelhouse/ without running it. `tools/run.py audit` supplies the tools for this."""

import hashlib
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile

import capstone
import lief
from freshness import WHEELHOUSE, module_name, stale_files
from platforms import PLATFORMS, Platform
from wheels import module

# Every Windows since 10 has the Universal C Runtime, and python3.dll serves every Python.
WINDOWS_LIBRARY = re.compile(r"(?i)(python3|kernel32|api-ms-win-crt-[a-z]+-l1-1-0)\.dll")
MAC_LIBRARY = "/usr/lib/libSystem.B.dylib"
SIGNATURE, CODE_DIRECTORY, SHA_256 = 0xFADE0CC0, 0xFADE0C02, 2

# Each holds a hot loop of simd/, or is the function that one is inlined into.
HOT_FUNCTIONS = (
    *("add_lane_votes_baseline", "raise_all_baseline", "LaneCrowding_find_means"),
    *("VoteSieve_scan_sums", "LaneBlend_bound_scores", "Voting_keep_largest_votes"),
    *("glm_terms_baseline", "add_gram_baseline", "add_gradient_baseline", "add_predictor_baseline"),
    *("expansion_baseline", "RowPasses_sum_at", "TipMove_log_total", "LeafProducts_3add_values"),
)
VECTOR_ARITHMETIC = re.compile(r"f?(add|sub|mul|mla|cm[a-z]+) v\d+\.(16b|8h|4s|2d),")
BRANCH = re.compile(r"(b\.\w+|b|cbn?z|tbn?z) .*#(0x[0-9a-f]+)")


def windows_faults(code: bytes) -> Iterator[str]:
    binary = lief.PE.parse(code)
    if binary.header.machine != lief.PE.Header.MACHINE_TYPES.AMD64:
        yield "it is not for x86-64"
    if "PyInit__core" not in [function.name for function in binary.exported_functions]:
        yield "it does not export PyInit__core"
    yield from (f"it needs {dll}" for dll in binary.libraries if not WINDOWS_LIBRARY.fullmatch(dll))


def mac_faults(code: bytes) -> Iterator[str]:
    binary = lief.parse(code)
    if binary.header.cpu_type != lief.MachO.Header.CPU_TYPE.ARM64:
        yield "it is not for arm64"
    if binary.build_version.minos != [11, 0, 0]:
        yield f"it needs macOS {binary.build_version.minos}"
    if "_PyInit__core" not in [symbol.name for symbol in binary.exported_symbols]:
        yield "it does not export PyInit__core"
    for library in binary.libraries:
        if library.command != lief.MachO.LoadCommand.TYPE.ID_DYLIB and library.name != MAC_LIBRARY:
            yield f"it needs {library.name}"
    # The linker lets any symbol that it cannot find wait for the process to supply it.
    for binding in binary.bindings:
        if not binding.has_library and not binding.symbol.name.startswith(("_Py", "__Py")):
            yield f"neither Python nor the system has {binding.symbol.name}"
    if not (binary.has_code_signature and is_signed(code, binary.code_signature.data_offset)):
        yield "its signature does not cover its bytes, so macOS would end the process"


def is_signed(code: bytes, start: int) -> bool:
    """Whether the signature at `start` holds the SHA-256 of each page before it."""
    magic, _, _, _, offset = struct.unpack_from(">5I", code, start)
    directory = code[start + offset :]
    kind, _, _, _, first, _, _, count, end, _, method, _, page_bits = struct.unpack_from(
        ">9I4B", directory
    )
    if (magic, kind, method, end) != (SIGNATURE, CODE_DIRECTORY, SHA_256, start):
        return False
    pages = [code[at : min(at + 2**page_bits, end)] for at in range(0, end, 2**page_bits)]
    hashes = b"".join(hashlib.sha256(page).digest() for page in pages)
    return count == len(pages) and directory[first:].startswith(hashes)


def unvectorised(code: bytes) -> Iterator[str]:
    """Arm has no hand-written loops, so its speed rests on the compiler's."""
    binary = lief.parse(code)
    starts = sorted({symbol.value for symbol in binary.symbols})
    for name in HOT_FUNCTIONS:
        found = [symbol.value for symbol in binary.symbols if symbol.name.endswith(name)]
        if not found:
            yield f"it has no function {name}; if that was renamed or inlined, edit HOT_FUNCTIONS"
            continue
        start = min(found)  # code lies before Cython's records of the same name
        size = starts[starts.index(start) + 1] - start
        if not has_vector_loop(bytes(binary.get_content_from_virtual_address(start, size))):
            yield f"no loop of {name} is vectorised"


def has_vector_loop(function: bytes) -> bool:
    """Whether a branch leads back over arithmetic on 128-bit vectors."""
    latest_vector = -1
    decoder = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
    for address, _, mnemonic, operands in decoder.disasm_lite(function, 0):
        if VECTOR_ARITHMETIC.match(line := f"{mnemonic} {operands}"):
            latest_vector = address
        elif (branch := BRANCH.fullmatch(line)) and int(branch[2], 16) <= latest_vector:
            return True
    return False


def faults(wheel: Path, platform: Platform) -> Iterator[str]:
    if stale := stale_files(wheel):
        yield f"it differs from the source in {stale}; run tools/run.py wheels"
    module("abi3audit", "--strict", wheel)
    with ZipFile(wheel) as archive:
        code = archive.read(module_name(wheel))
    if platform.system == "win32":
        yield from windows_faults(code)
    elif platform.system == "darwin":
        yield from mac_faults(code)
    elif f'"{platform.tag}"' not in module("auditwheel", "show", wheel):
        yield f"auditwheel does not confirm {platform.tag}"
    if platform.is_arm:
        yield from unvectorised(code)


def main() -> None:
    lief.logging.disable()
    wheels = {each: list(WHEELHOUSE.glob(f"*-cp311-abi3-*{each.tag}.whl")) for each in PLATFORMS}
    if {*map(len, wheels.values())} != {1} or len(list(WHEELHOUSE.iterdir())) != len(wheels):
        sys.exit("wheelhouse/ must hold one wheel for each platform and nothing else")
    for platform, [wheel] in wheels.items():
        if found := list(faults(wheel, platform)):
            sys.exit("\n  ".join([f"{wheel.name}:", *found]))
        print(f"{wheel.name}: current, abi3, and fit for {platform.tag}")


if __name__ == "__main__":
    main()
