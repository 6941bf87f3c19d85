"""Reads signatures and annotations, also where they name what is imported only for a type checker.

From Python 3.14 such a name needs no quotes, and it fails only when something reads the annotation.
"""

import inspect
import sys
from collections.abc import Callable
from typing import Any

if sys.version_info >= (3, 14):
    from annotationlib import Format, get_annotations

    def signature_of(function: Callable[..., Any]) -> inspect.Signature:
        try:
            return inspect.signature(function)
        except Exception:  # reading an annotation runs the application's code
            return inspect.signature(function, annotation_format=Format.STRING)

    def annotations_of(holder: Any) -> dict[str, Any]:
        return get_annotations(holder, format=Format.FORWARDREF)

else:
    signature_of = inspect.signature
    annotations_of = inspect.get_annotations
