"""Filling in the templates of the web pages."""

from pathlib import Path

from espnet_cisbwe.errors import import_extra


def render(template: str, **values: object) -> str:
    """Return a page of `templates/` as HTML, in which the text among `values` stays text."""
    jinja2 = import_extra("jinja2", "score")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(**values)
