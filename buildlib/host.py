"""What to compile for the host: the Python module, the core, and the CPU's loops."""

import functools
import os
import platform
import re
import shlex
import subprocess
import sysconfig
from pathlib import Path
from typing import NamedTuple

import numpy

HEADERS = Path("pygpucoll/include")
# No multiply and add is fused unless the source says so. The bits would depend on the instruction
# set, and on a GPU on timing: on which of two inlined copies of a combine function did the work.
C_FLAGS = ["-std=gnu11", "-O2", "-ffp-contract=off", "-fPIC", "-fvisibility=hidden", "-pthread"]
# Vectors, also in loops with conditions. The rest of -O3 only doubles the time to compile.
C_FLAGS += ["-ftree-vectorize", "-fno-trapping-math", "-Wall", "-Wextra", "-Icsrc", f"-I{HEADERS}"]
PYTHON_FLAGS = ["-isystem", sysconfig.get_path("include"), "-isystem", numpy.get_include()]
AVX2 = ["-mavx2", "-mfma", "-mf16c", "-mbmi2"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
INSTRUCTION_SETS: dict[str, list[str]] = {"portable": []}
if platform.machine() == "x86_64":
    INSTRUCTION_SETS |= {"avx2": AVX2, "avx512": AVX512}

# Sums of these into 64 bits are so common that they get loops that widen as they load.
NARROW_INTEGERS = ["BOOL", "I8", "I16", "I32", "U8", "U16", "U32"]

# Asks the preprocessor what an operator's file declares for one type.
QUESTION = """
#define PGC_TYPE {type}
#include "pygpucoll/common/operator.h"
#if PGC_TYPE_IS(OP_FAMILIES)
#if (OP_TRAITS) & PGC_IGNORES_SIGN
@ {type} {unsigned}
#else
@ {type} {type}
#endif
#if ((OP_TRAITS) & (PGC_EXACT | PGC_HEAVY | PGC_POSITIONAL)) == PGC_EXACT
vectors
#endif
;
#endif
"""


class Unit(NamedTuple):
    """One compilation: a source, the flags that it alone needs, and its object's name."""

    source: str
    flags: list[str]
    name: str


class Instance(NamedTuple):
    """An operator's file on a type that it applies to."""

    operator: str
    type: str
    compiled_as: str  # the type whose code serves it
    vectorizes: bool  # the compiler may regroup it, so wider vectors are worth building for


def units(pattern: str, flags: list[str], suffix: str = "") -> list[Unit]:
    # Paths stay relative, so that a compiler cache serves every checkout.
    paths = sorted(Path("csrc").glob(pattern))
    return [Unit(str(path), flags, "_".join(path.parts[1:]) + suffix + ".o") for path in paths]


@functools.cache
def instances_of(operator: str) -> list[Instance]:
    common = HEADERS / "pygpucoll" / "common"
    types = re.findall(r'^ +X\((\w+), "', (common / "types.h").read_text(), re.MULTILINE)
    macros = {"PGC_TYPE", *re.findall(r"\bOP_[A-Z_]+", (common / "operator.h").read_text())}
    source = '#include "pygpucoll/common/types.h"\n#include "pygpucoll/common/traits.h"\n'
    for name in types:
        source += QUESTION.format(type=name, unsigned=re.sub("^I", "U", name))
        source += "".join(f"#undef {macro}\n" for macro in sorted(macros))
    command = [*shlex.split(os.environ.get("CC") or "cc"), "-E", "-P", "-w", f"-I{HEADERS}"]
    command += [f"-DPGC_OPERATOR={operator}", "-xc", "-"]
    answer = subprocess.check_output(command, input=source, text=True)
    found = re.findall(r"@ (\w+) (\w+)\s+(vectors)?\s*;", answer)
    return [Instance(operator, name, twin, bool(vectors)) for name, twin, vectors in found]


def operators() -> list[list[Instance]]:
    return [instances_of(path.stem) for path in sorted(HEADERS.glob("pygpucoll/ops/*.h"))]


def instruction_sets_for(instance: Instance) -> list[str]:
    """AVX-512 repays its time to compile only on 64 bits, where AVX2 lacks instructions."""
    wanted = {"portable": True, "avx2": instance.vectorizes}
    wanted["avx512"] = instance.vectorizes and instance.type.endswith("64")
    return [name for name in INSTRUCTION_SETS if wanted[name]]


def loop_builds() -> list[tuple[str, str, str, str]]:
    """The operator, its type, the type that is read, and the instruction set of each."""
    found = []
    for each in (each for row in operators() for each in row if each.type == each.compiled_as):
        widens = (each.operator, each.type) == ("sum", "U64")
        for read in [each.type, *(NARROW_INTEGERS if widens else [])]:
            found += [(each.operator, each.type, read, isa) for isa in instruction_sets_for(each)]
    return found


def loop_units() -> list[Unit]:
    found = []
    for build in loop_builds():
        names = ["PGC_OPERATOR", "PGC_TYPE", "PGC_READS", "PGC_ISA"]
        flags = [f"-D{name}={choice}" for name, choice in zip(names, build, strict=True)]
        _, own_type, read, isa = build
        flags += INSTRUCTION_SETS[isa]
        if (read, isa) == (own_type, "portable"):
            flags.append("-DPGC_HOLDS_ENTRY")
        found += units("cpu/loops/unit.c", flags, "_" + "_".join(build))
    return found


def lists() -> dict[str, str]:
    """The macros that tell two files what else was compiled."""
    rows = (
        " ".join(f"ON({each.operator}, {each.type}, {each.compiled_as})" for each in row)
        for row in operators()
    )
    table = " ".join(f"ROW({row})" for row in rows)
    builds = " ".join(f"X({', '.join(build)})" for build in loop_builds())
    return {
        "csrc/core/table.c": f"-DPGC_OPERATORS(ROW,ON)={table}",
        "csrc/cpu/dispatch.c": f"-DPGC_LOOP_UNITS(X)={builds}",
    }


def host_units() -> list[Unit]:
    """Everything but the CUDA back end, the slowest to compile first."""
    found = []
    for name, flags in INSTRUCTION_SETS.items():
        found += units("cpu/simd/*.c", [f"-DPGC_ISA={name}", *flags], f"_{name}")
    macros = lists()
    for unit in units("core/*.c", []) + units("cpu/*.c", []):
        found.append(unit._replace(flags=[macros[unit.source]]) if unit.source in macros else unit)
    return found + loop_units() + units("python/*.c", PYTHON_FLAGS)
