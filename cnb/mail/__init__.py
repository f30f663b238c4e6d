"""Mail as text for `TextNB`. See docs/mail.md."""

from cnb.mail.folders import read
from cnb.mail.message import to_text

__all__ = ["read", "to_text"]
