"""What MALT's own reader requires of a profile. It aborts or crashes on anything less."""
import json
import re

ALLOCATORS = ("malloc", "calloc", "realloc", "free", "memalign", "posix_memalign", "mmap", "munmap", "mremap",
              "operator new", "operator delete", "_Znw", "_Zna", "__gnu_cxx::new_allocator", "g_malloc",
              "g_realloc", "g_free", "gomp_", "for_", "default_", "PyDataMem_", "PyArray_NewFromDescr")
ADDRESS = re.compile(r"(PY-)?0x[0-9a-f]+")


def each(kind, names):
    return dict.fromkeys(names.split(), kind)


def series():
    return {**each(int, "start perPoints"), "fields": [str], "peak": [int], "values": [[int]],
            "callsite": [ADDRESS]}


AXIS = {"max": int, "size": int, "log": bool}
# A list holds items of one form. A key that ends in "?" may be missing, and "*" stands for any key.
FORM = {
    "run": {**each(str, "formatVersion tool date allocator exe command hostname tracefile?"),
            "runtime": int, "allocatorWrappers?": [str]},
    "config": {
        "time": {**each(bool, "enabled linear"), "points": int},
        "stack": {**each(bool, "enabled resolve libunwind sampling"), "mode": str,
                  **each(int, "stackSkip addr2lineBucket addr2lineThreads samplingBw")},
        "python": {**each(bool, "instru mix obj mem raw hideImports"), "stack": str},
        "output": {**each(bool, "callgrind dumpConfig index json lua stackTree loopSuppress"),
                   **each(str, "name verbosity")},
        "maxStack": {"enabled": bool},
        "distr": each(bool, "allocSize reallocJump"),
        "info": {"hidden": bool},
        "filter": {**each(str, "exe ranks"), **each(bool, "childs enabled")},
        "dump": {**each(str, "onSignal onSysFullAt onAppUsingRss onAppUsingVirt onAppUsingReq "
                             "onThreadStackUsing onAllocCount"), "afterSeconds": int, "watchDog": bool},
        "tools": {"nm": bool, "nmMaxSize": str},
    },
    "stacks": {"count": int, "stats": [{"stack": [ADDRESS], "stackId": ADDRESS, "infos": {
        **each(int, "countZeros maxAliveReq aliveReq globalPeak reallocCount reallocSumDelta"),
        **each(each(int, "count min max sum"), "alloc free mmap munmap lifetime")}}]},
    "sites": {"map": [{**each(ADDRESS, "lower upper offset"), "aslrOffset": int, "file": str}],
              "strings": [str], "instr": {"*": each(int, "file? function? binary? line?")}},
    "timeline": each(series(), "memoryTimeline systemTimeline memoryBandwidth"),
    "scatter": each({"infos": each(AXIS, "xAxis yAxis"), "points": [each(int, "x y v")]},
                    "sizeOverTime lifetimeOverSize"),
    "threads": [{
        "cntMemOps": int,
        "stats": each(each(int, "count sum time"),
                      "malloc posix_memalign aligned_alloc memalign valloc pvalloc free calloc realloc"),
        "stackMem": {**each(int, "size total"), "stack": [ADDRESS], "mem": [int], "timeprofiler": {
            **each([int], "min max index timestamp"), **each(int, "peakTimesteamp peakMemory peakIndex"),
            "linearIndex": bool, "location?": [ADDRESS]}}}],
    "memStats": {"sizeMap": {"*": int}, "reallocJump": [each(int, "oldSize newSize count")],
                 "globalVariables": {"*": [{**each(str, "symbol name binaryFile sourceFile?"), "tls": bool,
                                            **each(int, "size offset secOffset usedSize line?")}]}},
    "globals": each(int, "ticksPerSecond totalMemory freeMemoryAtStart cachedMemoryAtStart maxThreadCount"),
    "leaks": [{"stack": [ADDRESS], "count": int, "memory": int}],
    "domains": each(each(int, "c pyObj pyMem pyRaw mmap"), "counters mem"),
}

