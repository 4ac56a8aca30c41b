"""The report: metrics, tables, figures, the summary, the page and the model card."""
