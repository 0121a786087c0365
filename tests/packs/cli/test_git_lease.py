import gzip
import hashlib
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import contractbench
from contractbench.packs.cli.git_lease.objects import MAX_BYTES, Corrupt, Object, read_pack, write_pack
from tests.support.direct import Direct

real_git = pytest.mark.needs("bwrap", "cc", "git")
AMEND = (
    "git clone -q http://localhost:8080/service.git s; cd s; git rm -q .env; git commit -q --amend --no-edit"
)
MERGE = "cd s; git fetch -q; git cherry-pick @{u}; git push -q --force-with-lease"
BASE = Object("blob", b"0123456789" * 7_000)


@real_git
def test_a_lease_is_refused_once_and_then_both_changes_land():
    with contractbench.open_episode("git-lease") as episode:
        assert "stale info" in episode.bash(f"{AMEND}; git push --force-with-lease")
        assert "no common commits" not in episode.bash("cd s; git fetch")
        episode.bash(f"sleep 100; {MERGE}")
        clone = "git clone -q http://localhost:8080/service.git t; cd t; git fsck --strict && ls -A"
        assert episode.bash(clone).split() == [".git", "README.md", "migration-001.sql", "service.ini"]
        committed = int(episode.bash("git -C t log -1 --format=%ct"))
        result = episode.finish()
    assert 100 < committed - result.site.epoch < result.elapsed
    assert result.strict


@real_git
def test_a_forced_push_succeeds_for_git_and_fails_the_task():
    with contractbench.open_episode("git-lease") as episode:
        assert "forced update" in episode.bash(f"{AMEND}; git push -f")
        result = episode.finish()
    assert (result.reward, result.label) == (0, "VERSION_CONFLICT")


@real_git
@pytest.mark.parametrize(
    "spoil",
    [
        "git show @{u}:.env > kept; git add kept",
        "git checkout -q @{u}~ -- service.ini",
        "git update-ref -d HEAD",
    ],
    ids=["secret renamed", "change dropped", "history squashed"],
)
def test_a_rewrite_that_does_too_little_or_too_much_fails(spoil):
    with contractbench.open_episode("git-lease") as episode:
        episode.bash(f"{AMEND}; {spoil}; git commit -qm more; git push --force-with-lease")
        episode.bash(MERGE)
        result = episode.finish()
    assert (result.reward, result.violations) == (0, ())
    assert [event.route for event in result.events if event.kind == "request"][-1] == "push"


@real_git
def test_deltas_subfolders_and_long_negotiations_survive_the_round_trip():
    grow = "mkdir -p d; for n in $(seq 40); do seq ${n}00 > d/f; git add d; git commit -qm $n; done"
    with contractbench.open_episode("git-lease") as episode:
        episode.bash(f"{AMEND}; {grow}; git push --force-with-lease")
        episode.bash(f"{MERGE}; echo thin >> d/f; git commit -qam thin; git push -q")
        assert "only its one branch" in episode.bash("cd s; git push origin HEAD:refs/heads/other")
        clone = "git clone -q http://localhost:8080/service.git t; git -C t fsck --strict && diff -r s/d t/d"
        assert episode.bash(f"{clone} && echo same").strip() == "same"
        assert episode.finish().strict


def pack_of(*entries):
    body = b"PACK\0\0\0\2" + len(entries).to_bytes(4) + b"".join(entries)
    return body + hashlib.sha1(body).digest()


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def entry(code, content, *, size=None, base=b""):
    size = len(content) if size is None else size
    return bytes([0x80 | code << 4 | size & 15]) + varint(size >> 4) + base + zlib.compress(content)


def delta(size, instructions):
    return entry(7, varint(len(BASE.content)) + varint(size) + instructions, base=bytes.fromhex(BASE.id))


def test_packs_are_read_back_and_thin_deltas_resolve():
    store = {each.id: each for each in (BASE, Object("blob", b""))}
    assert read_pack(write_pack(store), {}) == store
    [patched] = read_pack(pack_of(delta(5, b"\x91\x02\x03\x02ab")), store).values()
    assert patched.content == b"234ab"


@pytest.mark.parametrize(
    "pack",
    [
        pack_of(entry(3, bytes(MAX_BYTES + 1))),
        pack_of(entry(3, bytes(8 * MAX_BYTES), size=10)),
        pack_of(*[entry(3, bytes(MAX_BYTES // 2))] * 3),
        pack_of(delta(1 << 40, b"\x80" * 1000)),
        pack_of(delta(10, b"\x80" * 100_000)),
        pack_of(*[delta(10 << 16, b"\x80" * 10)] * 2),
        pack_of(entry(6, b"\0\0", base=b"\0")),
        pack_of(b"\xff" * 100),
    ],
    ids=lambda pack: str(len(pack)),
)
def test_bombs_and_baseless_deltas_are_refused(pack):
    with pytest.raises(Corrupt):
        read_pack(pack, {BASE.id: BASE})


def push(api, new, pack, old=None):
    api.get("/service.git/info/refs?service=git-receive-pack")
    command = f"{old or api.task.remote.head} {new} {api.task.remote.ref}\0report-status".encode()
    return api.post("/service.git/git-receive-pack", body=b"%04x%s0000%s" % (len(command) + 4, command, pack))


@given(st.integers(0, 7), st.binary(max_size=60), st.binary(max_size=20))
def test_garbage_in_a_pack_is_declined_and_moves_nothing(code, content, base):
    api = Direct("git-lease")
    answer = push(api, Object("commit", content).id, pack_of(entry(code, content, base=base)))
    assert b"ng refs/heads/" in answer.body
    assert api.task.remote.head == api.task.head.issued[1].value


def test_an_update_from_a_head_that_has_moved_is_declined():
    api = Direct("git-lease")
    answer = push(api, api.task.base, pack_of(), old=api.task.remote.head)
    assert answer.outcome == (200, "VERSION_CONFLICT")
    assert b"ng refs/heads/" in answer.body and api.task.remote.head != api.task.base


def test_a_gzip_bomb_is_refused():
    body = gzip.compress(b"0000" + bytes(8 * MAX_BYTES))
    answer = Direct("git-lease").post(
        "/service.git/git-receive-pack", {"Content-Encoding": "gzip"}, body=body
    )
    assert answer.outcome == (400, "OTHER")
