#!/bin/bash
# What shells lean on: numbered descriptors, substitutions, coprocesses, traps, signals and job statuses.
trap 'echo "leaving with $?"' EXIT
trap 'echo caught' USR1

declare -A squares
for i in {1..2000}; do
	squares[$i]=$((i * i))
done
echo "${#squares[@]} ${squares[1999]}"

exec 3>three 4>four 9<"$0" {chosen}>chosen
echo "the lowest free descriptor from 10 is $chosen"
ls /proc/self/fd
diff <(seq 5) <(seq 2 6)
coproc upper { tr '[:lower:]' '[:upper:]'; }
exec 5<&"${upper[0]}" {input}>&"${upper[1]}"-
echo hello >&"$input"
exec {input}>&-
cat <&5

yes | head -n 1
echo "${PIPESTATUS[*]}"
kill -USR1 $$
(exit 7) &
wait $!
echo "job: $?"
timeout 0.05 sleep 100
echo "timeout: $?"
env -i /bin/sh -c "echo \${HOME:-no home}"
./missing 2>/dev/null
echo "missing: $?"
sort <<-EOF
	$(printf 'b %s' "$(seq 1)")
	a
EOF
exit 3
