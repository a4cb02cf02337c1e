"""Types, holders and garbage in R and Julia. With each version, these check the layouts of its objects."""
import pytest

from harness import MIB
from inspecting import inspect
from runtimes import interpreters, notes

R_OBJECTS = """
orders <- data.frame(price = runif(2e5), note = paste0("secret-", 1:2e5))
cache <- new.env()
for (i in 1:20000) cache[[paste0("secret", i)]] <- runif(10)
by_user <- setNames(lapply(1:100, function(i) runif(5000)), paste0("secret", 1:100))
counter <- local({ seen <- runif(5e5); function() seen })
fit <- structure(list(residuals = runif(3e5)), class = "fit", extra = runif(4e5))
main <- function() {
  work <- runif(1e6)
  sizes <- c(object.size(orders), object.size(by_user))
  used <- gc()[, 1]
  cat(used[1], used[2] * 8, sizes, "\\n")
  FINISH
}
main()
"""

JULIA_OBJECTS = """
mutable struct Node; next::Union{Node,Nothing}; value::Float64; end
module Shop
struct Order; id::Int; prices::Vector{Float64}; end
const orders = Dict("secret$i" => Order(i, rand(100)) for i in 1:10000)
end
function chain(n) head = nothing; for i in 1:n; head = Node(head, i) end; head end
list = chain(200_000)
make_handler() = (buffer = ones(10^6); () -> sum(buffer))
handler = make_handler()
never = Channel{Int}(0)
worker = @async (mine = ones(2 * 10^6); take!(never); sum(mine))
yield()
pair = (left = ones(300, 1000), right = (1, "x"^3_000_000))
size_of_orders = Base.summarysize(Shop.orders)
function main()
    work = ones(3 * 10^6)
    GC.gc(); GC.gc()
    println(Base.gc_live_bytes(), " ", size_of_orders)
    GC.@preserve work FINISH
end
main()
"""


@pytest.fixture(params=interpreters("r", "Rscript", "/usr/bin/Rscript"))
def rscript(request):
    return request.param


@pytest.fixture(params=interpreters("julia", "julia"))
def julia(request):
    return request.param, "--startup-file=no"


def record(lab, command, name, source):
    return lab.record(*command, lab.write(name, source), options=["--holders", "--seed", "1"], quiet=False)


def holders(report):
    return {holder["path"]: holder for holder in report["holders"]}


def retained(report):
    return {path: holder["retained"] for path, holder in holders(report).items()}


def types(report):
    return {row["name"]: row for row in report["types"]}


def object_bytes(report):
    """Of all objects that something reaches."""
    return sum(row["bytes"] for row in report["types"] if row["evidence"] == "runtime"
               and not row["name"].startswith("[")) - retained(report).get("[garbage]", 0)


def check_r_objects(recording, printed):
    report = recording.json("--top", "1000")
    node_count, vector_bytes, orders, by_user = map(float, printed.split())
    sizes = retained(report)
    # R counts 56 bytes for the node of every vector, whose header has 48.
    assert object_bytes(report) == pytest.approx(56 * node_count + vector_bytes, rel=0.06)
    assert sum(row["blocks"] for row in report["types"] if row["evidence"] == "runtime") == pytest.approx(
        node_count, rel=0.01)
    assert sizes["orders"] == pytest.approx(orders, rel=0.01)
    assert sizes["by_user"] == pytest.approx(by_user, rel=0.01)
    for path, size in [("orders$price", 1.6e6), ("by_user[*]", 4e6), ("counter@environment$seen", 4e6),
                       ("fit$residuals", 2.4e6), ("fit@extra", 3.2e6), ("main():work", 8e6),
                       ("cache[*]", 20000 * 176)]:
        assert sizes[path] == pytest.approx(size, rel=0.01), path
    assert types(report)["fit (list)"]["retained"] == pytest.approx(5.6e6, rel=0.01)
    assert sizes.get("[garbage]", 0) < MIB and sizes.get("[lost]", 0) < MIB
    assert "secret" not in str(report) and "holders_runtime" not in notes(recording)
    return report


@pytest.mark.slow
def test_r_paths_and_totals(lab, rscript):
    recording = record(lab, [rscript], "script.R", R_OBJECTS.replace("FINISH", "quit()"))
    site = holders(check_r_objects(recording, recording.stdout))["cache[*]"]["sites"][0]
    assert site["line"] == 4 and site["bytes"] == pytest.approx(20000 * 176, rel=0.05)
    assert "leaks_gaps" not in notes(recording)


def inspect_waiting(lab, *command):
    with lab.start(*command) as child:
        printed = child.stdout.readline()
        return inspect(lab, child.pid), printed


@pytest.mark.slow
def test_r_without_a_recording(lab, rscript):
    script = lab.write("script.R", R_OBJECTS.replace("FINISH", "flush(stdout()); readLines('stdin')"))
    check_r_objects(*inspect_waiting(lab, rscript, script))


