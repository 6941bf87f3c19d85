"""A Python traceback with the frames of libraries folded away."""

import re
from dataclasses import dataclass, field
from itertools import groupby

_FRAME = re.compile(r'[ |]*File "(?P<file>.*)", line (?P<line>\d+)(?:, in (?P<function>.*))?')
_LIBRARY = re.compile(
    r"[/\\](site-packages|dist-packages|python3\.\d+|Lib|flightreel[/\\](integrations|recording|calls|replay))[/\\]|^<frozen"
)
# An ExceptionGroup draws a box around each of its tracebacks.
_GROUP_MARGIN = re.compile(r"^ +[|+](?: |$)")
_GROUP_RULE = re.compile(r" +\+[-+]+(?: [\d.]+ -+)?")
_MARKERS = re.compile(r"[ |~^]*")
MOST_LINES = 4000


@dataclass
class Frame:
    file: str
    line: str
    function: str
    code: list[str] = field(default_factory=list)

    @property
    def short_file(self) -> str:
        return "/".join(re.split(r"[/\\]", self.file)[-3:])

    @property
    def in_library(self) -> bool:
        return _LIBRARY.search(self.file) is not None


@dataclass
class Block:
    """Either neighbouring frames of one sort, or the text between frames."""

    frames: list[Frame] = field(default_factory=list)
    folded: bool = False
    text: str = ""


def fold(traceback: str, error: str | None) -> list[Block]:
    """Text that is no Python traceback stays as it is. `error` is shown apart, so it is not repeated."""
    entries: list[Frame | str] = []
    for line in traceback.splitlines()[-MOST_LINES:]:
        line = _GROUP_MARGIN.sub("", line)
        if _GROUP_RULE.fullmatch(line):
            entries.append("")
        elif found := _FRAME.fullmatch(line):
            entries.append(Frame(found["file"], found["line"], found["function"] or ""))
        elif entries and isinstance(entries[-1], Frame) and line.lstrip(" |") and line.startswith("    "):
            if not _MARKERS.fullmatch(line):
                entries[-1].code.append(line[4:])
        elif line.strip() and not line.endswith("Traceback (most recent call last):"):
            entries.append(line)

    blocks = []
    for in_library, group in groupby(entries, key=lambda entry: getattr(entry, "in_library", None)):
        members = list(group)
        frames = [member for member in members if isinstance(member, Frame)]
        blocks.append(
            Block(frames, bool(in_library), "" if frames else "\n".join(map(str, members)).strip("\n"))
        )
    if error and len(blocks) > 1 and error.strip() in blocks[-1].text:
        # What follows the error is the exception's notes.
        blocks[-1].text = blocks[-1].text.partition(error.strip())[2].strip()
    return [block for block in blocks if block.frames or block.text not in ("", error)]
