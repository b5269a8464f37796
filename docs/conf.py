"""Build the site with ``sphinx-build -W docs docs/_build/html``. Every example runs."""

import re
import runpy
from pathlib import Path

from sphinx.ext.napoleon import Config, NumpyDocstring

import dro_join

project = "dro_join"
release = version = dro_join.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx_gallery.gen_gallery"]
exclude_patterns = ["_build", "examples/*.rst", "sg_execution_times.rst"]
html_theme = "furo"
html_title = f"dro_join {release}"
html_show_copyright = False
html_static_path = ["site.css"]
html_css_files = ["site.css"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
mathjax4_config = {"output": {"linebreaks": {"inline": False}}}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
toc_object_entries_show_parents = "hide"

sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "capture_repr": (),
    "image_srcset": ["2x"],
    "write_computation_times": False,
    "min_reported_time": 3600,  # seconds; no page reports its running time
}

# The sidebar. A page that is not named here is listed under "More".
SECTIONS = {
    "Learn": ["derivation", "formulations", "slack", "radii", "corrections", "glossary"],
    "Stories": ["gallery/index", "examples/solutions"],
    "How to get a reference solve": ["solvers", "exact", "programs", "pgd", "reading", "open-gap"],
    "How to validate a solver": ["validating", "own-set", "curves", "recheck"],
    "How to change the model": ["modeling", "fairness", "many-tables", "sparse"],
    "How to work from files": ["files", "estimators", "model-file", "fuse"],
    "Reference": ["api", "commands", "format", "certificate", "architecture", "changelog"],
    "Measurements": [
        "benchmarks",
        "standings",
        "reproduction",
        "accuracy",
        "worked-runs",
        "adult",
        "studies",
    ],
}
# Members that only the package uses, and the module whose classes have no others.
INTERNAL = {"rows", "own_plan", "limited_plan", "plan_rates", "entry", "capabilities"}
LOSSES = "dro_join.problem.losses"
# An entry with several names, such as "lower, upper", stays one entry.
NUMPY_STYLE = Config(
    napoleon_use_param=False,
    napoleon_use_rtype=False,
    napoleon_custom_sections=[("Attributes", "params_style")],
)


def add_sidebar(app, page, source):
    """Append the tables of contents here, so that index.md stays plain Markdown."""
    if page != "index":
        return
    found = app.env.found_docs - {"index"}
    named = {name for names in SECTIONS.values() for name in names}
    others = sorted(name for name in found - named if Path(name).parts[0] != "gallery")
    for caption, names in (SECTIONS | {"More": others}).items():
        if entries := "\n".join(name for name in names if name in found):
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}\n```\n"


def link_examples(app, page, source):
    """A link to an example's script leads, on the site, to its rendered page."""
    source[0] = re.sub(r"\]\((?:examples/)?(\d\w+)\.py\)", r"](/gallery/\1.rst)", source[0])


def add_slider(app, page, source):
    """On the site, the picture after ``<!-- slider -->`` gives way to the figure with a slider."""
    if found := re.search(r"<!-- slider -->\n.*", source[0]):
        app.env.note_dependency("slider.py")
        html = runpy.run_path(app.srcdir / "slider.py")["widget"](app.outdir)
        source[0] = source[0].replace(found[0], f"```{{raw}} html\n{html}```")


def add_checker(app, page, source):
    """The site gains check.html, and the page about it links there."""
    if page == "recheck":
        app.env.note_dependency("slider.py")
        html = runpy.run_path(app.srcdir / "external" / "page.py")["page"]()
        (app.outdir / "check.html").write_text(html, encoding="utf-8")
        source[0] = source[0].replace("`check.html`", '<a href="check.html">check.html</a>')


def link_names(app, page, source):
    """In the API page's tables, each name leads to its entry."""

    def link(name):
        module = "dro_join.plots" if name[1].startswith("plot_") else "dro_join"
        return f"{{py:obj}}`~{module}.{name[1]}`"

    if page == "api":
        source[0] = re.sub(r"(?m)^\|.*", lambda row: re.sub(r"`(\w+)`", link, row[0]), source[0])


def format_docstring(app, what, name, obj, options, lines):
    """Convert a NumPy-style docstring to reStructuredText.

    Docstrings write |x|, ‖θ‖* and coef_ as plain text, so those marks are escaped first. Napoleon
    as an extension would also take "a: b" in a property's summary for a type and a description.
    """
    text = re.sub(r"(?s)``.*?``|([|*]|_\b)", lambda m: "\\" * bool(m[1]) + m[0], "\n".join(lines))
    lines[:] = NumpyDocstring(text, NUMPY_STYLE).lines()


def skip_borrowed(app, what, name, obj, skip, options):
    """Inherited members are shown only if they are ours, not scikit-learn's or Python's."""
    function = getattr(obj, "fget", None) or getattr(obj, "func", obj)  # within a property
    module = getattr(function, "__module__", None) or ""
    ours = module.startswith("dro_join") and module != LOSSES
    return skip or (what != "module" and (not ours or name in INTERNAL))


def setup(app):
    app.connect("autodoc-skip-member", skip_borrowed)
    app.connect("source-read", add_sidebar)
    app.connect("source-read", link_examples)
    app.connect("source-read", add_slider)
    app.connect("source-read", add_checker)
    app.connect("source-read", link_names)
    app.connect("autodoc-process-docstring", format_docstring)
