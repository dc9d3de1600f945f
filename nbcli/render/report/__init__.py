"""HTML pages of charts and tables. Each is one file, with no script and no need of a network."""

from nbcli.render.report.pages import comparison_page, evaluation_page, explanation_page

__all__ = ["comparison_page", "evaluation_page", "explanation_page"]
