"""The report: figures and a page from stored records alone, without torch."""
