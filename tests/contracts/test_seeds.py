from contractbench.contracts import Anchor, Draw, Task, seconds, ttl
from contractbench.contracts.clock import Site
from contractbench.contracts.seeds import episode_seed
from contractbench.contracts.world import World


def test_a_value_depends_on_its_name_and_on_no_other_value():
    world = World("task", 7, Site(epoch=0))
    first = world.draw("a").hex(32)
    assert world.draw("b").hex(32) != first == world.draw("a").hex(32)
    assert World("task", 8, Site(epoch=0)).draw("a").hex(32) != first
    assert World("other", 7, Site(epoch=0)).draw("a").hex(32) != first


def test_integers_reach_both_ends_of_their_range():
    draw = Draw("range")
    assert {draw.integer(-1, 2) for _ in range(200)} == {-1, 0, 1, 2}


def test_a_run_never_uses_a_training_seed():
    seeds = {episode_seed(run_seed, task, k) for run_seed in (0, 1) for task in "ab" for k in range(100)}
    assert len(seeds) == 400
    assert all(2**32 <= seed < 2**53 for seed in seeds)


def test_a_marker_occurs_once_and_the_anchor_follows_it():
    for seed in range(300):
        anchor = Anchor.in_seed(World("task", seed, Site(epoch=0)), 545, 568, length=768, marker=3)
        assert anchor.source.index(anchor.marker) == anchor.source.rindex(anchor.marker) == 541
        assert anchor.source.partition(anchor.marker)[2][:24] == anchor.value


def test_ttl_scale_stretches_lifetimes_and_leaves_waits():
    class Dials(Task.Dials):
        life: float = ttl(45, "")
        wait: float = seconds(90, "")

    assert repr(Dials(ttl_scale=2).scaled()) == "Dials(ttl_scale=2, distractor_bytes=0, life=90, wait=90)"
    assert Dials(ttl_scale=0.5).scaled().life == 22.5
