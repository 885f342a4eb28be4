"""MkDocs hooks that bring the repository's files into the manual's site.

Pages link to examples and to the changelog as `../PATH`, which works in a clone and on a code host.
A site can only link to its own pages, so each of those targets becomes a page.
"""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files

_CHECKOUT = Path(__file__).resolve().parents[1]
_LINK_OUT_OF_DOCS = re.compile(r"\]\(\.\./([^)#]+)")
_LONGEST_SHOWN_BYTES = 20_000


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Adds a page for each file or folder that a page links to, and points the links at it."""
    targets: set[str] = set()
    for page in files.documentation_pages():
        targets.update(_LINK_OUT_OF_DOCS.findall(page.content_string))
        page.content_string = _LINK_OUT_OF_DOCS.sub(
            lambda link: f"]({_page_name(link[1])}", page.content_string
        )
    for target in sorted(targets):
        files.append(File.generated(config, _page_name(target), content=_page_text(target)))
    return files


def _page_name(target: str) -> str:
    return "changelog.md" if target == "CHANGELOG.md" else f"repository/{target}.md"


def _page_text(target: str) -> str:
    path = _CHECKOUT / target
    if not path.exists():
        raise PluginError(f"a page links to ../{target}, which does not exist. Correct the link.")
    if target == "CHANGELOG.md":
        return path.read_text().replace("](docs/", "](")
    files = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
    return "\n\n".join([f"# {target}", *map(_listing, files)])


def _listing(file: Path) -> str:
    heading = f"## {file.relative_to(_CHECKOUT)}"
    if file.stat().st_size > _LONGEST_SHOWN_BYTES:
        return f"{heading}\n\nThis file is too long to show. Open it in a clone of the repository."
    return f"{heading}\n\n````{file.suffix.removeprefix('.')}\n{file.read_text()}````"
