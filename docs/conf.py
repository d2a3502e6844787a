"""Sphinx's settings. `tools/run.py docs` builds the site from the installed package."""

from importlib.metadata import version as version_of

project = "swar"
release = version_of(project)
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
templates_path = ["_templates"]
html_theme = "furo"
html_show_copyright = False

myst_heading_anchors = 3
default_role = "code"  # docstrings mark code as Markdown does
smartquotes = False  # it would turn "auto" and --flag into text that cannot be pasted
strip_signature_backslash = True  # or `tuning_` would lose its underscore
autodoc_typehints = "none"  # each docstring says in words what an argument may be
autodoc_member_order = "alphabetical"
napoleon_use_ivar = True
napoleon_use_param = False
napoleon_use_rtype = False
