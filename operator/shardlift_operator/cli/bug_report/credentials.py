"""Finds credentials in text by their form, because a report never reads the values of Secrets."""

import re

from shardlift_operator.cli.bug_report.private_values import REMOVED

_NAME_END = (
    r"(?:(?:api|access|account|secret|private|auth|encryption)[-_]?keys?(?:[-_]?id)?|token|secret"
    r"|passw(?:or)?d|passphrase|credentials?|signature|authorization|cookie)"
)
_CREDENTIAL_NAME = re.compile(rf"{_NAME_END}$|(?:^|[-_./])(?:keys?|pass|pwd|pin)$", re.IGNORECASE)
_VALUE = r"""(?:\[[^\]]*\]|"(?:[^"\\]|\\.)*"|'[^']*'|\\".*?\\"|(?:Bearer |Basic )?[^\s,;&}]+)"""
_RULES = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*-----|$)", REMOVED),
        # A password that was not escaped may hold / and @.
        (r"""://(?:[^\s/"']+|[^\s/:"']*:(?!\d+/)[^\s"']+)@""", f"://{REMOVED}@"),
        (r"""\?[-\w.%]+=[^\s"']*""", f"?{REMOVED}"),
        # A bare word before ": " is usually prose, as in "has no token: set one". So this rule
        # skips that form, and the next one matches it only for more specific names.
        (
            rf"""(?i)({_NAME_END}(?:\\?["']\s*:\s*|\s?=\s?|:(?=\S)))(?!None\b|null\b){_VALUE}""",
            rf"\1{REMOVED}",
        ),
        (
            rf"(?i)(?<![-\w])((?:\w[-\w]*[-_]{_NAME_END}|api[-_]?key|authorization|password): )"
            + _VALUE,
            rf"\1{REMOVED}",
        ),
        (rf"(?i)(--[-\w]*{_NAME_END}[\"',]*\s+)(?!-|or |instead){_VALUE}", rf"\1{REMOVED}"),
        (r"\b(Bearer|Basic) [-\w.~+/=]{8,}", rf"\1 {REMOVED}"),
        (
            r"\b(?:hf_[A-Za-z0-9]{20,}|sk-[-\w]{16,}|(?:AKIA|ASIA)[A-Z0-9]{16}|gh[opsu]_\w{20,}"
            r"|AIza[-\w]{30,}|ya29\.[-\w.]+|eyJ[-\w]{8,}\.[-\w]+\.[-\w]*)",
            REMOVED,
        ),
    )
)
_HINT = re.compile(
    r"[@?]|key|token|secret|pass|credential|signature|authorization|cookie|bearer|basic"
    r"|hf_|sk-|akia|asia|gh[opsu]_|aiza|ya29|eyj"
)
"""A fast pre-check. Most text has no match once it is in lower case, and then no rule applies."""


def names_a_credential(name: str) -> bool:
    """Whether a variable, flag or field with this name is likely to hold a credential."""
    return bool(_CREDENTIAL_NAME.search(name))


def without_credentials(text: str) -> str:
    """Returns the text with everything that looks like a credential replaced by REMOVED."""
    if _HINT.search(text.lower()):
        for pattern, replacement in _RULES:
            text = pattern.sub(replacement, text)
    return text
