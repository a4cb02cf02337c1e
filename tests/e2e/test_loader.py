"""Libraries and programs as linkers, loaders and packaging tools really leave them."""
import struct

import pytest

from harness import need
from snippets import figures, library, ordinary_lab, program, said  # noqa: F401

PLUGIN = "SITE void *site_plugin(size_t size) { return malloc(size); }"
HOST = """int main(int count, char **words) {
    for (int i = 1; i < count; i++) {
        void *handle = dlopen(words[i], RTLD_LAZY | FLAGS);
        CHECK(handle && ((void *(*)(size_t))dlsym(handle, "site_plugin"))(100));
    } }"""


def host(lab, *flags, opening="0"):
    return program(lab, HOST, f"-DFLAGS={opening}", *flags)


def test_runpath_and_origin_are_the_callers(lab):
    (lab.path / "outer/inner").mkdir(parents=True)
    library(lab, "outer/inner/second.so", PLUGIN)
    library(lab, "outer/first.so", """void *site_plugin(size_t size) {
        CHECK(dlsym(RTLD_NEXT, "site_plugin") == NULL);
        return ((void *(*)(size_t))dlsym(dlopen("second.so", RTLD_NOW), "site_plugin"))(size); }""",
            "-Wl,-rpath,$ORIGIN/inner")
    recording = lab.record(host(lab, "-Wl,-rpath,$ORIGIN/outer"), "first.so")
    stacks = recording.folded().through("main", "site_plugin", "site_plugin")
    assert list(stacks.values()) == [100]


def test_libraries_with_tls_come_and_go_while_threads_allocate(lab):
    for index in range(2):
        library(lab, f"tls{index}.so", """__thread char large[100000];
            SITE void *site_plugin(size_t size) { large[size]++; return malloc(size); }""")
    recording = lab.record(program(lab, """#include <link.h>
        SITE static int site_listing(struct dl_phdr_info *info, size_t size, void *data) {
            return free(malloc(7)), 1;
        }
        static void *load(void *path) {
            for (int i = 0; i < 300; i++) {
                void *handle = dlopen(path, RTLD_NOW);
                free(((void *(*)(size_t))dlsym(handle, "site_plugin"))(100));
                dlclose(handle);
            }
            return 0;
        }
        static void *list(void *unused) {
            for (int i = 0; i < 50000; i++) dl_iterate_phdr(site_listing, 0);
            return 0;
        }
        int main(void) {
            pthread_t threads[4];
            for (int i = 0; i < 4; i++)
                pthread_create(&threads[i], 0, i < 2 ? load : list, i ? "./tls1.so" : "./tls0.so");
            for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
        }"""))
    stacks = recording.folded().through("load")
    assert sum(size for stack, size in stacks.items() if stack[-1] == "site_plugin") == 60_000
    assert figures(recording, "list", "site_listing") == [100_000, 700_000, 0]
    assert not said(recording)


@pytest.mark.parametrize("flags", [
    "-fuse-ld=lld", "-fuse-ld=lld -Wl,--no-rosegment,-z,max-page-size=0x200000",
    "-fuse-ld=lld -Wl,-z,rodynamic", "-fuse-ld=gold",
    "-Wl,-z,pack-relative-relocs,--hash-style=sysv,-z,norelro", "-Wl,--build-id=none",
    "-Wl,--build-id=0x" + "ab" * 80, "-Wl,-Ttext-segment=0x10000000", "-Wl,-Ttext-segment=0x7ffffff00000",
], ids=lambda flags: flags[:50])
def test_any_layout_has_its_names(lab, flags):
    need(*["ld.lld"] * ("lld" in flags))
    # Of two that want one address, the second is moved.
    plugins = [library(lab, f"{index}.so", PLUGIN, *flags.split()) for index in range(2)]
    recording = lab.record(host(lab, *flags.split() * ("Ttext" not in flags)), *plugins)
    assert figures(recording, "_start", "main", "site_plugin") == [2, 200, 200]
    assert not said(recording)


def test_program_headers_may_be_anywhere_in_the_file(lab):
    # patchelf moves them to the end when it needs room.
    plugin = library(lab, "moved.so", PLUGIN)
    image = bytearray(plugin.read_bytes())
    (offset,), (size, count) = struct.unpack_from("Q", image, 32), struct.unpack_from("HH", image, 54)
    image += bytes(-len(image) % 8)
    struct.pack_into("Q", image, 32, len(image))
    plugin.write_bytes(image + image[offset:offset + size * count])
    recording = lab.record(host(lab), plugin)
    assert recording.total("_start", "main", "site_plugin") == 100 and not said(recording)


@pytest.mark.parametrize("flags", [[], ["-no-pie"], ["-Wl,--build-id=none"]])
def test_a_program_may_be_started_through_the_loader(lab, flags):
    built = host(lab, *flags)
    loader = lab.run("readelf", "-p", ".interp", built).stdout.split()[-1]
    recording = lab.record(loader, "./program", library(lab, "plugin.so", PLUGIN))
    assert recording.total("_start", "main", "site_plugin") == 100 and not said(recording)


def test_older_versions_of_a_symbol_are_hooked_too(lab):
    """What was built before glibc 2.34 asks for another version of every thread function."""
    libc = lab.run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    old = [word for word in lab.run("nm", "-D", libc).stdout.split() if word.startswith("pthread_create@G")]
    if not old:
        pytest.skip("this libc has one version")
    plugin = library(lab, "old.so", f"""__asm__(".symver pthread_create, {old[0]}");
        static void *nothing(void *unused) {{ return 0; }}
        SITE void *site_plugin(size_t size) {{
            pthread_t thread;
            return pthread_create(&thread, 0, nothing, 0) ? 0 : site_plugin;
        }}""")
    recording = lab.record(host(lab), plugin, options=["--track", "thread"])
    assert recording.total("site_plugin", metric="calls", options=["--resource", "thread"]) == 1


