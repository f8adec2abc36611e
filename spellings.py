"""When two spellings are one name, for every layer.

>>> name_key("Turning & Milling") == name_key("turning_&_milling")
True
"""

from unicodedata import normalize


def name_key(name: str) -> str:
    """What is left of a name when letter case and space against underscore do not matter."""
    return "_".join(normalize("NFC", name.casefold()).replace("_", " ").split())
