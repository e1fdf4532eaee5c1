import pytest

from harness.redaction import WITHHELD, is_secret, scrubbed, withheld, without_credentials

TOKEN = "Zk3vQ9x7LmP2aB8cD4eF6gH1"


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("HF_TOKEN", "abc", True),
        ("PGPASSWORD", "abc", True),
        ("aws_secret_access_key", "abc", True),
        ("DATABASE", "postgres://me:abc@db/main", True),
        ("DATA", "https://files.example/x?sig=abc", True),
        ("ANYTHING", f"ghp_{TOKEN}", True),
        ("TOKENIZERS_PARALLELISM", "2", False),
        ("MAX_TOKENS", "4096", False),
        ("PYTHONPATH", "/case", False),
        ("USE_AUTH", "1", False),
        ("SSH_KEY_FILE", "/case/id", False),
        ("MIRROR", "https://files.example/x", False),
    ],
)
def test_secrets_are_told_by_name_or_value(name, value, secret):
    assert is_secret(name, value) is secret
    assert withheld({name: value}) == {name: WITHHELD if secret else value}


@pytest.mark.parametrize(
    ("value", "log", "left"),
    [
        (TOKEN, f"a{TOKEN}b", f"a{WITHHELD}b"),
        (TOKEN, f"{TOKEN[:14]}\n[cut]\n{TOKEN[10:]}", f"{WITHHELD}\n[cut]\n{WITHHELD}"),
        ("p@ss w", "p%40ss%20w", WITHHELD),
        ("on3", "python3 said on3", f"python3 said {WITHHELD}"),
        ("postgres://me:hunter2@db/main", "wrong password hunter2", f"wrong password {WITHHELD}"),
    ],
)
def test_a_secret_leaves_a_log_even_when_cut_or_escaped(value, log, left):
    assert scrubbed(log, {"MY_TOKEN": value, "OTHER": "said"}) == left


def test_addresses_lose_credentials_and_queries_and_nothing_else():
    assert without_credentials("https://u:p@w@h/a@1.whl?t=1#sha256=2") == "https://h/a@1.whl#sha256=2"
    assert without_credentials(f"at 'https://h/t/{TOKEN}/c' or me@h?") == "at 'https://h/c' or me@h?"


def test_a_token_is_withheld_from_any_text_and_a_name_is_not():
    token = "hf_" + "a1" * 16
    assert scrubbed(f"hf_hub_download_with_retry({token})", {}) == "hf_hub_download_with_retry(<withheld>)"
