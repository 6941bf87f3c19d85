"""What the fence adds to a result, as text."""

from flightreel.schema.replays import FileChange, Outcome, Replay
from flightreel.text import terminal

_MOST_FILES, _MOST_LINES = 20, 6


def fence_text(result: Outcome | Replay) -> str:
    """Empty if there is nothing to say."""
    lines = [terminal.line(result.unfenced, 400)] if result.unfenced else []
    if result.files:
        lines.append("Files, changed only in scratch:")
    for file in result.files[:_MOST_FILES]:
        lines.append("  " + terminal.line(f"{file.path}: {what_happened(file)}", 300))
        content = (file.content or "").splitlines()
        lines += ["    | " + terminal.line(line, 160) for line in content[:_MOST_LINES]]
        if content and (file.cut or len(content) > _MOST_LINES):
            lines.append("    | …")
    if more := len(result.files[_MOST_FILES:]) + result.more_files:
        lines.append(f"  … and {more:,} more")
    return "\n".join(lines)


def what_happened(file: FileChange) -> str:
    if file.origin:
        return f"renamed from {file.origin}"
    return file.change if file.size is None else f"{file.change}, {file.size:,} byte{'s' * (file.size != 1)}"
