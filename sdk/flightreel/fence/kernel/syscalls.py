"""The system calls by which something leaves a process, and the filter that hands them to the supervisor."""

import os
import struct
from collections.abc import Iterator

MACHINES = {"x86_64": (0xC000003E, 317, 319), "aarch64": (0xC00000B7, 277, 279)}
"""The kernel's id for each, and its numbers for `seccomp` and `memfd_create`."""

ATTACH = -0x464C5201
"""`ftruncate` on this descriptor introduces a process to its supervisor. The last byte is a version."""
HANDOVER = 0x4884
"""Flags that mean nothing together. The `sendmsg` that takes the listener to the supervisor has them."""
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

# name: x86-64, Arm, and what each argument is. d: a descriptor that is written; p: a path that is
# changed; a: the folder that the next path starts from; f: flags of open; m: a mode.
_CALLS: dict[str, tuple[int, int | None, str]] = {
    "write": (1, 64, "d"),
    "sendto": (44, 206, "d"),
    "sendmsg": (46, 211, "d"),
    "sendmmsg": (307, 269, "d"),
    "connect": (42, 203, "d"),
    "writev": (20, 66, "d"),
    "pwrite64": (18, 68, "d"),
    "pwritev": (296, 70, "d"),
    "pwritev2": (328, 287, "d"),
    "sendfile": (40, 71, "d"),
    "splice": (275, 76, "..d"),
    "copy_file_range": (326, 285, "..d"),
    "ftruncate": (77, 46, "d"),
    "fallocate": (285, 47, "d"),
    "mmap": (9, 222, "....d"),
    "open": (2, None, "pfm"),
    "openat": (257, 56, "apfm"),
    "openat2": (437, 437, "ap"),
    "creat": (85, None, "p"),
    "truncate": (76, 45, "p"),
    "unlink": (87, None, "p"),
    "unlinkat": (263, 35, "ap"),
    "rmdir": (84, None, "p"),
    "rename": (82, None, "pp"),
    "renameat": (264, 38, "apap"),
    "renameat2": (316, 276, "apap"),
    "mkdir": (83, None, "pm"),
    "mkdirat": (258, 34, "apm"),
    "link": (86, None, "pp"),
    "linkat": (265, 37, "apap"),
    "symlink": (88, None, ".p"),
    "symlinkat": (266, 36, ".ap"),
    "mknod": (133, None, "p"),
    "mknodat": (259, 33, "ap"),
    "chmod": (90, None, "p"),
    "fchmodat": (268, 53, "ap"),
    "fchmodat2": (452, 452, "ap"),
    "chown": (92, None, "p"),
    "lchown": (94, None, "p"),
    "fchownat": (260, 54, "ap"),
    "utimensat": (280, 88, "ap"),
    "io_uring_setup": (425, 425, ""),
}

_LOAD, _RETURN, _IF_EQUAL, _IF_GREATER, _IF_ANY_BIT = 0x20, 0x06, 0x15, 0x25, 0x45
_ALLOW, _ASK = (_RETURN, 0, 0, 0x7FFF0000), (_RETURN, 0, 0, 0x7FC00000)
_MAP_SHARED, _PROT_WRITE = 1, 2

Instruction = tuple[int, int, int, int]


def calls_of(machine: str) -> dict[int, tuple[str, str]]:
    """By number: the name, and what the arguments are."""
    numbered = ((arm if machine == "aarch64" else x86, name) for name, (x86, arm, _) in _CALLS.items())
    return {number: (name, _CALLS[name][2]) for number, name in numbered if number is not None}


def program(machine: str) -> bytes:
    """Classic BPF. A jump counts the instructions that it skips, if true and if false."""
    code = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, MACHINES[machine][0]), _ALLOW, (_LOAD, 0, 0, 0)]
    for number, (name, arguments) in calls_of(machine).items():
        body = [*_exceptions(name, arguments), _ASK]
        code += [(_IF_EQUAL, 0, len(body), number), *body]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in [*code, _ALLOW])


def _exceptions(name: str, arguments: str) -> Iterator[Instruction]:
    """What is common and harmless never leaves the kernel."""

    def load(argument: int) -> Instruction:
        return _LOAD, 0, 0, 16 + 8 * argument

    if "f" in arguments:
        yield from (load(arguments.index("f")), (_IF_ANY_BIT, 1, 0, WRITING), _ALLOW)
    elif name in ("write", "writev"):
        yield from (load(0), (_IF_GREATER, 1, 0, 2), _ALLOW)
    elif name == "sendmsg":
        yield from (load(2), (_IF_EQUAL, 0, 1, HANDOVER), _ALLOW)
    elif name == "mmap":
        yield from (load(3), (_IF_ANY_BIT, 1, 0, _MAP_SHARED), _ALLOW)
        yield from (load(2), (_IF_ANY_BIT, 1, 0, _PROT_WRITE), _ALLOW)
