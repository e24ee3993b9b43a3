"""Tables computed from stored records alone, without torch."""
