"""Every entry point of mimalloc and tcmalloc as shared libraries, as far as the installed ones have it."""
import ctypes.util

import pytest

from snippets import figures, program, said

# The letters are those of allocator_entry_points.c.
WITH_A_HEAP_TOO = """malloc:s zalloc:s calloc:c mallocn:c malloc_small:s zalloc_small:s strdup:x strndup:xs
    malloc_aligned:sa zalloc_aligned:sa calloc_aligned:ca malloc_aligned_at:sa0 zalloc_aligned_at:sa0
    calloc_aligned_at:ca0 realloc:ps reallocf:ps rezalloc:ps reallocn:pc recalloc:pc realloc_aligned:psa
    rezalloc_aligned:psa recalloc_aligned:pca realloc_aligned_at:psa0 rezalloc_aligned_at:psa0
    recalloc_aligned_at:pca0 alloc_new:s alloc_new_n:c alloc_new_nothrow:s""".split()
ALLOCATING = [f"mi_{heap}{call.replace(':', ':' + letter)}" for call in WITH_A_HEAP_TOO
              for heap, letter in (("", ""), ("heap_", "h"), ("theap_", "t"))] + """
    mi_umalloc:s0 mi_ucalloc:c0 mi_urealloc:ps00 mi_umalloc_aligned:sa0 mi_uzalloc_aligned:sa0
    mi_umalloc_small:s0 mi_uzalloc_small:s0 mi_new:s mi_new_n:c mi_new_nothrow:s mi_new_aligned:sa
    mi_new_aligned_nothrow:sa mi_new_realloc:ps mi_new_reallocn:pc mi_mbsdup:x mi_memalign:as
    mi_aligned_alloc:as mi_valloc:s mi_pvalloc:s mi_reallocarray:pc mi_aligned_recalloc:pca
    mi_aligned_offset_recalloc:pca0 strdup:x strndup:xs reallocf:ps
    tc_malloc:s tc_calloc:c tc_realloc:ps tc_memalign:as tc_valloc:s tc_pvalloc:s tc_malloc_skip_new_handler:s
    tc_new:s tc_newarray:s tc_new_nothrow:s0 tc_newarray_nothrow:s0 tc_new_aligned:sa tc_newarray_aligned:sa
    tc_new_aligned_nothrow:sa0 tc_newarray_aligned_nothrow:sa0""".split()
# The size 0 stands for that of the block, which has the same size class.
FREEING = """mi_free:p mi_cfree:p mi_ufree:p0 mi_free_size:p0 mi_free_aligned:pa mi_free_size_aligned:p0a
    mi_free_small:p mi_free_small_nonnull:p mi_free_small_local:p mi_free_small_local_nonnull:p vfree:p
    tc_free:p tc_cfree:p tc_free_sized:p0 tc_free_aligned_sized:pa0 tc_delete:p tc_deletearray:p
    tc_delete_nothrow:p0 tc_deletearray_nothrow:p0 tc_delete_sized:p0 tc_deletearray_sized:p0
    tc_delete_aligned:pa tc_deletearray_aligned:pa tc_delete_sized_aligned:p0a
    tc_deletearray_sized_aligned:p0a tc_delete_aligned_nothrow:pa0
    tc_deletearray_aligned_nothrow:pa0""".split()


@pytest.fixture(params=["mimalloc", "tcmalloc_minimal"])
def preload(request):
    return {"LD_PRELOAD": ctypes.util.find_library(request.param)}


def test_each_entry_point_counts_once_with_its_size(lab, preload):
    recording = lab.record(lab.build("allocator_entry_points.c"), *ALLOCATING, env=preload)
    count = len(recording.stdout.split())
    assert count > 15 and figures(recording, "site_call") == [count, 96 * count, 96 * count]
    assert recording.total("site_old_block", metric="unfreed") == 0 and not said(recording)


def test_each_free_is_seen(lab, preload):
    recording = lab.record(lab.build("allocator_entry_points.c"), *FREEING, env=preload)
    count = len(recording.stdout.split())
    assert count > 5 and figures(recording, "site_old_block") == [count, count, 0]


def test_an_exception_may_leave_an_entry_point(lab):
    built = program(lab, """#include <new>
        SITE static void site_after(void) { CHECK(malloc(100)); }
        int main() {
            auto tc_new = (void *(*)(size_t))dlsym(RTLD_DEFAULT, "tc_new");
            try { tc_new(1ul << 62); } catch (const std::bad_alloc &) { site_after(); }
        }""", name="program.cpp")
    recording = lab.record(built, env={"LD_PRELOAD": ctypes.util.find_library("tcmalloc_minimal")})
    assert figures(recording, "site_after") == [1, 100, 100] and "jump" not in said(recording)


def test_entry_points_that_call_each_other_are_sampled_once(lab, preload):
    built = program(lab, """int main(void) {
        for (int i = 0; i < 50000; i++) {
            void *block;
            CHECK(posix_memalign(&block, 64, 128) == 0);
            free(realloc(block, 400));
            free(strdup("seventy-two bytes long, with the zero that ends it, is this piece of it"));
        }
    }""")
    sampled = lab.record(built, options=["--sample", "8K", "--seed", "1"], env=preload)
    assert sampled.total("main") == pytest.approx(50_000 * 600, rel=0.06)
