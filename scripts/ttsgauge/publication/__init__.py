"""The HTML report and the provenance record of a study."""
