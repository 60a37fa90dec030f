"""Build the manual with: python -m sphinx -W docs build/manual"""

import sys
from importlib.metadata import version as installed_version
from pathlib import Path

DOCS = Path(__file__).parent
sys.path[:0] = [str(DOCS), str(DOCS.parent)]

project = "sparse_recover"
release = installed_version("sparse-recover")

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "generated_pages"]
myst_heading_anchors = 3

# Docstrings quote code in single backticks.
default_role = "literal"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
# scikit-learn adds these to estimators, with links into its own manual.
autodoc_default_options = {"exclude-members": "set_fit_request, set_score_request"}
napoleon_use_ivar = True

html_theme = "alabaster"
html_theme_options = {"page_width": "1150px", "show_powered_by": False}
html_show_copyright = False
