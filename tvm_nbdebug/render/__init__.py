"""A report as text, Markdown, HTML or a widget. The other modules decide what those four views share."""
