"""The kernels in an object, library or program that nvcc built, as cuobjdump lists them."""

import os
import re
import subprocess
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

BLOCK_THREADS = 128
WARP_THREADS = 32
# A multiprocessor's warps and shared memory, from the CUDA programming guide.
LIMITS = {"sm_80": (64, 164 << 10), "sm_90": (64, 228 << 10), "sm_100": (64, 228 << 10)}
SMALLEST_LIMITS = (48, 100 << 10)


@dataclass
class Kernel:
    architecture: str
    symbol: str
    registers: int
    shared_bytes: int
    local_bytes: int  # Spills, and arrays that are not in registers.
    instructions: list[str] = field(default_factory=list)

    def most_blocks(self) -> int:
        return LIMITS.get(self.architecture, SMALLEST_LIMITS)[0] * WARP_THREADS // BLOCK_THREADS

    def blocks(self) -> int:
        # A block has a warp on each quarter of the multiprocessor, where registers come in eights.
        by_registers = 16384 // (WARP_THREADS * -(-self.registers // 8) * 8)
        # The driver keeps a kibibyte for each block, which only some architectures list.
        by_shared = LIMITS.get(self.architecture, SMALLEST_LIMITS)[1] // (self.shared_bytes + 1024)
        return min(self.most_blocks(), by_registers, by_shared)

    def count_wide(self, opcode: str) -> int:
        return sum(is_wide(instruction, opcode) for instruction in self.instructions)

    def loads_in_flight(self) -> int:
        """The most 128-bit loads, in program order, that issue before one of them is used."""
        most = 0
        pending: list[set[int]] = []
        for instruction in self.instructions:
            registers = [int(number) for number in re.findall(r"\bR(\d+)", instruction)]
            pending = [load for load in pending if load.isdisjoint(registers)]
            if is_wide(instruction, "LDG"):
                pending.append(set(range(registers[0], registers[0] + 4)))
                most = max(most, len(pending))
        return most


def is_wide(instruction: str, opcode: str) -> bool:
    return re.search(rf"\b{opcode}\.[\w.]*\b128\b", instruction) is not None


def sections(listing: str) -> Iterator[tuple[str, str, str]]:
    """The architecture, symbol and text of each function in one of cuobjdump's listings."""
    parts = re.split(r"^arch = (sm_\d+)\w*$", listing, flags=re.MULTILINE)
    for architecture, text in zip(parts[1::2], parts[2::2]):
        functions = re.split(r"Function (?:: )?(\w+)", text)
        for symbol, body in zip(functions[1::2], functions[2::2]):
            yield architecture, symbol, body


def parse_usage(listing: str) -> list[Kernel]:
    kernels = []
    for architecture, symbol, body in sections(listing):
        usage = {name: int(value) for name, value in re.findall(r"(\w+):(\d+)", body)}
        local_bytes = usage["STACK"] + usage["LOCAL"]
        kernels.append(Kernel(architecture, symbol, usage["REG"], usage["SHARED"], local_bytes))
    return kernels


def add_instructions(kernels: Iterable[Kernel], listing: str) -> None:
    bodies = {(architecture, symbol): body for architecture, symbol, body in sections(listing)}
    for kernel in kernels:
        body = bodies.get((kernel.architecture, kernel.symbol), "")
        kernel.instructions = re.findall(r"/\*[0-9a-f]{4,}\*/\s+([^;]+);", body)


def output_of(*command: str) -> str:
    packaged = Path(sysconfig.get_path("purelib")).glob("nvidia/*/bin")
    path = os.pathsep.join([*map(str, packaged), os.environ.get("PATH", os.defpath)])
    return subprocess.run(
        command, env={**os.environ, "PATH": path}, capture_output=True, text=True, check=True
    ).stdout


def read_kernels(file: Path) -> dict[str, dict[str, Kernel]]:
    """The library's own kernels, by architecture and name."""
    usage = parse_usage(output_of("cuobjdump", "--dump-resource-usage", str(file.absolute())))
    own = [kernel for kernel in usage if kernel.symbol.startswith("_ZN8embcache")]
    if not own:
        return {}
    kernels: dict[str, dict[str, Kernel]] = {}
    for kernel, line in zip(own, output_of("c++filt", *(k.symbol for k in own)).splitlines()):
        name = re.sub(r"^void |\w+::|\([\w:]+\)(?=\d)|\(anonymous namespace\)::", "", line)
        name = name.partition("(")[0]
        kernels.setdefault(kernel.architecture, {})[name] = kernel
    add_instructions(own, output_of("cuobjdump", "--dump-sass", str(file.absolute())))
    return kernels
