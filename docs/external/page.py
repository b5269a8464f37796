"""The second checker as one page that needs no other file."""

from pathlib import Path


def page() -> str:
    """page.html, with the files of checker/ inside it."""
    folder = Path(__file__).parent
    sources = "".join(
        f'\n"./{path.name}": (module, require) => {{\n{path.read_text(encoding="utf-8")}}},\n'
        for path in sorted(folder.glob("checker/*.js"))
    )
    return (folder / "page.html").read_text(encoding="utf-8").replace("/* checker */", sources)
