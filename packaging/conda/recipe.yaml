# A conda package of the portable wheel, which HEAPTALLY_WHEEL and HEAPTALLY_VERSION describe.
# `packaging/portable conda` builds it with rattler-build. It does not build from source, because inih and
# libiberty are taken from Debian.
package:
  name: heaptally
  version: ${{ env.get("HEAPTALLY_VERSION") }}

build:
  number: 0
  # The package is the same for every version of Python.
  python:
    version_independent: true
  # The libraries lie in a folder of their own, and the agent must get no search path.
  dynamic_linking:
    binary_relocation: false
    overlinking_behavior: ignore
  script: python -m pip install --no-deps --no-index "${{ env.get('HEAPTALLY_WHEEL') }}"

requirements:
  host:
    - python >=3.9
    - pip
  run:
    - __glibc >=2.28
    - python >=3.9
  ignore_run_exports:
    from_package:
      - python

tests:
  - script:
      - heaptally run -q -- python -c "print(1)"
      - python -c "import heaptally; r = heaptally.record(); r.__enter__(); b = bytes(1 << 20); r.__exit__(); assert r.peak >= len(b)"

about:
  summary: Memory and resource profiler for Linux
  license: MIT
  description: The licences of the bundled libraries are in share/doc/heaptally/licenses.
