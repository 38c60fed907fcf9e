"""Writes the tables of docs/settings.md from the settings' own declarations."""

from pathlib import Path

from livefactors.cli.groups import GROUPS
from livefactors.cli.options import default_text, describe, fields
from livefactors.model.settings import FIXED
from livefactors.settings import flag

PAGE = Path(__file__).parents[2] / "docs" / "settings.md"


def page():
    text = PAGE.read_text().partition("\n## ")[0]
    for heading, groups in GROUPS.items():
        text += f"\n## {heading}\n\n| Setting | Default | Meaning |\n|---|---|---|\n"
        for field in (field for group in groups for field in fields(group)):
            kind, meaning = describe(field)
            if choices := getattr(kind, "values", ()):
                meaning += f" One of {', '.join(f'`{choice}`' for choice in choices)}."
            if field.name in FIXED:
                meaning += " Fixed when the model is made."
            default = f"`{default_text(field)}`" if default_text(field) else ""
            text += f"| `{flag(field.name)}` | {default} | {meaning} |\n"
    return text


if __name__ == "__main__":
    PAGE.write_text(page())
