"""The spoken forms of English and Chinese text, for comparison by the CER."""
