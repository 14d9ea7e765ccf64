"""Checks in gcc's machine code that each loop of each fold kernel is a vector loop.

    vector_loops.py OBJDUMP OBJECT...

Each OBJECT is a build's cpu_kernels.c.o, for any instruction set: none is run.
"""

import re
import subprocess
import sys

# The loops that may be scalar, by instruction set. docs/reduce-ops.md gives the reasons.
OF_128_BITS = r"U?INT64_AVG_(?!of_two)|COMPLEX128_MIN_"
EXCEPTIONS = {
    "BASELINE": [OF_128_BITS, r"U?INT64_(MIN|MAX|LAND|LOR|LXOR)_"],
    "AVX2": [OF_128_BITS],
    "AVX512": [OF_128_BITS],
    "NEON": [OF_128_BITS, r"UINT64_(PRODUCT|PREMUL_SUM)_"],
}

X86_STORE = r"v?(mov([ua]p[sd]|dq[ua]\d*)|cvtps2ph|pmov[dqw][bdw]|extract\w+) .*mm\d+,.*\)$"
X86_SCALAR = (
    r"v?(add|sub|mul|div|min|max|u?comi)s[sd] |v?cvt\w*s[sd]\w* "
    r"|i?(mul|div)[bwlq]? [^v]|cmov|set|call"
)
ARM_STORE = r"stu?r q|stp [dq]|st[12] \{.*\},"
ARM_SCALAR = r"f(add|sub|mul|div|cmp|csel|cvt)\w* [hsd]\d|(mul|madd|[su]div|csel|cset) [wx]|bl "
VECTOR_STORE = re.compile(f"{X86_STORE}|{ARM_STORE}")
SCALAR_WORK = re.compile(f"{X86_SCALAR}|{ARM_SCALAR}")
BRANCH = re.compile(r"(?:j\w+|b|b\.\w+|[ct]bn?z) (?:.* )?([0-9a-f]+) <")


def functions_in(listing):
    """Gives each function's name, with its instructions by address."""
    for name, body in re.findall(r"^[0-9a-f]+ <(.*)>:\n((?:.+\n)*)", listing, re.MULTILINE):
        lines = re.findall(r"^ *([0-9a-f]+):\t(.*)", body, re.MULTILINE)
        yield name, {int(address, 16): " ".join(text.split()) for address, text in lines}


def loops_in(code):
    for end, instruction in code.items():
        branch = BRANCH.match(instruction)
        start = int(branch[1], 16) if branch else None
        if start in code and start < end:
            yield [text for address, text in code.items() if start <= address <= end]


def is_vector_loop(loop):
    return any(map(VECTOR_STORE.match, loop)) and not any(map(SCALAR_WORK.match, loop))


def check(objdump, path):
    def dump(*options):
        return subprocess.check_output([objdump, *options, path], text=True, timeout=60)

    isa = re.search(r" cpu_kernels_(\w+)$", dump("-t"), re.MULTILINE)[1]
    vector, scalar = [], []
    for name, code in functions_in(dump("-d", "--no-show-raw-insn")):
        # One with no loop only chooses another, or is the same as another and jumps there.
        loops = [] if name.endswith("_pass") else list(loops_in(code))
        if loops:
            (vector if any(map(is_vector_loop, loops)) else scalar).append(name)
    unexcused = [name for name in scalar if not re.search("|".join(EXCEPTIONS[isa]), name)]
    print(f"{isa}: {len(vector)} vector loops, {len(scalar)} scalar")
    for name in unexcused:
        print(f"  {name} is scalar")
    # Every set has both kinds, so this also notices a listing that the patterns do not fit.
    return len(vector) > 200 and len(scalar) > 0 and not unexcused


if __name__ == "__main__":
    results = [check(sys.argv[1], path) for path in sys.argv[2:]]
    sys.exit(0 if results and all(results) else 1)