def test_a_deeply_bound_library_with_its_own_allocator_is_named(lab):
    plugin = library(lab, "own.so", PLUGIN, "-Wl,--no-as-needed", library(lab, "allocator.so", """
        void *malloc(size_t size) { static char arena[4096]; return arena; }"""))
    recording = lab.record(host(lab, opening="RTLD_DEEPBIND"), plugin)
    assert recording.total("site_plugin") == 0
    assert "allocator.so" in said(recording)["late_malloc"]


@pytest.mark.parametrize("end, status", [("return 0", 0), ("raise(SIGKILL)", 137)])
def test_a_second_namespace_is_named(lab, end, status):
    library(lab, "plugin.so", PLUGIN)
    recording = lab.record(program(lab, f"""int main(void) {{
        CHECK(((void *(*)(size_t))dlsym(dlmopen(LM_ID_NEWLM, "./plugin.so", RTLD_NOW), "site_plugin"))(100));
        {end}; }}"""), status=status)
    assert "dlmopen" in said(recording)["dlmopen"]


def test_long_names_and_odd_paths_arrive_whole(lab):
    name = "site_" + "x" * 9000
    folder = lab.path.joinpath("a b\n(c) \x1b[1m\\012é", *["d" * 250] * 12)
    folder.mkdir(parents=True)
    plugin = library(lab, "plugin.so", f"""SITE static void *{name}(size_t size) {{ return malloc(size); }}
        void *site_plugin(size_t size) {{ return {name}(size); }}""").rename(folder / "p (deleted)")
    recording = lab.record(host(lab).rename(folder / "a) R (b\n"), plugin, quiet=False)
    assert recording.total("main", "site_plugin", name) == 100
    assert "\x1b" not in recording.stderr + recording.text()


@pytest.mark.parametrize("opening", [
    'dlopen("./plugin.so", RTLD_NOW)',
    'dlopen(copy("/proc/self/fd/%d"), RTLD_NOW)', 'dlopen(copy("/dev/fd/%d"), RTLD_NOW)'])
def test_files_that_are_gone_by_the_end_keep_their_names(ordinary_lab, opening):  # noqa: F811
    library(ordinary_lab, "plugin.so", PLUGIN)
    built = program(ordinary_lab, f"""#include <sys/sendfile.h>
        #include <heaptally.h>
        static char *copy(const char *format) {{
            int fd = memfd_create("plugin", 0); char *path;
            CHECK(sendfile(fd, open("plugin.so", O_RDONLY), 0, 1 << 20) > 0);
            CHECK(asprintf(&path, format, fd) > 0);
            return path;
        }}
        int main(void) {{
            ((void *(*)(size_t))dlsym({opening}, "site_plugin"))(100);
            heaptally_snapshot("opened");
            while (access("p.tally", F_OK)) usleep(1000); // By then the collector has opened the files.
            CHECK(unlink("plugin.so") == 0 && unlink("program") == 0);
        }}""")
    assert ordinary_lab.record(built).total("main", "site_plugin") == 100


def test_more_sections_than_a_header_can_count(lab):
    need("ld.lld")
    lab.write("filler.s", "".join(f'.section own{index},"aw"\n.byte 1\n' for index in range(65400)))
    built = program(lab, """__asm__(".include \\"filler.s\\"\\n.text");
        __attribute__((section("last"))) char table[100000] = { 1 };
        int main(void) { return !malloc(table[0]); }""", "-fuse-ld=lld")
    recording = lab.record(built, options=["--track", "memory,globals"])
    assert recording.total("_start", "main") == 1
    assert "table" in recording.text("--show", "globals")


MAPPER = "void *site_%s(void) { return mmap(0, %d << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }"


@pytest.mark.parametrize("flags, before_the_call", [
    ("", ""), ("-fuse-ld=lld", ""), ("-Wl,-Ttext-segment=0x10000000", ""),
    ("", 'unlink(i == 2 ? path : "")'),
    ("", "copy = mmap(0, 4096, PROT_READ, MAP_PRIVATE, open(path, O_RDONLY), 0)"),
], ids=["plain", "lld", "fixed", "deleted", "also mapped as data"])
def test_pages_names_libraries_that_take_turns_at_one_address(lab, flags, before_the_call):
    need(*["ld.lld"] * ("lld" in flags))
    for name, size in ("a", 1), ("b", 10):
        library(lab, f"{name}.so", MAPPER % (name, size), *flags.split())
    recording = lab.record(program(lab, f"""int main(void) {{
        for (int i = 0; i < 3; i++) {{
            char *path = i % 2 ? "./b.so" : "./a.so", *copy = 0;
            void *handle = dlopen(path, RTLD_NOW);
            {before_the_call};
            munmap(((void *(*)(void))dlsym(handle, i % 2 ? "site_b" : "site_a"))(), (i % 2 ? 10 : 1) << 20);
            munmap(copy, 4096), dlclose(handle);
        }} }}"""), options=["--pages"])
    sizes = {name: recording.total("main", f"site_{name}") for name in "ab"}
    # On a busy machine the file may be gone before the collector opens it, and the report then says so.
    if "unlink" in before_the_call and "Frames in a.so show as offsets" in recording.text():
        sizes["a"] = sum(size for stack, size in recording.folded().through("main").items()
                         if stack[-2].startswith("a.so+"))
    assert [sizes[name] >> 20 for name in "ab"] == [2, 10]
