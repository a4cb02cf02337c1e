#!/bin/bash
# Makes a repository, and takes it through a merge, a repack and a clone. The hashes are the same each time.
set -euo pipefail
export GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_{NAME=test,EMAIL=test@localhost,DATE='@1000000000 +0000'}

git init --quiet --initial-branch main origin
cd origin
for i in {1..8}; do
	seq "$i" 5000 >"file$i"
done
git add .
git commit --quiet --message one
git switch --quiet --create side
sed -i s/77/seven/ file1
git commit --quiet --all --message two
git switch --quiet main
git rm --quiet file2
git commit --quiet --message three
git merge --quiet --no-edit side
git -c pack.threads=2 gc --quiet
git clone --quiet --no-local . ../copy
cd ../copy
git fsck
git grep --threads 2 --count seven
git log --stat
git diff --quiet HEAD~2
