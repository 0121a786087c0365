"""The environment that the agent starts in: the user's own, less its keys, and pointed at our model."""

import re
from collections.abc import Mapping

DUMMY_KEY = "sk-contractbench0probe0dummy0key0123456789abcdefABCDEF"

_CREDENTIAL = re.compile(
    r"(KEYS?|TOKENS?|SECRETS?|CREDENTIALS?|(^|_)(PAT|AUTH|AUTHORIZATION|HEADERS))(_|[0-9]*$)",
    re.IGNORECASE,
)
_PASSWORD = re.compile(r"PASS(WORD|WD|PHRASE)|(^|_)PASS$|_PWD$", re.IGNORECASE)
_SETTING = re.compile(r"[0-9]{1,9}|true|false", re.IGNORECASE)
_KEY = re.compile(r"\b(sk-|gsk_|xai-|hf_|AIza|AKIA|pplx-|nvapi-|gh[pousr]_|github_pat_|eyJ)[\w-]{16,}")
_LONG_ENOUGH_TO_SEEK = 16


def _names_a_credential(name: str, value: str) -> bool:
    """MAX_TOKENS=4096 and git's GIT_CONFIG_KEY_0 only sound like one."""
    if _PASSWORD.search(name):
        return True
    return bool(_CREDENTIAL.search(name)) and not (
        _SETTING.fullmatch(value) or name.startswith("GIT_CONFIG_")
    )


def agent_environment(own: Mapping[str, str], model_url: str) -> dict[str, str]:
    withheld = {name: value.strip() for name, value in own.items() if _names_a_credential(name, value)}
    keys = [key for key in withheld.values() if len(key) >= _LONG_ENOUGH_TO_SEEK]

    def holds_a_key(value: str) -> bool:
        return not value.startswith("/") and bool(_KEY.search(value) or any(key in value for key in keys))

    kept = {name: value for name, value in own.items() if name not in withheld and not holds_a_key(value)}
    return kept | {
        "OPENAI_BASE_URL": f"{model_url}/v1",
        "OPENAI_API_BASE": f"{model_url}/v1",
        "OPENAI_API_KEY": DUMMY_KEY,
        "ANTHROPIC_BASE_URL": model_url,
        "ANTHROPIC_API_BASE": model_url,
        "ANTHROPIC_API_URL": model_url,
        "ANTHROPIC_API_KEY": DUMMY_KEY,
    }
