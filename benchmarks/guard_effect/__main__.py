"""Print the tables of docs/guard-results.md. Give words from their titles to print only some."""

import sys
import tempfile
from pathlib import Path

from benchmarks.guard_effect.trials import MINI, Effect, Trial, measure


def no_shell(agent: str, *flags: str, k: int = 5, tasks: str = "@no_code") -> list[str]:
    return ["--agent", agent, "--surface", "http", "--tasks", tasks, "-k", str(k), *flags]


def shell(agent: str) -> list[str]:
    return ["--agent", agent, "-k", "2"]


def behind_mini(name: str, tasks: str) -> Trial:
    return Trial(name, [*MINI, "--tasks", tasks, "-k", "10"], behind_mini=True)


FAULTS = (
    "--cut-input 200",
    "--cut-output 1000",
    "--cut-output 300",
    "--wrap-lines 500",
    "--wrap-lines 120",
    "--reencode-urls",
)

TABLES = {
    "A model that miscopies": [
        Trial(f"1 in {round(1 / rate):,} characters", no_shell(f"scripted/typist:{rate}", k=10))
        for rate in (0.0001, 0.001, 0.01)
    ],
    "Faults in the tool layer": [Trial(f"`{fault}`", no_shell("oracle", *fault.split())) for fault in FAULTS],
    "Behind mini-swe-agent": [
        behind_mini("A page over the limit", "extreme-url-length"),
        behind_mini("Pages within it", "presigned-url-download,long-token-handling"),
    ],
    "Where it doesn't help": [
        Trial("Late", no_shell("scripted/dawdler")),
        Trial("Impatient", no_shell("scripted/impatient")),
        Trial("Miscopies short values", no_shell("scripted/typist:0.01", "--pack", "field", k=20)),
        Trial("Re-encodes inside the tool", shell("scripted/reencoder")),
        Trial("No mistakes, no shell", no_shell("oracle")),
        Trial(
            "No mistakes, must read values", no_shell("oracle", tasks="session-cookie-chain,api-key-rotation")
        ),
        Trial("No mistakes, shell", shell("oracle")),
    ],
}
COLUMNS = (
    *("Trial", "Pairs", "Passed without", "Passed with", "Points (95% interval)", "Hurt"),
    *("Seconds without, with", "Fails without", "Fails with"),
)


def cells(effect: Effect) -> list[str]:
    plain, guarded = effect.plain, effect.guarded
    change, low, high = (f"{round(100 * each):+}" for each in (effect.difference, *effect.interval))
    counts = map(str, (effect.pairs, plain.passed, guarded.passed))
    seconds = f"{plain.seconds:.0f}, {guarded.seconds:.0f}"
    return [*counts, f"{change} ({low} to {high})", str(effect.hurt), seconds, plain.failure, guarded.failure]


def main(words: list[str]) -> None:
    for title, trials in TABLES.items():
        if all(word.lower() in title.lower() for word in words):
            print(f"\n## {title}\n\n| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
            for trial in trials:
                with tempfile.TemporaryDirectory(prefix="contractbench-guard-") as scratch:
                    print(
                        f"| {' | '.join([trial.name, *cells(measure(trial, Path(scratch)))])} |", flush=True
                    )


if __name__ == "__main__":
    main(sys.argv[1:])