def test_r_garbage_is_not_data_in_use(lab, rscript):
    recording = record(lab, [rscript], "script.R", """
        kept <- runif(5e6)
        drop <- function() {
          box <- new.env()
          reg.finalizer(box, function(box) cat("finalized"), onexit = TRUE)
          box$data <- numeric(2e7) + 1
          NULL
        }
        invisible(drop())
        """)
    end = recording.report["resident"]["at_end"]
    assert recording.stdout == "finalized"
    assert end["garbage"] == pytest.approx(1.6e8, rel=0.05) and end["runtime_slack"] >= end["garbage"]
    assert 4e7 < end["live"] < 8e7
    owners = {(row["line"], row["part"]): row["resident"] for row in recording.json("--at", "end")["owners"]}
    assert owners[6, "runtime_slack"] == pytest.approx(1.6e8, rel=0.01)
    assert owners[2, "live"] == pytest.approx(4e7, rel=0.01)
    assert "of it, garbage" in recording.stderr and "were garbage" in " ".join(recording.stderr.split())


def test_what_r_still_holds_is_not_called_garbage(lab):
    script = lab.write("script.R", "kept <- numeric(2e7) + 1")
    guessed = lab.record("/usr/bin/Rscript", script).report
    known = lab.record("/usr/bin/Rscript", script, options=["--holders"]).report
    assert guessed["resident"]["at_end"]["garbage"] is None
    assert known["resident"]["at_end"]["garbage"] < 8 * MIB
    assert "uncollected" in {finding["kind"] for finding in guessed["findings"]}
    assert "uncollected" not in {finding["kind"] for finding in known["findings"]}


def test_r_external_pointer_holds_its_native_block(lab, rscript):
    library = lab.build("handle.c", "-shared", "-fPIC", output="handle.so", source="""
        #include <stdlib.h>
        extern void *R_NilValue, *R_MakeExternalPtr(void *address, void *tag, void *kept);
        void *make(void) { return R_MakeExternalPtr(calloc(1, 30 << 20), R_NilValue, R_NilValue); }
        """)
    source = f'dyn.load("{library}"); db <- list(handle = .Call("make"))'
    recording = record(lab, [rscript], "script.R", source)
    assert retained(recording.report)["db$handle"] == 30 * MIB + 56


def check_julia_objects(recording, printed):
    report = recording.json("--top", "1000")
    live_bytes, orders = map(int, printed.split())
    sizes = retained(report)
    assert object_bytes(report) == pytest.approx(live_bytes, rel=0.05)
    # summarysize() leaves out the headers, and what a cell has beyond its object.
    assert orders < sizes["Shop.orders"] < orders * 1.15
    for path, size in [("list", 200_000 * 32), ("handler.buffer", 8e6), ("worker.[local variables]", 16e6),
                       ("pair.left", 2.4e6), ("pair.right[2]", 3e6),
                       ("current_task().[local variables]", 24e6)]:
        assert sizes[path] == pytest.approx(size, rel=0.01), path
    assert "Shop.orders.vals[*].prices" in sizes
    assert types(report)["Node"]["blocks"] == 200_000 and "Dict{String, Shop.Order}" in types(report)
    assert sizes.get("[garbage]", 0) < 2 * MIB and sizes.get("[lost]", 0) < MIB
    assert "secret" not in str(report) and "holders_runtime" not in notes(recording)
    return report


def test_julia_paths_and_totals(lab, julia):
    recording = record(lab, julia, "script.jl", JULIA_OBJECTS.replace("FINISH", "exit()"))
    site = holders(check_julia_objects(recording, recording.stdout))["list"]["sites"][0]
    assert site["function"] == "chain" and site["bytes"] == pytest.approx(200_000 * 32, rel=0.05)


def test_julia_without_a_recording(lab, julia):
    script = lab.write("script.jl", JULIA_OBJECTS.replace("FINISH", "(flush(stdout); sleep(600))"))
    check_julia_objects(*inspect_waiting(lab, *julia, "--threads=2", script))


def test_julia_weak_references_and_finalizers_hold_nothing(lab, julia):
    recording = record(lab, julia, "script.jl", """
        mutable struct Box; data::Vector{Float64}; end
        kept = ones(5 * 10^6)
        GC.enable(false)
        announce(box) = ccall(:puts, Cint, (Cstring,), "finalized")
        @noinline weakly() = WeakRef(finalizer(announce, Box(ones(10^7))))
        weak = weakly()
        nothing
        """)
    assert recording.stdout == "finalized\n"
    assert retained(recording.report)["kept"] == pytest.approx(4e7, rel=0.01)
    assert 8e7 < retained(recording.report)["[garbage]"] < 9e7
    assert 8e7 < recording.report["resident"]["at_end"]["garbage"] < 9e7


