"""Sphinx directives that write the reference and the gallery while the manual is built."""

import contextlib
import importlib
import inspect
import io
import pkgutil
import re
from pathlib import Path
from typing import ClassVar

import matplotlib.pyplot as plt
from sphinx.util.docutils import SphinxDirective

import examples

# Docstrings write |x|, (coils, *shape) and `Result`s, which reStructuredText would misread.
CODE_OR_SYMBOL = re.compile(r"(?P<code>`[^`]*`)(?P<suffix>\w)?|[|*]")


class Generated(SphinxDirective):
    """A directive that stands for the Markdown blocks that its `blocks()` yields."""

    def run(self):
        return self.parse_text_to_nodes("\n\n".join(self.blocks()), allow_section_headings=True)


class PublicNames(Generated):
    """Document every name in a module's `__all__`."""

    required_arguments = 1
    # The module from which users import the names, if it is another.
    option_spec: ClassVar = {"under": str}

    def blocks(self):
        module = importlib.import_module(self.arguments[0])
        yield module.__doc__.splitlines()[0]
        for name in module.__all__:
            path = f"{self.options.get('under', module.__name__)}.{name}"
            if inspect.isclass(getattr(module, name)):
                yield f"```{{eval-rst}}\n.. autoclass:: {path}\n   :members:\n```"
            else:
                yield f"```{{eval-rst}}\n.. autofunction:: {path}\n```"


class Gallery(Generated):
    """Run every example, and show its picture and source."""

    def blocks(self):
        plt.switch_backend("Agg")
        for found in pkgutil.iter_modules(examples.__path__):
            module = importlib.import_module(f"examples.{found.name}")
            if hasattr(module, "main"):
                self.env.note_dependency(module.__file__)
                title, _, description = module.__doc__.partition("\n")
                code = inspect.getsource(module).split('"""', 2)[2].strip()
                yield f"## {title.rstrip('.')}"
                yield description
                yield f"![{title}](</{self.draw(module)}>)"
                yield f"`python -m {module.__name__}`"
                yield f"```python\n{code}\n```"

    def draw(self, module):
        path = Path(self.env.doctreedir) / "gallery" / f"{Path(module.__file__).stem}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.redirect_stdout(io.StringIO()):
            figure = module.main()
        figure.savefig(path, dpi=90)
        plt.close(figure)
        return path.as_posix()


def escaped(match):
    if not match["code"]:
        return rf"\{match[0]}"
    return rf"{match['code']}\ {match['suffix']}" if match["suffix"] else match["code"]


def escape_docstring(_app, _what, _name, _obj, _options, lines):
    for number, line in enumerate(lines):
        if not line.lstrip().startswith((">>>", "...")):
            lines[number] = CODE_OR_SYMBOL.sub(escaped, line)


def setup(app):
    app.add_directive("public-names", PublicNames)
    app.add_directive("gallery", Gallery)
    app.connect("autodoc-process-docstring", escape_docstring, priority=0)  # before napoleon
