"""Help with the grammar of messages."""


def counted(count: int, noun: str) -> str:
    """Put a number before a noun that has a regular plural: "1 file", "2 files"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
