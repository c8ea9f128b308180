"""The files for a paper: LaTeX tables, methods and bibliography."""
