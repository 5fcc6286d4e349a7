"""Write docs/api.md from the docstrings."""

import inspect
import re
from pathlib import Path
from types import ModuleType
from typing import Any

import jaxct

PAGE = Path(__file__).parents[1] / "docs/api.md"


def entry(name: str, value: Any) -> str:
    call = ""
    if not inspect.isclass(value):
        bare = [p.replace(annotation=p.empty) for p in inspect.signature(value).parameters.values()]
        call = f"`{name}{inspect.Signature(bare)}`\n\n"
    prose, *sections = re.split(
        r"\n\n(?=(?:Args|Attributes|Example|Raises):)", inspect.getdoc(value) or "", maxsplit=1
    )
    return f"### {name}\n\n{call}{prose}\n\n" + "".join(f"```text\n{text}\n```\n\n" for text in sections)


def reference() -> str:
    text, seen = "# API\n\nMade from the docstrings by `scripts/api_reference.py`.\n\n", []
    packages = [
        jaxct,
        *(
            getattr(jaxct, name)
            for name in ("noise", "metrics", "ct", "flann", "tuning", "optimize", "report")
        ),
    ]
    for package in packages:
        text += f"## {package.__name__}\n\n"
        for name in sorted(package.__all__, key=str.lower):
            value = getattr(package, name)
            if (
                value not in seen
                and not isinstance(value, ModuleType)
                and getattr(value, "__module__", "").startswith("jaxct")
            ):
                seen.append(value)
                text += entry(name, value)
    return text.rstrip() + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