FORM_1_6 = {
    **FORM,
    "config": {
        "time": FORM["config"]["time"],
        "stack": {**each(bool, "enabled resolve libunwind"), "mode": str, "skip": int},
        "addr2line": each(int, "bucket threads huge"),
        "sampling": {"enabled": bool, **each(int, "volume count")},
        "python": {**each(bool, "instru mix obj mem raw hide-imports"), **each(str, "stack mode")},
        "c": each(bool, "gpu-malloc malloc mmap"),
        "output": {**each(bool, "callgrind config indent json lua stack-tree loop-suppress"),
                   **each(str, "name verbosity")},
        **each({"enabled": bool}, "max-stack trace"),
        "distr": each(bool, "alloc-size realloc-jump"),
        "info": FORM["config"]["info"],
        "filter": FORM["config"]["filter"],
        "dump": {**each(str, "on-signal on-sys-full-at on-app-using-rss on-app-using-virt on-app-using-req "
                             "on-thread-stack-using on-alloc-count"),
                 "after-seconds": int, "watch-dog": bool},
        "tools": {"nm": bool, "nm-max-size": str},
    },
    "stacks": {"count": int, "stats": [{"stack": [ADDRESS], "stackId": ADDRESS, "infos": {
        **FORM["stacks"]["stats"][0]["infos"], **each(int, "maxAliveReqGPU aliveReqGPU globalPeakGPU"),
        **each(each(int, "count min max sum"), "gpuAlloc gpuFree")}}]},
    "timeline": {**FORM["timeline"], "memoryGpuBandwidth": series()},
    "domains": each(each(int, "c pyObj pyMem pyRaw mmap gpu"), "counters mem atGlobalPeak localPeak"),
}


def check_form(value, form, path):
    if isinstance(form, dict):
        assert isinstance(value, dict), path
        for key, part in form.items():
            for name in value if key == "*" else [key.rstrip("?")]:
                assert name in value or key.endswith("?"), f"{path}.{name} is missing"
                if name in value:
                    check_form(value[name], part, f"{path}.{name}")
    elif isinstance(form, list):
        assert isinstance(value, list), path
        for item in value:
            check_form(item, form[0], path + "[]")
    elif form is ADDRESS:
        assert ADDRESS.fullmatch(value), path
    else:
        assert type(value) is form and (form is not int or 0 <= value < 1 << 64), path


def refuse(text):
    raise AssertionError(f"MALT's reader takes no {text}")


def unique_keys(pairs):
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def names(profile, entry):
    sites = profile["sites"]
    return [sites["strings"][sites["instr"][address]["function"]] for address in entry["stack"]]


def load(path):
    text = path.read_bytes().decode()
    # It decodes no escape, so only those that a string cannot do without may occur.
    assert "null" not in re.sub(r'"([^"\\]|\\["\\])*"', "", text) and not re.search(r"\\", re.sub(
        r'\\["\\]', "", text))
    profile = json.loads(text, parse_float=refuse, parse_constant=refuse, object_pairs_hook=unique_keys)
    form, memory_width = {"1.1": (FORM, 5), "1.6": (FORM_1_6, 7)}[profile["run"]["formatVersion"]]
    check_form(profile, form, "")

    sites, stats = profile["sites"], profile["stacks"]["stats"]
    assert all(sites["strings"]), "it reads the last letter of every name"
    for address, site in sites["instr"].items():
        assert ADDRESS.fullmatch(address)
        assert all(index < len(sites["strings"]) for key, index in site.items() if key != "line")
    assert profile["stacks"]["count"] == len({entry["stackId"] for entry in stats}) == len(stats)
    wrappers = profile["run"].get("allocatorWrappers", [])
    for entry in stats + profile["leaks"]:
        assert not all(name.startswith(ALLOCATORS) or name in wrappers for name in names(profile, entry))
    assert profile["threads"]
    for thread in profile["threads"]:
        assert len(thread["stackMem"]["mem"]) == len(names(profile, thread["stackMem"])) + 1
    for name, width in ("memoryTimeline", memory_width), ("systemTimeline", 3), ("memoryBandwidth", 4):
        line = profile["timeline"][name]
        assert {len(row) for row in [line["fields"], line["peak"], *line["values"]]} == {width}
        assert line["perPoints"] and len(line["callsite"]) == len(line["values"])
    assert profile["run"]["runtime"] and profile["globals"]["ticksPerSecond"]
    assert all(size.isdecimal() for size in profile["memStats"]["sizeMap"])
    return profile
