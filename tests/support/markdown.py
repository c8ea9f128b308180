"""An independent Markdown parser, to check what a reader's viewer would show."""

from markdown_it import MarkdownIt


def convert_markdown_to_html(text):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)


def parse_table(text, first_title="System"):
    """Return the rows, by title, of the first Markdown table that starts with `first_title`."""
    table = next(block for block in text.split("\n\n") if block.startswith(f"| {first_title} |"))
    header, _, *rows = (line[2:-2].split(" | ") for line in table.strip().splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]
