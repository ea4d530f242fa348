"""The emulator catches each kind of wrong kernel under every schedule, and passes its twin."""

import kernel_runner
import numpy as np
import pytest
from kernel_runner import KernelError

SEEDS = range(20)
WORDS = np.arange(64, dtype=np.uint64) ** 2 + 1
POISON = 0xA5A5A5A5A5A5A5A5


def starting_with(*first):
    return [*first, *WORDS[len(first) :]]


# The threads in a block, the emulator's complaint about the wrong twin, the right twin's result.
TWINS = {
    "unrolled_last_warp": (64, "a race", starting_with(WORDS.sum())),
    "barrier_in_branch": (64, "a barrier that some threads miss", starting_with(*WORDS[32:])),
    "reused_storage": (64, "a race", WORDS.cumsum().cumsum()),
    "full_mask_in_branch": (64, "mask and callers disagree", starting_with(*[WORDS[0]] * 16)),
    "one_warp_exchange": (32, "a race", starting_with(*WORDS[31::-1])),
    "source_outside_mask": (
        64,
        "lane 16, outside the mask",
        starting_with(*WORDS[1:16], WORDS[15]),
    ),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    kernels = kernel_runner.load("emulator", "mistakes.cu", tmp_path_factory.mktemp("mistakes"))

    def run(name, seed=0, threads=64, words=WORDS, blocks=1):
        kernels.emulator.schedule(seed)
        return kernels.run(name, words, (threads,), blocks, shared_bytes=64 * 8)

    return run


@pytest.mark.parametrize("name", TWINS)
def test_wrong_kernel_is_caught(run, name):
    threads, complaint, _ = TWINS[name]
    for seed in SEEDS:
        with pytest.raises(KernelError, match=complaint):
            run(f"{name}_wrong", seed, threads)


@pytest.mark.parametrize("name", TWINS)
def test_right_twin_passes(run, name):
    threads, _, expected = TWINS[name]
    for seed in SEEDS:
        np.testing.assert_array_equal(run(f"{name}_right", seed, threads), expected)


def test_waiting_for_an_unstarted_block_is_a_deadlock(run):
    zeros = np.zeros(2, np.uint64)
    for seed in SEEDS:
        assert run("wait_without_ticket_right", seed, 32, zeros, blocks=40).tolist() == [40, 40]
        with pytest.raises(KernelError, match="deadlock"):
            run("wait_without_ticket_wrong", seed, 32, zeros, blocks=40)


@pytest.mark.parametrize("name", ["read_fresh_shared_memory", "read_unfinished_copy"])
def test_unwritten_shared_memory_holds_poison(run, name):
    assert set(run(name).tolist()) == {POISON}


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("write_past_shared_memory", "thread 63: out of bounds: byte 512 of 512"),
        ("read_past_the_array", "thread 63: out of bounds"),
        ("load_misaligned", "misaligned"),
    ],
)
def test_stray_access_is_caught(run, name, complaint):
    with pytest.raises(KernelError, match=complaint):
        run(name)


def test_the_seed_decides_the_order(run):
    def first_to_fail(seed):
        with pytest.raises(KernelError) as caught:
            run("one_warp_exchange_wrong", seed, 32)
        return str(caught.value)

    assert [*map(first_to_fail, SEEDS)] == [*map(first_to_fail, SEEDS)]
    assert len({*map(first_to_fail, SEEDS)}) > len(SEEDS) // 2
