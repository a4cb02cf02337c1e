"""Sizes, lifetimes, frees on another thread and realloc chains, for each site."""
import pytest

SOURCE = r"""
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
#define APART __attribute__((noipa))
void *volatile kept;
APART void sizes(void) { for (int i = 0; i < 100; i++) free(malloc(i < 7 ? 0 : i < 37 ? 16 : 5000)); }
APART void *slow(void) { return malloc(10); }
APART void *handed(void) { return malloc(24); }
APART void *release(void *block) { free(block); return NULL; }
APART void append(void)
{
    char *text = NULL, *before = NULL;
    for (int size = 100; size <= 1000; size += 100, before = text) {
        text = realloc(text, size);
        if (before && text != before) write(1, &"0123456789"[size / 100 - 1], 1);
        kept = malloc(200);
    }
}
int main(void)
{
    pthread_t thread;
    void *block = slow();
    usleep(30000);
    free(block);
    sizes();
    for (int i = 0; i < 3; i++) append();
    pthread_create(&thread, NULL, release, handed());
    return pthread_join(thread, NULL);
}
"""


@pytest.fixture(scope="module")
def recording(module_lab):
    return module_lab.record(module_lab.build("blocks.c", "-O0", source=SOURCE))


def blocks(recording, function):
    sites = [site for site in recording.report["sites"] if site["place"]["function"] == function]
    return max(sites, key=lambda site: site["bytes"])["blocks"]


def test_sizes(recording):
    found = blocks(recording, "sizes")
    assert [(row["below"], row["calls"]) for row in found["sizes"]] == [(1, 7), (32, 30), (8192, 63)]
    assert (found["zero_size"], found["freed_elsewhere"]) == (7, 0)


def test_lifetimes(recording):
    assert blocks(recording, "slow")["lifetimes"][0]["below"] > 0.03
    assert {"below": None, "calls": 3, "bytes": 3000} in blocks(recording, "append")["lifetimes"]


def test_free_on_another_thread(recording):
    assert blocks(recording, "handed")["freed_elsewhere"] == 1
    assert recording.report["blocks"]["freed_elsewhere"] == 1


def test_realloc_chains(recording):
    moves = [100 * int(digit) for digit in recording.stdout]
    assert moves
    assert blocks(recording, "append")["realloc"] == dict(calls=27, buffers=3, moved=len(moves),
                                                          copied=sum(moves), grown=2700)


def test_blocks_that_are_never_resized_are_no_buffers(lab):
    program = lab.build("mixed.c", "-O0", source="""#include <stdlib.h>
        int main(void) {
            char *text = 0;
            for (int i = 0; i < 50; i++) { free(malloc(8)); text = i ? realloc(text, 99 * i) : malloc(1); }
        }""")
    rows = lab.record(program).text("--show", "blocks").split("Who resized")[1].splitlines()
    assert rows[1].split()[2:4] == ["49", "1"]


def test_text(recording):
    text = recording.text("--show", "blocks")
    rows = [line.split() for line in text.splitlines()]
    assert ["4-8", "KiB", "308", "KiB", "63"] in [row[:5] for row in rows]
    assert text.split("Who resized")[1].splitlines()[1].split()[2:6] == ["27", "3", "100", "B"]
