import os
import subprocess
import sys
from pathlib import Path

import pytest

from contractbench.agents import AgentOptions, key_variables, load_environment, resolve_agent
from contractbench.agents.llm.providers.aliases import load_aliases
from contractbench.agents.llm.providers.catalog import PROVIDERS
from contractbench.agents.llm.providers.endpoint import find_endpoint
from contractbench.cli import main
from contractbench.errors import UsageError
from contractbench.results.privacy import redact

KEY = "sk-dummy-0123456789abcdef"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("orcale", "Did you mean 'oracle'"),
        ("gpt4o", "Did you mean 'gpt-4o'"),
        ("opnai/gpt-5", "Did you mean 'openai'"),
        ("Qwen/Qwen3-8B", "write vllm/Qwen/Qwen3-8B"),
        ("openai/", "names no model"),
        ("gpt-5.2", "Set OPENAI_API_KEY"),
        ("claude-3.5-sonnet", "Set ANTHROPIC_API_KEY"),
        ("gemini-1.5-pro", "Set GOOGLE_API_KEY"),
        ("llama-3.1-70b", "Set TOGETHER_API_KEY"),
        ("huggingface/org/m", "Set HF_TOKEN"),
        ("vllm/m", "Give --base-url"),
    ],
)
def test_a_wrong_name_or_a_missing_key_is_explained_at_once(spec, message):
    with pytest.raises(UsageError, match=message):
        resolve_agent(spec, AgentOptions())


@pytest.mark.parametrize("url", ["localhost:8000", "ftp://localhost", "http://", "http://localhost:port"])
def test_a_base_url_that_is_no_url_is_refused(url):
    with pytest.raises(UsageError, match="must look like"):
        resolve_agent("vllm/m", AgentOptions(base_url=url))


def test_a_key_with_a_stray_character_is_refused_without_being_shown():
    os.environ["OPENAI_API_KEY"] = f"“{KEY}”"

    with pytest.raises(UsageError, match="OPENAI_API_KEY holds a character") as raised:
        resolve_agent("gpt-5.2", AgentOptions())
    assert KEY not in str(raised.value)


def test_an_alias_has_its_models_true_name():
    os.environ["OPENAI_API_KEY"] = KEY

    agent = resolve_agent("gpt-4o", AgentOptions())

    assert (agent.name, agent.trusted) == ("openai/gpt-4o-2024-08-06", False)


def test_a_model_that_another_answers_for_is_pointed_out(caplog):
    os.environ["GEMINI_API_KEY"] = KEY

    resolve_agent("google/gemini-2.5-pro", AgentOptions())

    assert "gemini-2.5-pro is retired" in caplog.text


def test_built_in_agents_import_no_provider_library():
    code = (
        "import sys; from contractbench.agents import *\n"
        "print(*(resolve_agent(name, AgentOptions()).name for name in ('oracle', 'builtin/null')))\n"
        "print({'pydantic_ai', 'openai', 'genai_prices'} & set(sys.modules))"
    )

    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True)
        == "builtin/oracle builtin/null\nset()\n"
    )


def test_the_flag_beats_the_alias_which_beats_the_environment():
    Path("models.toml").write_text('[mine]\nmodel = "vllm/m"\nbase_url = "http://alias/v1"')
    os.environ["VLLM_BASE_URL"] = "http://environment/v1"
    aliases = load_aliases()

    assert find_endpoint("mine", aliases, "http://flag/v1").url == "http://flag/v1"
    assert find_endpoint("mine", aliases).url == "http://alias/v1"
    assert find_endpoint("vllm/m", aliases).url == "http://environment/v1"


def test_a_worker_is_told_only_the_agents_own_variables():
    assert key_variables("gpt-5") == ("OPENAI_API_KEY", "OPENAI_BASE_URL")
    assert key_variables("oracle") == ()


def test_a_users_aliases_are_read_despite_a_bom_and_crlf_and_replace_ours():
    text = '\ufeff# Mine\r\n"gpt-5" = "openrouter/openai/gpt-5"\r\n[ lab ]\r\nmodel = \'vllm/m\'  # ours\r\n'
    Path("models.toml").write_bytes(text.encode())

    aliases = load_aliases()

    assert (aliases["gpt-5"].model, aliases["lab"].model) == ("openrouter/openai/gpt-5", "vllm/m")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[a", "Can't read the model aliases in .*models.toml"),
        ('a = "opnai/m"', "Did you mean 'openai'"),
        ("a = 3", r"not valid \(Input should be"),
        ('[a-1.5]\nmodel = "vllm/m"', "needs quotes"),
        ('[a]\nmodel = "vllm/m"\nprice = { input = -1, output = 1 }', "price.input"),
        (f'[a]\nmodel = "vllm/m"\nkey_variable = "{KEY}"', "key_variable"),
    ],
)
def test_a_faulty_alias_file_is_explained(text, message):
    Path("models.toml").write_text(text)

    with pytest.raises(UsageError, match=message) as raised:
        load_aliases()
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        f"OPENAI_API_KEY={KEY}",
        f"\ufeffOPENAI_API_KEY={KEY}\r\n",
        f'# Keys\r\n\r\nexport OPENAI_API_KEY="{KEY}"\r\n',
        f"  OPENAI_API_KEY = '{KEY}'  # mine\n",
        f"OPENAI_API_KEY={KEY} # mine\n",
    ],
)
def test_an_untidy_env_file_reads_like_a_clean_one(text):
    Path(".env").write_bytes(text.encode())

    load_environment()

    assert os.environ["OPENAI_API_KEY"] == KEY


def test_the_environment_wins_over_the_env_file_unless_it_is_empty():
    Path(".env").write_text("OPENAI_API_KEY=file\nHF_TOKEN=file")
    os.environ.update(OPENAI_API_KEY="shell", HF_TOKEN="")

    load_environment()

    assert (os.environ["OPENAI_API_KEY"], os.environ["HF_TOKEN"]) == ("shell", "file")


def test_an_env_file_in_another_encoding_is_explained():
    Path(".env").write_text("OPENAI_API_KEY=x", encoding="utf-16")

    with pytest.raises(UsageError, match="not UTF-8"):
        load_environment()


def test_the_example_env_file_names_every_providers_key():
    example = (Path(__file__).parents[2] / ".env.example").read_text()

    assert [p.name for p in PROVIDERS.values() if f"{p.key_variables[0]}=" not in example] == []


def test_keys_are_redacted_and_placeholders_are_not():
    Path("models.toml").write_text('[lab]\nmodel = "ollama/m"\nkey_variable = "LAB_SECRET"')
    os.environ.update(HF_TOKEN=KEY, LAB_SECRET="lab-12345678", VLLM_API_KEY="EMPTY")
    resolve_agent("lab", AgentOptions())

    assert redact(f"{KEY} lab-12345678 EMPTY") == "[HF_TOKEN] [LAB_SECRET] EMPTY"


def test_the_models_command_lists_aliases_and_says_which_keys_are_set(capsys):
    Path("models.toml").write_text('[lab]\nmodel = "vllm/[bold]m"\nbase_url = "http://me:secret@lab/v1"')
    Path(".env").write_text(f"OPENAI_API_KEY={KEY}")

    assert main(["models"]) == 0

    printed = " ".join(capsys.readouterr().out.split())
    assert "claude-3.5-sonnet anthropic/claude-3-5-sonnet-20241022 retired 2025-10-28" in printed
    assert "lab vllm/[bold]m at http://lab/v1" in printed
    assert "OPENAI_API_KEY is set" in printed
    assert "ANTHROPIC_API_KEY is not set" in printed
    assert KEY not in printed
