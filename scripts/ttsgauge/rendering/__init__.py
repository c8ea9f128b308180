"""The document model, its Markdown, LaTeX and HTML renderers, and plotting."""