@pytest.mark.parametrize("library", ["libR.so", "libjulia-internal.so.1.99"])
def test_an_unknown_version_gets_a_note_and_no_figure_for_garbage(lab, library):
    lab.build("runtime.c", "-shared", "-fPIC", output=library,
              source="""#include <stdlib.h>
                        void *R_NilValue;
                        void Rf_allocVector(void) { R_NilValue = calloc(1, 56); }""")
    program = lab.build("main.c", lab.path / library, source="""
        #include <stdlib.h>
        void Rf_allocVector(void), *volatile kept;
        int main(void) { Rf_allocVector(); kept = malloc(1 << 20); }
        """)
    recording = lab.record(program, options=["--holders"])
    assert "holders_runtime" in notes(recording) and retained(recording.report)["kept"] == MIB
    assert recording.report["resident"]["at_end"]["garbage"] is None


@pytest.mark.slow
def test_r_is_read_rightly_while_it_collects(lab, rscript):
    script = lab.write("script.R", """
        kept <- lapply(1:1e5, function(i) list(i, runif(3)))
        for (round in 1:1e6) {
          young <- lapply(1:100, function(i) runif(100))
          gc()
          if (round == 1) cat("ready\\n")
        }
        """)
    with lab.start(rscript, script) as child:
        child.stdout.readline()
        for _ in range(4):
            recording = inspect(lab, child.pid)
            sizes = retained(recording.report)
            assert sizes.get("[garbage]", 0) < 4 * MIB
            assert "holders_runtime" in notes(recording) or sizes["kept"] == pytest.approx(20.8e6, rel=0.001)


@pytest.mark.slow
def test_forked_children_of_r_do_not_count_what_they_inherit(lab):
    recording = record(lab, ["/usr/bin/Rscript"], "script.R", """
        kept <- lapply(1:1e5, function(i) runif(3))
        sums <- parallel::mclapply(1:2, function(i) sum(runif(3e6)), mc.cores = 2)
        """)
    assert retained(recording.report)["kept"] == pytest.approx(8.8e6, rel=0.25)


@pytest.mark.parametrize("as_library", ["yes", "no"])
def test_julia_package_images_hold_their_objects(lab, julia, as_library):
    """The variables and their first objects lie in the package's image, not on the heap."""
    julia = *julia, f"--pkgimages={as_library}"
    lab.write("packages/Store/src/Store.jl", """module Store
        struct Shelf; number::Int; goods::Vector{Float64}; end
        const shelves, labels = Dict{Int,Shelf}(), string.(1:20000)
        let hidden = Any[]
            global hide(thing) = (push!(hidden, thing); nothing)
        end
        end""")
    environment = {"JULIA_LOAD_PATH": lab.path / "packages", "JULIA_DEPOT_PATH": f"{lab.path / 'depot'}:"}
    lab.run(*julia, "-e", "using Store", env=environment)
    script = "using Store; Store.shelves[1] = Store.Shelf(1, ones(4 * 10^6)); Store.hide(ones(3 * 10^6))"
    sizes = retained(lab.record(*julia, "-e", script, options=["--holders"], env=environment).report)
    assert sizes["Store.shelves"] == pytest.approx(32e6, rel=0.01)
    assert sizes["[Julia's code and types]"] > 24e6 and sizes.get("[garbage]", 0) < 20e6


def inspect_scrambled(lab, *command):
    """Each round damages more of the heap."""
    with lab.start(*command) as child:
        for _ in range(6):
            assert child.stdout.readline() == "ready\n"
            recording = inspect(lab, child.pid)
            child.stdin.write("\n")
            child.stdin.flush()
    return recording


@pytest.fixture
def scramble(lab):
    return lab.build("scramble.c", "-D_GNU_SOURCE", "-shared", "-fPIC", output="scramble.so")


@pytest.mark.slow
def test_a_damaged_r_heap_gives_a_note(lab, rscript, scramble):
    script = lab.write("script.R", f"""
        dyn.load("{scramble}")
        fit <- lm(mpg ~ wt, mtcars)
        things <- list(fit, as.environment(mtcars), function(x) x, lapply(1:1000, function(i) list(a = i)))
        .Call("scramble_r", things)
        """)
    assert {"holders_runtime", "heap_damaged"} & notes(inspect_scrambled(lab, rscript, script))


def test_a_damaged_julia_heap_gives_a_note(lab, julia, scramble):
    script = lab.write("script.jl", f"""
        things = Any[Dict(i => (string(i), Any[i, Ref(1.0)]) for i in 1:1000), Main, current_task(), Int[1]]
        ccall((:scramble, "{scramble}"), Cvoid, (Any, Cint, Cint), Core.svec(things...), -1, 6)
        """)
    assert {"holders_runtime", "heap_damaged"} & notes(inspect_scrambled(lab, *julia, script))
